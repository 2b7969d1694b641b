"""The cases that load files into a new home: one large CSV, many small ones, and days far apart."""

from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.equality import day_files, require_same_actions
from benchmarks.homes import Home, emptied
from benchmarks.measuring import Failure, Measurement, disk_bytes, measure_module, warm
from benchmarks.results import FLOOR, IN_A_ROW, IN_GROUPS, NARROWER, OURS, Sides
from benchmarks.workload import FULL_RATE, LAST_DAY, ONE_DAY, TINY, Flaw, Size, Workload

SMALL_FILE_DAYS, SMALL_FILE_ROWS = 10, 10
DAYS_APART = 9
QUARTER = Size("quarter-rate", 2_500_000, 5_964_275, 1, 1, 1)
PROMOTIONS = """
[datasets.events]
where = "week <= 4"
computed = { event_time = "date '2017-01-01' + (7 * week)::integer", event_type = "'view'" }
"""


def copy_floor(home: Home, scratch: Path, actions: int | None = None) -> Measurement:
    output = emptied(scratch / "peer")
    floor = measure_module("peers.copy_floor", home.inbox / "events", output)
    return replace(floor, actions=actions, disk_bytes=disk_bytes(output))


def small_files_home(path: Path, files: int) -> Home:
    start = datetime.combine(LAST_DAY - (SMALL_FILE_DAYS - 1) * ONE_DAY, time.min)
    home = Home.new(path, start.date())
    (home.inbox / "events").mkdir(parents=True)
    for number in range(files):
        at = start + timedelta(seconds=number * SMALL_FILE_DAYS * 86_400 // files)
        rows = "".join(f"{at} UTC,view,{number + 1},{customer + 1}\n" for customer in range(SMALL_FILE_ROWS))
        file = home.inbox / "events" / f"{number:05}.csv"
        file.write_text(f"event_time,event_type,product_id,user_id\n{rows}")
    return home


def load_small_files(path: Path, files: int) -> tuple[Home, Measurement]:
    home = small_files_home(path, files)
    ours = replace(home.run(), note=f"{files:,} files")
    require_rows(home.actions, files * SMALL_FILE_ROWS)
    return home, ours


@dataclass
class LoadingBench:
    workloads: Path
    scratch: Path
    is_tiny: bool

    def load(self, columns: int, flaw: Flaw | None = None, **settings: str) -> Sides:
        """With a flaw or settings there is no floor: the clean file's case is what it is compared with."""
        workload = Workload(TINY if self.is_tiny else FULL_RATE, self.workloads)
        csv, rows = workload.csv(LAST_DAY, columns, flaw), workload.size.daily_actions
        home = Home.new(self.scratch / "home", LAST_DAY)
        home.deliver("events", [csv])
        if columns == 9:
            # With no impressions file, the run would go on to derive and enrich a ranking for each session.
            (home.inbox / "impressions").mkdir()
            ranking = pq.read_table(*Workload(TINY, self.workloads).impressions([LAST_DAY])).slice(0, 1)
            pq.write_table(ranking, home.inbox / "impressions" / "one.parquet")
        warm(csv)
        note = ", ".join([f"{csv.stat().st_size / 1e9:.2f} GB of CSV", *map(" = ".join, settings.items())])
        ours = replace(home.run(**settings), actions=rows, note=note, disk_bytes=disk_bytes(home.path, [home.inbox]))
        require_same_actions(day_files(home.actions), *workload.actions([LAST_DAY]))
        if flaw or settings:
            return {OURS: ours}
        warm(csv)
        return {OURS: ours, FLOOR: copy_floor(home, self.scratch, rows)}

    def against_dlt(self) -> Sides:
        """A quarter of a `full-rate` day, which dlt only converts."""
        workload = Workload(TINY if self.is_tiny else QUARTER, self.workloads)
        home, rows = Home.new(self.scratch / "home", LAST_DAY), workload.size.daily_actions
        home.deliver("events", [csv := workload.csv(LAST_DAY, 4)])
        warm(csv)
        ours = home.run()
        require_same_actions(day_files(home.actions), *workload.actions([LAST_DAY]))
        theirs = measure_module("peers.load_with_dlt", home.inbox / "events", output := emptied(self.scratch / "peer"))
        if sum(pq.read_metadata(file).num_rows for file in output.glob("rows/*/events/*.parquet")) != rows:
            raise Failure("dlt wrote another number of rows")
        return {OURS: ours, "dlt": theirs, FLOOR: copy_floor(home, self.scratch, rows)}

    def reshaped(self) -> Sides:
        """Promotions by week, of which `where` keeps a thirteenth, with a computed time."""
        rows, sides = 20_000 if self.is_tiny else 21_000_000, {}
        numbers = np.arange(rows)
        columns = {"product_id": numbers // 230, "user_id": numbers * 7919 % 112, "week": numbers * 31 % 52 + 1}
        table = pa.table(
            columns | {name: pa.array(["0", "A", "D"]).take(numbers % 3) for name in ("display", "mailer")}
        )
        for side, group in ((OURS, rows), (IN_GROUPS, 122_880)):
            home = Home.new(self.scratch / "home", date(2017, 1, 1), PROMOTIONS)
            (home.inbox / "events").mkdir(parents=True)
            pq.write_table(table, home.inbox / "events" / "promotions.parquet", row_group_size=group)
            sides[side] = home.run()
            require_rows(home.path / "warehouse" / "clean_events", int((columns["week"] <= 4).sum()))
            sides |= {FLOOR: copy_floor(home, self.scratch)} if side == OURS else {}
        return sides

    def wide(self) -> Sides:
        sides = {}
        for side, width in ((OURS, 1000), (NARROWER, 200)):
            home, more = Home.new(self.scratch / "home", LAST_DAY), range(width - 4)
            lines = ["event_time,event_type,product_id,user_id" + "".join(f",property_{n}" for n in more)]
            lines += [f"{LAST_DAY} 10:00:00,view,{item},7" + "".join(f",{n}" for n in more) for item in (1, 2, 3)]
            (home.inbox / "events").mkdir(parents=True)
            (home.inbox / "events" / "wide.csv").write_text("\n".join([*lines, ""]))
            sides[side] = home.run()
            require_rows(home.actions, 3)
        return sides

    def small_files(self) -> Sides:
        home, ours = load_small_files(self.scratch / "home", 50 if self.is_tiny else 1_000)
        return {OURS: ours, FLOOR: copy_floor(home, self.scratch)}

    def tick(self) -> Sides:
        home, loading = load_small_files(self.scratch / "home", 50 if self.is_tiny else 10_000)
        ticks = measure_module("tick", home.path)
        return {"loading them": loading, OURS: replace(ticks, seconds=ticks.steps.pop("tick"))}

    def sparse_days(self) -> Sides:
        return {OURS: self._load_days(DAYS_APART), IN_A_ROW: self._load_days(1)}

    def _load_days(self, apart: int) -> Measurement:
        """Each day has the actions and rankings of a `tiny` one."""
        days = [LAST_DAY - back * apart * ONE_DAY for back in reversed(range(10 if self.is_tiny else 100))]
        workload, home = Workload(TINY, self.workloads / "spread"), Home.new(self.scratch / "home", days[0])
        home.deliver("events", workload.events(days))
        home.deliver("impressions", workload.impressions(days))
        ours = home.run()
        require_rows(home.actions, len(days) * TINY.daily_actions)
        require_rows(home.enriched, len(days) * TINY.daily_rankings)
        return ours


def require_rows(output: Path, expected: int) -> None:
    if (rows := sum(pq.read_metadata(file).num_rows for file in day_files(output))) != expected:
        raise Failure(f"{output.name} has {rows:,} rows, not {expected:,}")
