"""The cases for logs of other shapes: JSON lines, and text ids."""

from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow.parquet as pq

from benchmarks.equality import day_files, require_same_actions
from benchmarks.homes import Home, emptied
from benchmarks.loading_cases import QUARTER, copy_floor
from benchmarks.measuring import Failure, Measurement, disk_bytes, warm
from benchmarks.results import FLOOR, INTEGER_IDS, OURS, Sides
from benchmarks.workload import CSV_LAYOUTS, CSV_TIME, FULL_RATE, LAST_DAY, SMALL, TINY, Size, Workload
from ingest_assets.core import sql
from ingest_assets.core.ids import id_key_sql
from ingest_assets.engines.engine import connect

# A day whose JSON lines are over 5 GB.
FIVE_GB = replace(FULL_RATE, name="five-gb", daily_actions=21_500_000)
TWO_MONTHS = replace(SMALL, name="two-months", days=60)
TEXT_IDS = 'customer_ids = "text"\nitem_ids = "text"\n'
CUSTOMER, ITEM = "'user-' || {}", "'SKU-' || {}"


@dataclass
class LogBench:
    workloads: Path
    scratch: Path
    is_tiny: bool

    def json(self, size: Size = QUARTER) -> Sides:
        """The nine columns as JSON lines."""
        workload = self._workload(size)
        file = self._export(workload, CSV_LAYOUTS[9], "events.jsonl", "json")
        home, ours = self._load(workload, file)
        require_same_actions(day_files(home.actions), *workload.actions([LAST_DAY]))
        warm(file)
        return {OURS: ours, FLOOR: copy_floor(home, self.scratch, ours.actions)}

    def text_load(self) -> Sides:
        """The same day as CSV, with ids like `user-7` and `SKU-12`, and with integers."""
        workload = self._workload(QUARTER)
        ids = f"{ITEM.format('product_id')} as product_id, {CUSTOMER.format('user_id')} as user_id"
        file = self._export(workload, f"{CSV_TIME}, event_type, {ids}", "text-ids.csv", "csv")
        home, ours = self._load(workload, file, TEXT_IDS)
        customer, item = id_key_sql(CUSTOMER.format("customer_id")), id_key_sql(ITEM.format("item_id"))
        keyed = f"select * replace ({customer} as customer_id, {item} as item_id)"
        with connect() as connection:
            expected = emptied(self.scratch / "peer") / "actions.parquet"
            sql.write(connection, f"{keyed} from {sql.parquet(workload.actions([LAST_DAY]))}", expected)
        require_same_actions(day_files(home.actions), expected)
        return {OURS: ours, INTEGER_IDS: self._load(workload, workload.csv(LAST_DAY, 4))[1]}

    def text_backfill(self) -> Sides:
        """The same files, with their ids taken as text and as integers. The seconds are the enrichment alone."""
        workload, sides, lengths = self._workload(TWO_MONTHS), {}, []
        for side, settings in ((OURS, TEXT_IDS), (INTEGER_IDS, "")):
            home = Home.new(self.scratch / "home", workload.days[0], settings)
            home.deliver("events", workload.events(workload.days))
            home.run()
            home.deliver("impressions", workload.impressions(workload.ranking_days))
            run, files = home.run(), day_files(home.enriched)
            written = sum(file.stat().st_size for file in files)
            sides[side] = replace(run, seconds=run.steps["enriched_impressions"], disk_bytes=written)
            lengths.append(pq.read_table(files, columns=["ranking_id", "action_count"]).sort_by("ranking_id"))
        if lengths[0] != lengths[1]:
            raise Failure("the histories of text ids and of integer ids differ in length")
        return sides

    def _workload(self, size: Size) -> Workload:
        return Workload(TINY if self.is_tiny else size, self.workloads)

    def _export(self, workload: Workload, columns: str, name: str, format: str) -> Path:
        if not (target := workload.folder / name).exists():
            query = f"select {columns} from (from {sql.parquet(workload.events([LAST_DAY]))} order by all)"
            with connect({"temp_directory": str(workload.folder / "spill")}) as connection:
                connection.execute(f"copy ({query}) to {sql.literal(target)} (format {format}, use_tmp_file true)")
        return target

    def _load(self, workload: Workload, file: Path, settings: str = "") -> tuple[Home, Measurement]:
        # Or the run would go on to derive and enrich a ranking for each session.
        home = Home.new(self.scratch / "home", LAST_DAY, f'impressions_from = "files"\n{settings}')
        home.deliver("events", [file])
        warm(file)
        note, rows = f"{file.stat().st_size / 1e9:.2f} GB", workload.size.daily_actions
        return home, replace(home.run(), actions=rows, note=note, disk_bytes=disk_bytes(home.path, [home.inbox]))
