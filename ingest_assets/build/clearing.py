"""The last step of an erasure: once no landed copy has the rows, nothing that was made from them may stay."""

import shutil
from contextlib import suppress
from typing import NamedTuple

from ingest_assets.core.phrases import listed
from ingest_assets.engines.engine import Engine
from ingest_assets.erasure.matching import Matcher
from ingest_assets.erasure.snapshots import erase_from_snapshot
from ingest_assets.errors import IngestError, first_line
from ingest_assets.exports.mirror import vacuum_published
from ingest_assets.landing.copies import lost_copies
from ingest_assets.landing.customer_columns import unsearched_tables
from ingest_assets.landing.ledger import Ledger
from ingest_assets.landing.routes import Router
from ingest_assets.landing.sweeping import unswept_paths
from ingest_assets.planning.plan import Plan
from ingest_assets.storage.live import LIVE, sweep_live_actions
from ingest_assets.storage.snapshots import read_snapshot_manifest, snapshot_names

UNFINISHED = "an erasure is recorded but not finished"


class Cleared(NamedTuple):
    snapshots: dict[str, int]  # the rankings that each lost
    warnings: list[str]
    errors: list[str]  # why the request stays open


def clear_beyond_the_warehouse(plan: Plan, router: Router, engine: Engine) -> Cleared:
    """For after the commit that ended all earlier ones."""
    home, ledger = plan.home, plan.ledger
    untyped = [f.path for f in ledger.files.values() for v in f.versions if not (v.context or v.retracted)]
    problems = unsearched_tables(ledger)
    if waiting := sorted({*unswept_paths(ledger, router), *untyped}):
        problems.append(f"{listed(waiting)} may still have such rows")
    problems += sweep_live_actions(home.state / LIVE, ledger.erasures, home.settings.live_hours)
    if lost := lost_copies(ledger):
        problems.append(f"what is left of {listed(lost)} is kept while its landed copy is lost")
    else:
        # Damaged files can't be searched, and nothing needs them any more.
        shutil.rmtree(home.set_aside, ignore_errors=not home.set_aside.exists())
    shutil.rmtree(home.snapshots / ".partial", ignore_errors=True)
    erased, failures = erase_from_snapshots(plan, Matcher.of(ledger.erasures, engine.connection, home.stage()), engine)
    try:
        warnings = vacuum_published(plan)
    except IngestError as error:
        warnings, failures = [], [*failures, str(error)]
    ledger.compact()
    if not (problems := problems + failures):
        ledger.set_clearing_due(False)
    return Cleared(erased, warnings, [f"{UNFINISHED}: {problem}" for problem in problems])


def erase_from_snapshots(
    plan: Plan, matcher: Matcher, engine: Engine, is_dry: bool = False
) -> tuple[dict[str, int], list[str]]:
    import duckdb

    erased, failures = {}, []
    for name in snapshot_names(plan.home.root) if matcher.secrets else ():
        try:
            if rankings := erase_from_snapshot(plan.home, name, matcher, engine.connection, is_dry):
                erased[name] = rankings
        except (IngestError, OSError, duckdb.Error) as error:
            failures.append(f"{first_line(error)}, or delete the snapshot {name}")
    return erased, failures


def unswept_snapshots(ledger: Ledger) -> list[str]:
    """Those that have not been held to the list as it is now, such as one that was put back from a backup."""
    names = []
    for name in snapshot_names(ledger.home.root) if ledger.erasures.customers else ():
        with suppress(IngestError):
            if read_snapshot_manifest(ledger.home.root, name).erased_under != ledger.erasures.customers_digest:
                names.append(name)
    return names
