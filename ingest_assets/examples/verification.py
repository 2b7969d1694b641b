"""The check on some days of features: all items are there, and a sample equals plain SQL.

Its rows are read whole from the store and the totals, whose segments were each checked against clean_events.
"""

from collections.abc import Mapping
from datetime import date
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from ingest_assets.core import sql
from ingest_assets.core.declarations import Feature
from ingest_assets.core.fields import Totalled, fields_named
from ingest_assets.core.names import ATTRIBUTES_NAME, CHANGES_FILE
from ingest_assets.core.sql import Connection
from ingest_assets.examples.plain_sql import asked_key, asked_rows, value_of
from ingest_assets.history.verification import neighbours, of_customers, stored_column, stored_rows
from ingest_assets.inputs.reader import Inputs
from ingest_assets.inputs.store import Store
from ingest_assets.storage.home import Home
from ingest_assets.storage.partitions import Staged, parts

SAMPLED_RANKINGS, SAMPLED_ITEMS = 3, 5  # of a day, and of each of those


def check_features(
    home: Home, inputs: Inputs, rankings: Mapping[date, Path], staged: Mapping[date, Path], connection: Connection
) -> dict[date, Staged]:
    settings, folders = home.settings, inputs.folders

    customers = {day: neighbours(file, day, 1, SAMPLED_RANKINGS).tolist() for day, file in rankings.items()}

    files = {day: [file] for day, file in rankings.items()}
    written = {day: parts(folder) for day, folder in staged.items()}
    sql.define(connection, neighbouring_rankings=of_customers(files, customers))
    sql.keep(connection, "sampled_items", "examples/sample_items", rankings=SAMPLED_RANKINGS, most=SAMPLED_ITEMS)
    changes = {
        unquote(folder.name.split(".", 2)[2]): folder / CHANGES_FILE for folder in folders.get(ATTRIBUTES_NAME, ())
    }
    connection.execute(f"create temp table asked as from {asked_rows(settings, changes, 'from sampled_items')}")
    keys = "dt, ranking_id, customer_id, position"
    numbers = f"(select {keys}, _number from asked) using ({keys})"
    connection.execute(f"create temp table sampled as from ({of_customers(written, customers)}) inner join {numbers}")
    differences = [_differing(["item_id", *(each.name for each in settings.attributes)], "asked", is_exact=True)]
    stores: dict[object, str] = {}
    for name, feature in settings.features.items():
        differences.append(_differing_values(home, inputs, name, feature, stores, connection))
    wrong = {day for query in differences for (day,) in sql.rows(connection, query)}
    nulls = ", ".join(f"count(*) - count({sql.identifier(each.name)})" for each in settings.attributes)
    results = {}
    for day, folder in staged.items():
        shown = f"select sum(len(impressions)) from {sql.parquet(files[day])}"
        counts = f"select ({shown}), count(*), {nulls} from {sql.parquet(written[day])}"
        [(items, rows, *missing)] = sql.rows(connection, counts)
        violation = "" if rows == items else f"{rows:,} rows, but {items:,} items were shown"
        facts: dict[str, object] = {
            "nulls": {each.name: n for each, n in zip(settings.attributes, missing, strict=True)}
        }
        results[day] = Staged(
            folder, rows, facts, "sampled values differ from plain SQL's" if day in wrong else violation
        )
    return results


def _differing_values(
    home: Home, inputs: Inputs, name: str, feature: Feature, stores: dict[object, str], connection: Connection
) -> str:
    settings, key = home.settings, asked_key(home.settings, feature.key or "item")

    def rows_of(store: Store, keys: str) -> str:
        if store not in stores:
            wanted = sql.rows(connection, f"select distinct {keys} from asked where {keys} is not null")
            stores[store] = stored_rows(home, store, np.array([each for (each,) in wanted], np.int64))
        return stores[store]

    if feature.has_customer:
        value = stored_column(feature.column) if feature.column else "0"
        own = [field.as_key(stored_column(field.name)) for field in fields_named(settings, [feature.key])] or [
            "item_id"
        ]
        seen = f"select *, 1 as _count, {value} as _sum, {value} as _last, {own[0]} as _pair"
        seen += f" from ({rows_of(inputs.store, 'customer_id')}) where {value} is not null"
        matches = "seen._key = asked.customer_id" + (" and seen._pair = asked._key" if feature.key else "")
    else:
        seen, matches = rows_of(inputs.totals[Totalled.of(feature)], key), "seen._key = asked._key"
    values = ", ".join(
        f"{value_of(settings, feature, each)} as {sql.identifier(f'{name}_{each}')}" for each in feature.windows
    )
    expected = f"""(
        select dt, _number, {values}
        from (select *, {key} as _key from asked) as asked
        left join ({seen}) as seen on {matches} group by dt, _number)"""
    return _differing([f"{name}_{window}" for window in feature.windows], expected, is_exact=False)


def _differing(columns: list[str], expected: str, is_exact: bool) -> str:
    """A query for the days on which a sampled item has another value than expected."""
    tests = []
    for column in map(sql.identifier, columns):
        ours, theirs = f"sampled.{column}", f"expected.{column}"
        is_close = "false" if is_exact else f"abs({ours} - {theirs}) <= 1e-9 * abs({theirs}) + 1e-6"
        tests.append(f"({ours} is distinct from {theirs} and ({is_close}) is not true)")
    return (
        f"select expected.dt from {expected} as expected left join sampled using (_number) where {' or '.join(tests)}"
    )
