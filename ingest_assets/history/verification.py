"""The check on the fast path: a sample of rankings, recomputed in plain SQL from the daily `actions`."""

import random
from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from pathlib import Path

import numpy as np

from ingest_assets.core import sql
from ingest_assets.core.columns import Column
from ingest_assets.core.phrases import counted
from ingest_assets.core.settings import Settings
from ingest_assets.core.sql import Connection
from ingest_assets.events.impressions import IMPRESSIONS
from ingest_assets.history.extracts import ACTIONS, BUSY_FILE
from ingest_assets.history.fields import extra_fields, history_fields, with_tie_order
from ingest_assets.history.kernel import Ints
from ingest_assets.history.lookback import day_start, lookback_start
from ingest_assets.storage.home import Home
from ingest_assets.storage.publishing import DAY_FILE, parts

# Neighbouring customers share row groups, so a few clusters cost far less than a scattered sample.
CLUSTERS, CLUSTER_SIZE = 2, 12


def sample(customers: Mapping[date, Ints], seed: str) -> dict[date, list[int]]:
    generator = random.Random(seed)
    busiest = max(customers.values(), key=len)
    pivots = [busiest[generator.randrange(len(busiest))] for _ in range(CLUSTERS)]
    sampled: dict[date, list[int]] = {}
    for day, of_day in customers.items():
        starts = np.clip(np.searchsorted(of_day, pivots), 0, max(len(of_day) - CLUSTER_SIZE, 0))
        sampled[day] = sorted({int(c) for start in starts for c in of_day[start : start + CLUSTER_SIZE]})
    return sampled


def find_differences(
    home: Home,
    sampled: Mapping[date, list[int]],
    staged: Mapping[date, Path],
    action_days: Sequence[date],
    connection: Connection,
) -> dict[date, str]:
    """What is wrong with each staged day whose sampled histories differ."""
    settings, fields = home.settings, history_fields(home.settings)

    def of_days(files: Mapping[date, list[Path]]) -> str:
        return " union all ".join(
            f"select date '{day}' as dt, date '{lookback_start(settings, day)}' as first_day, "
            f"{_cutoff(settings, day)} as cutoff, * from {sql.parquet(paths)} where customer_id in {sampled[day]}"
            for day, paths in files.items()
        )

    everyone = sorted({customer for of_day in sampled.values() for customer in of_day})
    values = ", ".join(["item_id", *(field.from_stored for field in fields)])
    lists = ", ".join(["actions[:action_count]", *(sql.identifier(field.column.name) for field in fields)])
    written = of_days({day: parts(staged[day]) for day in sampled})
    sql.define(
        connection,
        sampled_rankings=of_days({day: [IMPRESSIONS.partition(home, day) / DAY_FILE] for day in sampled}),
        sampled_output=f"select *, list_zip({lists}) as field_values from ({written})",
        sampled_actions=f"select *, row({values}) as field_values from ({_actions(home, action_days, everyone)})",
    )
    differences = sql.rows(
        connection,
        with_tie_order(sql.statement("history/compare_histories"), settings),
        most=settings.past_actions_count,
        keep_empty=settings.zero_actions_padding,
    )
    # The message reaches logs, which must hold no customer's id.
    return {
        day: f"the histories of {counted(count, 'sampled customer')} differ from plain SQL's"
        for day, count in differences
    }


def _cutoff(settings: Settings, day: date) -> str:
    start = f"timestamp '{day_start(settings, day)}'"
    return (
        start
        if settings.cutoff == "day"
        else f"coalesce(shown_at, {start}) - to_seconds({settings.cutoff_delay_seconds})"
    )


def _actions(home: Home, days: Sequence[date], customers: list[int]) -> str:
    """Their actions on these days, each with the cut-off from which on it counts."""
    settings, folders = home.settings, [ACTIONS.partition(home, day) for day in days]
    if not days:
        stored = [
            Column(field.stored, field.dtype.replace("float64", "double"), "") for field in extra_fields(settings)
        ]
        return sql.no_rows([*ACTIONS.columns(settings), *stored, Column("counts_from", "TIMESTAMP", "")])

    def rows(name: str) -> str | None:
        files = [sql.exact(folder / name) for folder in folders if (folder / name).exists()]
        return f"select * from ({sql.by_day(files)}) where customer_id in {customers}" if files else None

    actions, counts_from = rows(DAY_FILE), "day_end"
    if settings.cutoff == "ranking":
        counts_from = "if(_is_date, day_end, action_time + interval 1 microsecond)"
        if busy := rows(BUSY_FILE):
            is_busy = f"(dt, customer_id) in (select (dt, customer_id) from ({busy}))"
            actions = f"select * from ({actions}) where _is_date or not {is_busy} union all {busy}"
    ends = sql.literals(day_start(settings, day + timedelta(days=1)) for day in days)
    day_ends = f"select unnest({sql.literals(days)}::date[]) as dt, unnest({ends}::timestamp[]) as day_end"
    return f"select *, {counts_from} as counts_from from ({actions}) inner join ({day_ends}) using (dt)"
