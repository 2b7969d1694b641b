"""Whatever is delivered, erased, expired or lost, the outputs equal a clean build without those customers and days."""

import shutil
from datetime import date, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from ingest_assets.storage.home import Home
from ingest_assets_tests.erasure.search import places_holding
from ingest_assets_tests.events import layouts
from ingest_assets_tests.oracle import Event, File, Oracle, Ranking
from ingest_assets_tests.shop import Shop, treat_files_as_large

pytestmark = pytest.mark.slow

START, RETENTION = date(2024, 1, 29), 5
CUSTOMERS = [987654321001, 987654321002, 987654321003]
customers, days = st.sampled_from(CUSTOMERS), st.integers(0, 4).map(lambda n: START + timedelta(n))
times = st.builds(lambda day, hour: datetime(day.year, day.month, day.day, hour), days, st.sampled_from([0, 23]))
events = st.builds(Event, times, st.sampled_from(["view", "order"]), st.integers(1, 3), customers, st.none(), st.none())
rankings = st.builds(Ranking, days, st.just("r"), customers, st.just(((1, True),)))
deliveries = st.tuples(
    st.lists(events, min_size=2, max_size=6), st.lists(rankings, min_size=1, max_size=3, unique=True)
)


class Erasing(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder, self.patch, self.today = TemporaryDirectory(), pytest.MonkeyPatch(), START + timedelta(RETENTION)
        self.patch.setattr(Home, "today", lambda _: self.today)
        self.shop, self.files = Shop(Path(self.folder.name)), {}
        self.erased, self.first_kept, self.last_expired = set(), date.min, date.min

    def teardown(self):
        self.patch.undo()
        self.folder.cleanup()

    def configure(self):
        sections = layouts.JSON_LOG + '[datasets.requests]\nkind = "erasures"'
        self.shop.configure(sections, retention_days=RETENTION, **self.settings)

    @initialize(
        ids=st.sampled_from(["integer", "text"]),
        source=st.sampled_from(["files", "sessions"]),
        rows=deliveries,
        are_large=st.sampled_from([True, False]),
    )
    def start(self, ids, source, rows, are_large):
        if are_large:
            treat_files_as_large(self.patch)
        self.settings = {"customer_ids": ids, "impressions_from": source, "actions_lookback_days": 2}
        self.configure()
        self.deliver(rows, as_json=ids == "text")

    @rule(rows=deliveries, as_json=st.booleans())
    def deliver(self, rows, as_json):
        # Its number as a session keeps a file from being taken for a copy of another.
        number = len(self.files)
        acted = tuple(event._replace(session=f"s{number}") for event in rows[0])
        shown = tuple(ranking._replace(id=f"r{number}") for ranking in rows[1])
        path = f"log/{number}.jsonl" if as_json else f"events/{number}.csv"
        (layouts.put_as_json_log if as_json else layouts.put)(self.shop, path, acted)
        layouts.put(self.shop, f"impressions/{number}.csv", shown)
        self.files |= {path: acted, f"impressions/{number}.csv": shown}
        self.shop.load()

    @rule(customer=customers, by_file=st.booleans())
    def forget(self, customer, by_file):
        self.erased.add(customer)
        if by_file:
            self.shop.put(f"requests/{CUSTOMERS.index(customer)}.csv", "customer_id", customer)
        self.shop.load() if by_file else self.shop.forget(customer)

    @rule(later=st.integers(1, 2))
    def expire(self, later):
        self.today += timedelta(later)
        self.first_kept = self.today - timedelta(RETENTION)
        self.shop.expire()

    @rule(data=st.data(), ids=st.sampled_from(["integer", "text"]))
    def try_to_bring_them_back(self, data, ids):
        self.settings["customer_ids"] = ids
        self.configure()
        shutil.rmtree(self.shop.home.warehouse)
        self.shop.load(("reload", data.draw(st.sampled_from(sorted(self.files)))))

    def last_expired_day(self):
        acted = (row for rows in self.files.values() for row in rows if isinstance(row, Event))
        expired = (row.when.date() for row in acted if row.customer not in self.erased)
        return max((day for day in expired if day < self.first_kept), default=date.min)

    def stays(self, row):
        day = row.when.date() if isinstance(row, Event) else row.day
        return row.customer not in self.erased and day >= self.first_kept

    @invariant()
    def outputs_equal_a_clean_build(self):
        # An event that has expired still shortens histories when its customer is erased afterwards.
        self.last_expired = max(self.last_expired_day(), self.last_expired)
        kept = [File(p.partition("/")[0], tuple(filter(self.stays, rows)), p) for p, rows in self.files.items()]
        Oracle(kept, last_expired_day=self.last_expired, **self.settings).assert_matches(self.shop)
        counted = "select path, rows_appended + rows_skipped + rows_filtered + rows_erased + rows_expired from files"
        totals = {path: len(rows) + path.startswith("log") for path, rows in self.files.items()}
        assert totals.items() <= dict(self.shop.rows(counted)).items()
        for customer in self.erased:
            assert places_holding(self.shop.root, customer) == places_holding(self.shop.root, str(customer)) == []


TestErasing = Erasing.TestCase
TestErasing.settings = settings(max_examples=4, stateful_step_count=6, phases=[Phase.generate])
