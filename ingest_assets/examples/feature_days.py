"""Writing `example_features`. Several days are done together, so that a customer's actions are read once for all."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ingest_assets.core import arrays
from ingest_assets.core.progress import Progress
from ingest_assets.core.sql import Connection
from ingest_assets.engines.engine import Engine, attempt, side_by_side
from ingest_assets.errors import Problem
from ingest_assets.events.impressions import IMPRESSIONS
from ingest_assets.examples.columns import ROWS_IN_A_GROUP
from ingest_assets.examples.verification import check_features
from ingest_assets.history.enriched_days import Results, in_groups
from ingest_assets.history.store import BYTES_FOR_A_PIECE
from ingest_assets.inputs.ranking_files import RowGroups, example_keys, feature_arrays, items_in, rankings_in
from ingest_assets.inputs.rankings import Rankings
from ingest_assets.inputs.reader import Folders, Inputs
from ingest_assets.inputs.row_lists import offsets_of
from ingest_assets.planning.plan import Plan
from ingest_assets.storage.home import Home
from ingest_assets.storage.partitions import DAY_FILE

VALUES_IN_A_UNIT, FEWEST_TO_SHARE = 13_000_000, 20_000
COLUMNS_OF_WORK = 10  # what is held for each item beside its values


@dataclass(frozen=True)
class Cohort:
    """The rankings of some customers."""

    home: Home
    inputs: Inputs
    rows: Mapping[date, tuple[Path, range]]  # of each day's file


def stage_features(plan: Plan, engine: Engine, days: Mapping[date, Folders]) -> Results:
    return in_groups(plan, "example_features", days, partial(_stage_together, plan, engine))


def _stage_together(plan: Plan, engine: Engine, days: list[date], inputs: Inputs, progress: Progress) -> Results:
    home, files = plan.home, {day: plan[IMPRESSIONS].folder(day) / DAY_FILE for day in days}
    cohorts, staged = _cohorts(home, inputs, files), {day: home.stage() for day in days}
    units = [partial(attempt, partial(write_cohort, cohort)) for cohort in cohorts]
    results = list[Path | Problem]()
    for cohort, result in zip(cohorts, engine.map(units, side_by_side(plan.settings, BYTES_FOR_A_PIECE)), strict=True):
        for file in () if isinstance(result, Problem) else list(result.iterdir()):
            file.rename(staged[date.fromisoformat(file.stem)] / f"data_{len(results):05}.parquet")
        results.append(result)
        progress.advance(sum(len(rows) for _, rows in cohort.rows.values()))
    problem = next((result for result in results if isinstance(result, Problem)), None)
    checked = problem or next(engine.map([partial(attempt, partial(check_features, home, inputs, files, staged))]))
    yield from ((day, checked if isinstance(checked, Problem) else checked[day]) for day in days)


def _cohorts(home: Home, inputs: Inputs, files: Mapping[date, Path]) -> list[Cohort]:
    """Of about equal numbers of rankings, and one for each core unless they are few."""
    readers = {day: pq.ParquetFile(file) for day, file in files.items()}
    customers = {day: arrays.as_numpy(file.read(["customer_id"])["customer_id"]) for day, file in readers.items()}
    items = sum(
        file.metadata.row_group(n).column(2).num_values for file in readers.values() for n in range(file.num_row_groups)
    )
    count = -(-items * (len(home.settings.feature_columns) + COLUMNS_OF_WORK) // VALUES_IN_A_UNIT)
    cores = min(home.settings.threads, 1 + items // FEWEST_TO_SHARE)
    count, everyone = -(-max(count, 1) // cores) * cores, np.sort(np.concatenate(list(customers.values())))
    firsts = np.unique(everyone[np.arange(count) * len(everyone) // count])
    edges = {day: pairwise([*of_day.searchsorted(firsts).tolist(), len(of_day)]) for day, of_day in customers.items()}
    cohorts = ({day: (files[day], range(*next(edges[day]))) for day in files} for _ in firsts)
    return [Cohort(home, inputs, {day: each for day, each in cohort.items() if each[1]}) for cohort in cohorts]


def write_cohort(cohort: Cohort, _: Connection) -> Path:
    """Returns a folder with a file for each day."""
    settings, folder, tables = cohort.home.settings, cohort.home.stage(), {}
    for day, (file, rows) in cohort.rows.items():
        with pq.ParquetFile(file) as source:
            columns = ["ranking_id", "customer_id", "impressions", "shown_at"]
            tables[day] = RowGroups([source]).rows(rows.start, rows.stop, columns)
    shown, inputs = {day: items_in(table) for day, table in tables.items()}, cohort.inputs
    values = inputs.of_items(
        Rankings.joined([rankings_in(settings, day, table) for day, table in tables.items()]),
        offsets_of(np.concatenate([np.diff(offsets) for offsets, _ in shown.values()])),
        np.concatenate([items for _, items in shown.values()]),
    )
    of_all, first = feature_arrays(inputs, values), 0
    for day, (offsets, items) in shown.items():
        own = example_keys(tables[day], offsets, items) | {
            name: each.slice(first, len(items)) for name, each in of_all.items()
        }
        texts = [name for name, each in own.items() if each.type == pa.string()]
        table, first = pa.Table.from_arrays([*own.values()], [*own]), first + len(items)
        options = {"compression": "zstd", "use_dictionary": texts, "write_statistics": ["customer_id"]}
        pq.write_table(table, folder / f"{day}.parquet", ROWS_IN_A_GROUP, **options)
    return folder
