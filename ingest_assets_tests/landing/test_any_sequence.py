"""Whatever happens to the inbox and the settings, each run ends at the oracle's outputs for the loaded files."""

from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule

from ingest_assets_tests.events import layouts
from ingest_assets_tests.oracle import Event, File, Oracle, Ranking
from ingest_assets_tests.shop import Shop

pytestmark = pytest.mark.slow

PART = "events/dt=2024-01-31"
PATHS = ["events/a.csv", "events/b.csv", f"{PART}/p.csv", f"{PART}/q.csv", "impressions/a.csv", "impressions/b.csv"]
TIMES = [datetime(2024, 1, 30, 9), datetime(2024, 1, 31, 2), datetime(2024, 1, 31, 9), datetime(2024, 2, 1, 9)]
SETTINGS = {
    "late_rows": ["hold", "restate"],
    "past_actions_count": [2, 1, 9],
    "actions_lookback_days": [365, 1],
    "day_time_zone": ["UTC", "America/New_York"],
    "first_day": [date(2024, 1, 1), date(2024, 1, 31)],
    "impressions_from": ["files", "sessions"],
    "zero_actions_padding": [True, False],
}
ids = st.integers(1, 2)
events = st.builds(Event, st.sampled_from(TIMES), st.sampled_from(["view", "order"]), ids, st.just(1), st.just("s"))
rankings = st.builds(
    Ranking, st.sampled_from([date(2024, 1, 31), date(2024, 2, 2)]), st.just("r"), ids, ids.map(lambda i: ((i, True),))
)


@dataclass(frozen=True)
class Content:
    rows: tuple
    junk: int


@dataclass
class Known:
    """A path as the last run left it."""

    found: tuple  # the number of the run that first found it, and the watermark before that run
    seen: Content | None = None
    refused: bool = False
    accepted: Content | None = None
    arrival: int = 0
    watermark: datetime | None = None
    retracted: bool = False


def dataset_of(path):
    return path.partition("/")[0]


def identity(path, content):
    return path.rpartition("/")[0], content


