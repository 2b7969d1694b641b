"""The check on the fast path: a sample of rankings, recomputed in plain SQL from the daily `actions`."""

import random
from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path

import numpy as np

from ingest_assets.core import sql
from ingest_assets.core.phrases import listed
from ingest_assets.core.sql import Connection
from ingest_assets.events.impressions import IMPRESSIONS
from ingest_assets.history.extracts import ACTIONS
from ingest_assets.history.kernel import Ints
from ingest_assets.history.lookback import lookback_start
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

    def of_days(files: Mapping[date, list[Path]]) -> str:
        return " union all ".join(
            f"select date '{day}' as dt, date '{lookback_start(home.settings, day)}' as first_day, * "
            f"from {sql.parquet(paths)} where customer_id in {sampled[day]}"
            for day, paths in files.items()
        )

    everyone = sorted({customer for of_day in sampled.values() for customer in of_day})
    action_files = [ACTIONS.partition(home, day) / DAY_FILE for day in action_days]
    actions = f"select * from ({sql.by_day(map(sql.exact, action_files))}) where customer_id in {everyone}"
    sql.define(
        connection,
        sampled_rankings=of_days({day: [IMPRESSIONS.partition(home, day) / DAY_FILE] for day in sampled}),
        sampled_output=of_days({day: parts(staged[day]) for day in sampled}),
        sampled_actions=actions if action_files else sql.no_rows(ACTIONS.columns(home.settings)),
    )
    differences = sql.rows(
        connection,
        sql.statement("history/compare_histories"),
        most=home.settings.past_actions_count,
        keep_empty=home.settings.zero_actions_padding,
    )
    return {day: f"the histories of customers {listed(who)} differ from plain SQL's" for day, who in differences}
