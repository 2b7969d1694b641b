"""A random shop with a catalogue, tiers, labels and every kind of feature. Its times often tie with a cut-off."""

import random
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta

import numpy as np
import pytest

from ingest_assets.core.ids import id_key
from ingest_assets_tests.events import layouts
from ingest_assets_tests.examples.oracle import ExampleOracle, Statement
from ingest_assets_tests.oracle import Event, File, Oracle, Ranking

# Across a month's end, and the day on which New York's clocks change.
DAYS = [date(2024, 2, 28), date(2024, 2, 29), *(date(2024, 3, day) for day in (1, 8, 9, 10, 11, 12))]
CLOCKS = [time(0), time(0, 10), time(4, 50), time(5), time(12), time(12, 30), time(23, 50)]
ITEMS, CUSTOMERS = [1, 2, 3, 2**53 + 1], [7, 8]
LABELS = {
    "bought": {"of": "order", "within": "2d"},
    "clicked": {"of": ["click", "cart"], "within": "750m", "credit": "last"},
}
FEATURES = {
    "item_clicks": {"by": "item", "of": "click", "windows": ["1d", "7d"]},
    "item_paid": {"by": "item", "aggregate": "last", "column": "price", "windows": ["2d", "all"]},
    "item_idle": {"by": "item", "of": "order", "aggregate": "seconds_since"},
    "shelf_price": {"by": "item_category", "aggregate": "mean", "column": "item_price", "windows": ["3d"]},
    "alike": {"by": "item_price"},
    "bought": {"by": ["customer", "item"], "of": "order", "windows": ["1d", "all"]},
    "affinity": {"by": ["customer", "item_category"], "windows": ["30m", "7d"]},
    "spend": {"by": "customer", "of": ["order", "cart"], "aggregate": "sum", "column": "price", "windows": ["2d"]},
    "paid": {"by": ["item_price", "customer"], "aggregate": "last", "column": "price"},
    "since_seen": {"by": ["customer", "item"], "aggregate": "seconds_since", "windows": ["12h", "all"]},
}
DATASETS = {
    "products": {"kind": "items", "columns": {"item_id": "sku"}, "keep": {"category": "text", "price": "numeric"}},
    "members": {"kind": "customers", "keep": {"tier": "integer"}},
}


@dataclass
class Market:
    settings: dict
    files: dict  # the rows of each path
    more_settings: dict

    @classmethod
    def random(cls, seed, more_settings=None, **settings):
        pick = random.Random(seed).choice

        def moment():
            return datetime.combine(pick(DAYS), pick(CLOCKS))

        def event():
            kind = pick(["view", "view", "cart", "purchase"])
            return Event(moment(), kind, pick(ITEMS), pick(CUSTOMERS), pick(["s", "t", None]), pick([None, 0.1, 2.2]))

        def ranking(number):
            day = pick(DAYS[2:])
            shown_at = pick([None, *(datetime.combine(day, clock) for clock in CLOCKS)])
            return Ranking(
                day, f"r{number}", pick([*CUSTOMERS, 9]), tuple((pick(ITEMS), False) for _ in range(3)), shown_at
            )

        def catalogue(when):
            return tuple(
                Statement(item, when(), (pick(["A", "A", "b", None]), pick([0.0, 9.5]))) for item in ITEMS[:-1]
            )

        order_days = [*(pick(DAYS) for _ in range(3)), DAYS[-1]]
        files = {
            "events/a.csv": tuple({event() for _ in range(50)}),
            "events/late.csv": tuple({event()._replace(session="late") for _ in range(10)}),
            "previous_orders/a.csv": tuple(Event(day, "order", pick(ITEMS), pick(CUSTOMERS)) for day in order_days),
            "impressions/a.csv": tuple(map(ranking, range(14))),
            "products/changes.csv": catalogue(moment) + catalogue(moment),
            **{f"products/export_{day}.csv": catalogue(lambda day=day: day) for day in (DAYS[0], DAYS[3], DAYS[4])},
            "members/a.csv": tuple(
                Statement(pick(CUSTOMERS), pick([moment(), pick(DAYS)]), (pick([0, 1, None]),)) for _ in range(6)
            ),
        }
        files = {path: tuple(sorted(rows, key=repr)) if "events" in path else rows for path, rows in files.items()}
        return cls({"past_actions_count": 3, "history_fields": ("price",), **settings}, files, more_settings or {})

    def configure(self, shop, **more):
        declared = {"datasets": DATASETS, "labels": LABELS, "features": FEATURES, "impressions_from": "files"}
        shop.configure(**declared | self.settings | self.more_settings | more)

    def put(self, shop, paths):
        for path in paths:
            rows = self.files[path]
            if "export" in path:
                shop.put_rows(path, "sku,category,price", [(row.id, *row.values) for row in rows])
            elif path.startswith(("products", "members")):
                header = "sku,valid_from,category,price" if "products" in path else "customer_id,valid_from,tier"
                times = (f"{row.valid_from}{'Z' * isinstance(row.valid_from, datetime)}" for row in rows)
                shop.put_rows(
                    path, header, [(row.id, when, *row.values) for row, when in zip(rows, times, strict=True)]
                )
            else:
                layouts.put(shop, path, rows)

    def stock(self, shop):
        """In two runs, of which the second has late actions, and an export between two others."""
        later = ["events/late.csv", f"products/export_{DAYS[3]}.csv"]
        self.configure(shop)
        for paths in ([path for path in self.files if path not in later], later):
            self.put(shop, paths)
            shop.load()
        return shop

    @property
    def oracle(self):
        def under(folder):
            return [row for path in sorted(self.files) if path.startswith(folder) for row in self.files[path]]

        logs = [File(path.partition("/")[0], rows, path) for path, rows in self.files.items()]
        base = Oracle([file for file in logs if file.dataset not in DATASETS], **self.settings)
        return ExampleOracle(base, under("products"), under("members"), LABELS, FEATURES)

    def until(self, cutoff):
        """Without every action and attribute row that a ranking with this cut-off must not see."""
        oracle = self.oracle

        def is_before(row):
            if isinstance(row, Ranking):
                return True
            when = row.when if isinstance(row, Event) else row.valid_from
            return when < cutoff if isinstance(when, datetime) else oracle.base.midnight(when + timedelta(1)) <= cutoff

        return replace(self, files={path: tuple(filter(is_before, rows)) for path, rows in self.files.items()})


def examples_in(shop, names, view="training_examples"):
    rows = shop.rows(f"select dt, customer_id, ranking_id, position, {', '.join(names)} from {view}")
    return {row[:4]: dict(zip(names, row[4:], strict=True)) for row in rows}


def close_to(values):
    return {
        name: pytest.approx(value, rel=1e-12, abs=1e-12) if isinstance(value, float) else value
        for name, value in values.items()
    }


def assert_equal(examples, expected):
    assert examples.keys() == expected.keys()
    for key, values in expected.items():
        assert examples[key] == close_to(values), key


def as_arrays(values):
    """What a batch holds for these values of an example, with None for NaN."""
    arrays = values | {"item_category": id_key(values["item_category"]) if values["item_category"] else 0}
    return arrays | {
        "customer_tier": values["customer_tier"] or 0,
        "customer_tier_is_missing": values["customer_tier"] is None,
    }


def at(batch, index, names):
    return {name: None if np.isnan(batch[name][index]) else batch[name][index].item() for name in names}