class Inbox(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = TemporaryDirectory()
        self.shop = Shop(Path(self.folder.name))
        self.on_disk, self.known, self.written, self.runs = {}, {}, [], 0
        self.retractions = []  # of a path and a content

    def teardown(self):
        self.folder.cleanup()

    def loaded(self):
        """The first path to hold each content, in order of arrival and path."""
        first = {}
        for path, known in sorted(self.known.items(), key=lambda item: (item[1].arrival, item[1].found[0], item[0])):
            if known.accepted and not known.retracted:
                first.setdefault(identity(path, known.accepted), path)
        return {path: self.known[path] for path in sorted(first.values(), key=lambda p: (self.known[p].arrival, p))}

    def oracle(self):
        files = [
            File(dataset_of(path), known.accepted.rows, PART if path.startswith(PART) else path, known.watermark)
            for path, known in self.loaded().items()
        ]
        return Oracle(files, **self.settings)

    def rolls(self, old, new):
        def day(row):
            return row.day if isinstance(row, Ranking) else self.oracle().day(row)

        first, days = self.settings["first_day"], set(map(day, old.rows))
        while first - timedelta(1) in days:
            first -= timedelta(1)
        first = first if max(days) >= first else date.min
        was, now = ([row[0] for row in content.rows if day(row) >= first] for content in (old, new))
        return (
            not now
            or (min(now) > min(was) and max(now) > max(was))
            or 2 * sum(not min(now) <= time <= max(now) for time in was) > len(was)
            or 2 * sum(time <= max(was) for time in now) < min(len(was), len(now))
        )

    def lives_on(self, path):
        return any(
            other != path and other in self.on_disk and not known.retracted
            for other, known in self.known.items()
            if identity(other, known.accepted) == identity(path, self.known[path].accepted)
        )

    def stays_retracted(self, path, content):
        for former, _ in [each for each in self.retractions if each[1] == content]:
            if former == path and self.known[path].seen not in (None, content):
                self.retractions = [each for each in self.retractions if each[0] != path]
            elif former == path or (
                identity(former, content) == identity(path, content) and self.on_disk.get(former) != content
            ):
                self.retractions = [*(each for each in self.retractions if each != (former, content)), (path, content)]
                return True
        return False

    def hand_over(self):
        def rank(path):
            return self.known[path].arrival, self.known[path].found[0], path

        held = {p: identity(p, k.accepted) for p, k in self.known.items() if k.accepted and not k.retracted}
        present = sorted((p for p in held if p in self.on_disk and not self.known[p].refused), key=rank)
        for path in sorted(held.keys() - self.on_disk.keys()):
            if other := next((p for p in present if held[p] == held[path]), None):
                gone, heir = self.known[path], self.known[other]
                if rank(path) < rank(other):
                    heir.arrival, heir.watermark = gone.arrival, gone.watermark
                    heir.found = min(gone.found, heir.found, key=lambda found: found[0])
                del self.known[path]

    def read(self, path, originals, reload):
        known, content = self.known[path], self.on_disk[path]
        is_retracted = not reload and self.stays_retracted(path, content)
        replaces = known.accepted not in (None, content) and not (reload or known.retracted or self.lives_on(path))
        known.seen = content
        known.refused = content.junk > len(content.rows) or bool(replaces and self.rolls(known.accepted, content))
        if known.refused:
            return
        gone = [p for p, old in self.known.items() if p not in self.on_disk and old.accepted == content]
        if gone and not known.accepted:
            origin = min(gone, key=lambda p: (p.startswith(PART) != path.startswith(PART), self.known[p].retracted, p))
            moved = self.known[path] = replace(self.known.pop(origin), seen=content, refused=False)
            if identity(origin, content) != identity(path, content):
                moved.arrival, moved.retracted = self.runs, False
            moved.retracted |= is_retracted
            return
        if original := originals.get(identity(path, content)):
            known.arrival, known.watermark = original
        elif content != known.accepted:
            known.arrival, known.watermark = self.runs, known.found[1]
        known.accepted, known.retracted = content, is_retracted

    def run(self, change=None, retry_refused=False):
        self.runs += 1
        found = self.runs, self.oracle().watermark("events")
        originals = {
            identity(p, known.accepted): (known.arrival, known.watermark) for p, known in self.loaded().items()
        }
        for path in self.known.keys() - self.on_disk.keys():
            if (known := self.known[path]).refused:
                known.seen, known.refused = known.accepted, False
            if not known.accepted:
                del self.known[path]
        for path in sorted(
            self.on_disk, key=lambda path: (bool(path in self.known and self.known[path].accepted), path)
        ):
            content = self.on_disk[path]
            known, reload = self.known.setdefault(path, Known(found)), change == ("reload", path)
            if content != known.seen or reload or (retry_refused and known.refused):
                self.read(path, originals, reload)
        self.hand_over()

        assert not self.shop.run(change).errors
        self.oracle().assert_matches(self.shop)
        self.assert_files_are_accounted_for()

    def assert_files_are_accounted_for(self):
        loaded, expected = self.loaded(), set()
        for path, known in self.known.items():
            status = "retracted" if known.retracted else "loaded" if path in loaded else "duplicate"
            rows = len(known.accepted.rows) + known.accepted.junk if path in loaded else 0
            expected.add((path, path in self.on_disk, "refused" if known.refused else status, rows))
        assert set(self.shop.rows("select path, in_inbox, status, rows_appended + rows_skipped from files")) == expected
        appended = "(select coalesce(sum(rows_appended), 0) from files where table_name = '{0}')"
        for view in ["clean_events", *["impressions"] * (self.settings["impressions_from"] == "files")]:
            [(counted, present)] = self.shop.rows(f"select {appended.format(view)}, count(*) from {view}")
            assert counted == present

    def put(self, path, content):
        layouts.put(self.shop, path, content.rows, content.junk)
        self.on_disk[path] = content
        self.written.append((dataset_of(path), content))

    def draw_content(self, data, path):
        rows = data.draw(st.lists(rankings if dataset_of(path) == "impressions" else events, min_size=1, max_size=3))
        return Content(tuple(rows), data.draw(st.sampled_from([0, 0, 1, 4])))

    @initialize(data=st.data(), chosen=st.fixed_dictionaries({k: st.sampled_from(v) for k, v in SETTINGS.items()}))
    def start(self, data, chosen):
        self.settings = chosen
        self.shop.configure(**chosen)
        self.add_or_edit(data, {PATHS[0], PATHS[4]})

    @rule(data=st.data(), paths=st.sets(st.sampled_from(PATHS), min_size=1, max_size=2))
    def add_or_edit(self, data, paths):
        for path in sorted(paths):
            self.put(path, self.draw_content(data, path))
        self.run()

    @rule(data=st.data(), path=st.sampled_from(PATHS))
    def revert_or_copy(self, data, path):
        self.put(path, data.draw(st.sampled_from([c for dataset, c in self.written if dataset == dataset_of(path)])))
        self.run()

    @precondition(lambda self: self.on_disk)
    @rule(data=st.data())
    def rename(self, data):
        old = data.draw(st.sampled_from(sorted(self.on_disk)))
        new = data.draw(st.sampled_from([p for p in PATHS if p != old and dataset_of(p) == dataset_of(old)]))
        (self.shop.inbox / new).parent.mkdir(exist_ok=True)
        (self.shop.inbox / old).replace(self.shop.inbox / new)
        self.on_disk[new] = self.on_disk.pop(old)
        self.run()

    @precondition(lambda self: self.on_disk)
    @rule(data=st.data())
    def delete(self, data):
        path = data.draw(st.sampled_from(sorted(self.on_disk)))
        (self.shop.inbox / path).unlink()
        del self.on_disk[path]
        self.run()

    @precondition(lambda self: self.known)
    @rule(data=st.data(), verb=st.sampled_from(["retract", "reload"]))
    def retract_or_reload(self, data, verb):
        path = data.draw(st.sampled_from(sorted(self.known)))
        self.known[path].retracted, self.known[path].refused = verb == "retract", False
        seen = path, self.known[path].seen
        others = [each for each in self.retractions if (each != seen if verb == "retract" else each[0] != path)]
        self.retractions = others + [seen] * (verb == "retract")
        self.run((verb, path))

    @rule(data=st.data(), key=st.sampled_from(sorted(SETTINGS)))
    def change_setting(self, data, key):
        self.settings[key] = data.draw(st.sampled_from([v for v in SETTINGS[key] if v != self.settings[key]]))
        self.shop.configure(**self.settings)
        self.run(retry_refused=key == "day_time_zone")


TestInbox = Inbox.TestCase
TestInbox.settings = settings(max_examples=5, stateful_step_count=10, phases=[Phase.generate])
