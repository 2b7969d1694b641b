"""Forgetting 1,000 customers, against forgetting the busiest one and against a clean build."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from benchmarks.equality import day_files
from benchmarks.homes import Home
from benchmarks.measuring import Failure, Measurement
from benchmarks.results import CLEAN_BUILD, ONE_CUSTOMER, OURS, Sides
from benchmarks.workload import Workload
from ingest_assets.core import sql
from ingest_assets.engines.engine import connect

MANY = 1000


def forgetting(workload: Workload, scratch: Path) -> Sides:
    built = Home.new(scratch / "clean", workload.days[0])
    built.deliver("events", workload.events(workload.days))
    built.deliver("impressions", workload.impressions(workload.ranking_days))
    clean, everyone = built.run(), workload.size.customers
    [(busiest,)] = _rows(f"select mode(customer_id) from {sql.parquet(day_files(built.actions, workload.days[-1:]))}")
    many = range(1, everyone + 1, max(everyone // MANY, 10))
    sides = {OURS: _forget(built, many, scratch), ONE_CUSTOMER: _forget(built, [busiest], scratch), CLEAN_BUILD: clean}
    shutil.rmtree(built.path)
    return sides


def _forget(built: Home, customers: Sequence[int], scratch: Path) -> Measurement:
    home = built.clone(scratch / "home")
    home.run()
    (ids := scratch / "ids.txt").write_text("".join(f"{customer}\n" for customer in customers))
    measured = home.command("forget", "--from-file", ids)
    for before, after in ((built.actions, home.actions), (built.enriched, home.enriched)):
        digest = "select count(*), sum(hash(*columns(*))) from {}"
        others = f"{sql.parquet(day_files(before))} where customer_id not in (select unnest({list(customers)}))"
        if _rows(digest.format(others)) != _rows(digest.format(sql.parquet(day_files(after)))):
            raise Failure(f"{after.name} is not what it was without those customers")
    return measured


def _rows(query: str) -> list[tuple[int, ...]]:
    with connect() as connection:
        return sql.rows(connection, query)
