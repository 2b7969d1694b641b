"""Labels, attributes and features by brute force, over the oracle's actions and rankings."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import NamedTuple

from ingest_assets_tests.oracle import Event, Oracle, key_of

CODES = {"click": 1, "cart": 2, "order": 3}
UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}
TICK = timedelta.resolution


class Statement(NamedTuple):
    """A row of attributes."""

    id: int
    valid_from: datetime | date
    values: tuple


def duration(text):
    return timedelta(**{UNITS[text[-1]]: int(text[:-1])})


def listed(names):
    return [names] if isinstance(names, str) else list(names)


@dataclass
class ExampleOracle:
    """`items` have a category and a price, and `customers` a tier. Both are in the order of paths and lines."""

    base: Oracle
    items: list
    customers: list
    labels: dict
    features: dict

    def __post_init__(self):
        self.actions, self.rankings = self.base.all_actions(), self.base.rankings()

    def since(self, statement):
        when = statement.valid_from
        return when if isinstance(when, datetime) else self.base.midnight(when + timedelta(1))

    def held(self, statements, kind, id, instant, is_action=False):
        def holds(each):
            is_strict = isinstance(each.valid_from, datetime) and not is_action
            return self.since(each) < instant if is_strict else self.since(each) <= instant

        own = [each for each in statements if key_of(each.id, kind) == id and holds(each)]
        own.sort(key=lambda each: (self.since(each), isinstance(each.valid_from, datetime)))
        return own[-1].values if own else None

    def of_item(self, item, instant, is_action=False):
        values = self.held(self.items, self.base.item_ids, item, instant, is_action) or (None, None)
        return {"item": item, "item_category": values[0], "item_price": values[1]}

    def shown(self, ranking):
        return ranking.shown_at or self.base.midnight(ranking.day)

    def label(self, ranking, item, of, within, credit="all"):
        start = self.shown(ranking)
        marks = [self.base.watermark(name) for name in {name for name, _ in self.base.events()}]
        if credit == "last" and self.base.impressions_from == "files":
            sent = [each for file in self.base.files if file.dataset == "impressions" for each in file.rows]
            day_ends = {each: self.base.midnight(each.day + timedelta(1)) for each in sent}
            marks.append(max(min(max(self.shown(r), self.base.midnight(r.day)), end) for r, end in day_ends.items()))
        if min(marks) < start + duration(within):
            return None
        for day, customer, time, code, acted_on, event in self.actions:
            time = time if isinstance(event.when, datetime) else self.base.midnight(day + timedelta(1)) - TICK
            if (customer, acted_on) == (ranking.customer, item) and code in [CODES[name] for name in listed(of)]:
                rivals = [r for r in self.rankings if r.customer == customer and item in dict(r.items)]
                rivals = [(self.shown(r), r.id, r.day) for r in rivals if self.shown(r) <= time]
                if start <= time < start + duration(within) and (
                    credit == "all" or max(rivals) == (start, ranking.id, ranking.day)
                ):
                    return True
        return False

    def feature(self, ranking, item, window, by, of=(), aggregate="count", column=None, windows=None):
        base, by = self.base, listed(by)
        cutoff = base.cutoff_of(ranking.day, ranking.shown_at)
        own, first = self.of_item(item, cutoff), ranking.day - timedelta(base.actions_lookback_days)
        if "customer" in by:
            rows = base.seen(ranking.customer, ranking.day, ranking.shown_at)
            rows = [row for row in rows if window == "all" or row[2] >= cutoff - duration(window)]
        else:
            day = base.day(Event(cutoff, "", None, None))
            cutoff, first = base.midnight(day), first if window == "all" else max(first, day - duration(window))
            rows = [row for row in self.actions if first <= row[0] < day]
        seen = []
        for _, _, time, code, acted_on, event in rows:
            values = self.of_item(acted_on, time, is_action=True) | {"price": event.price, None: 1}
            matches = all(own[key] is not None and values[key] == own[key] for key in by if key != "customer")
            if matches and values[column] is not None and (not of or code in [CODES[name] for name in listed(of)]):
                seen.append((time, values[column]))
        total = sum(value for _, value in seen)
        if aggregate in ("count", "sum"):
            return total
        if not seen:
            return None
        return {"mean": total / len(seen), "last": seen[0][1], "seconds_since": (cutoff - seen[0][0]).total_seconds()}[
            aggregate
        ]

    def inputs(self, ranking, item):
        """The attributes and the features."""
        cutoff = self.base.cutoff_of(ranking.day, ranking.shown_at)
        values = {name: value for name, value in self.of_item(item, cutoff).items() if name != "item"}
        [values["customer_tier"]] = self.held(self.customers, self.base.customer_ids, ranking.customer, cutoff) or [
            None
        ]
        for name, keys in self.features.items():
            values |= {
                f"{name}_{each}": self.feature(ranking, item, each, **keys) for each in keys.get("windows", ["all"])
            }
        return values

    def examples(self):
        """By day, customer, ranking and position."""
        return {
            (ranking.day, ranking.customer, ranking.id, position): {
                **{f"label_{name}": self.label(ranking, item, **keys) for name, keys in self.labels.items()},
                **self.inputs(ranking, item),
            }
            for ranking in self.rankings
            for position, (item, _) in enumerate(ranking.items, 1)
        }
