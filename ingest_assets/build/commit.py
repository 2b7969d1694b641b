"""The end of an update: the current partitions become a commit, and the catalog and the `dt=` folders follow it."""

import os
from datetime import date
from pathlib import Path
from typing import Any

from ingest_assets import exports
from ingest_assets.attributes.output import ATTRIBUTES
from ingest_assets.build.clearing import unswept_snapshots
from ingest_assets.build.links import link_changes, update_links
from ingest_assets.build.retention import delete_retired, retire_all_but_current
from ingest_assets.catalog.files import FileRow, file_rows, hash_cache
from ingest_assets.core.fingerprints import fingerprint
from ingest_assets.examples.labels import closed_until
from ingest_assets.history.store import STORE, TOTALS, unstored_days
from ingest_assets.landing.copies import lost_copies
from ingest_assets.landing.receipts import due_receipts, write_receipts
from ingest_assets.outputs import VIEWS
from ingest_assets.planning.output import DailyOutput, Output, outputs_of
from ingest_assets.planning.plan import Plan
from ingest_assets.storage.commits import COMMITS, Commit, Part, newest_or_none, write_commit
from ingest_assets.storage.home import Home
from ingest_assets.storage.partitions import Manifest


def commit(plan: Plan, is_swept: bool, ends_earlier_ones: bool) -> dict[str, set[date]]:
    """Returns the days that each output no longer has. `is_swept` says that no erased customer is left in it."""
    home, files = plan.home, file_rows(plan)
    write_receipts(plan.ledger)
    _keep(_cache_file(home), hash_cache(files))
    catalog = None
    if not (home.settings.skip_tables or _catalog_is_current(plan, files)):
        from ingest_assets.catalog.database import stage_catalog

        catalog = stage_catalog(plan, VIEWS)
    former, wanted = newest_or_none(home), commit_of(plan)
    wanted.erased_under = plan.ledger.erasures.customers_digest if is_swept else ""
    in_use = retire_all_but_current(plan)
    if not (former and _is_same(former, wanted) and former.erased_under == wanted.erased_under):
        if former:
            os.utime(home.warehouse / COMMITS / f"{former.id}.json")
        former = write_commit(home, wanted, former)
    if catalog:
        catalog.replace(home.catalog)
        _keep(_stamp_file(home), _stamp(plan, files))
    elif home.settings.skip_tables:
        home.catalog.unlink(missing_ok=True)
    removed = update_links(plan)
    delete_retired(plan, in_use, former.id, 0 if ends_earlier_ones else home.settings.commit_retention_hours)
    plan.ledger.forget_unused_scans()
    return removed


def is_committed(plan: Plan) -> bool:
    """Whether the end of an update would have nothing to do."""
    home, files, newest = plan.home, file_rows(plan), newest_or_none(plan.home)
    return (
        bool(newest and _is_same(newest, commit_of(plan)))
        and (not home.catalog.exists() if home.settings.skip_tables else _catalog_is_current(plan, files))
        and _read(_cache_file(home)) == hash_cache(files)
        and not (plan.ledger.is_clearing_due or unswept_snapshots(plan.ledger))
        and not (any(link_changes(plan)) or due_receipts(plan.ledger) or exports.is_behind(plan))
    )


def commit_of(plan: Plan) -> Commit:
    outputs, loaded = [output for output in outputs_of(plan) if output.is_read_by_models], plan.loaded
    data = plan.home.data.name

    def part(output: Output[Any], manifest: Manifest) -> Part:
        return Part(folder=f"{data}/{output.name}/{manifest.folder}", rows=manifest.rows, files=manifest.files)

    stale = {output.name: plan[output].stale for output in outputs if isinstance(output, DailyOutput)}
    return Commit(
        settings=plan.settings.without_addresses(),
        parts={out.name: {str(key): part(out, each) for key, each in plan[out].all_current.items()} for out in outputs},
        stale_days={name: days for name, days in (stale | {STORE.name: unstored_days(plan)}).items() if days},
        lacks_inputs=any(plan[cache].stale for cache in (ATTRIBUTES, TOTALS) if cache.exists(plan.settings))
        or (TOTALS.exists(plan.settings) and bool(unstored_days(plan, TOTALS))),
        closed_until=closed_until(plan),
        has_is_order=loaded.has_is_order,
        incomplete_days=[day for day in plan.days if loaded.datasets_behind(day)],
        loaded_until=loaded.loaded_until,
        last_expired_day=loaded.last_expired_day,
    )


def _is_same(one: Commit, other: Commit) -> bool:
    return one.model_dump(exclude={"id", "erased_under"}) == other.model_dump(exclude={"id", "erased_under"})


def _catalog_is_current(plan: Plan, files: list[FileRow]) -> bool:
    return plan.home.catalog.exists() and _read(_stamp_file(plan.home)) == _stamp(plan, files)


def _stamp(plan: Plan, files: list[FileRow]) -> str:
    """Everything that the catalog shows or points to, and the catalog file itself."""
    home, catalog = plan.home, plan.home.catalog.stat()
    return fingerprint(
        (str(home.root), str(home.warehouse), catalog.st_size, catalog.st_mtime_ns, plan.settings.without_addresses()),
        (files, list(plan.loaded.by_key), list(lost_copies(plan.ledger))),
        [(plan[output].stale, [each.folder for each in plan[output].all_current.values()]) for output in plan.planned],
    )


def _cache_file(home: Home) -> Path:
    return home.state / "csv_hashes.json"


def _stamp_file(home: Home) -> Path:
    return home.warehouse / "_catalog_fingerprint"


def _read(file: Path) -> str | None:
    return file.read_text(encoding="utf-8", errors="replace") if file.is_file() else None


def _keep(file: Path, text: str) -> None:
    """Both files are compared with what they should hold on every run, so a torn write mends itself."""
    if _read(file) != text:
        file.write_text(text, encoding="utf-8")
