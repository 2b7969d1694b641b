"""The end of every run: the catalog and the JSON cache follow the outputs, and leftovers go."""

from pathlib import Path

from ingest_assets.names import DAILY_ASSETS
from ingest_assets.planning.plan import LOGIC_VERSION, Plan
from ingest_assets.planning.sweeping import leftovers, sweep
from ingest_assets.reporting.files import FileRow, file_rows, hash_cache
from ingest_assets.warehouse.home import Home
from ingest_assets.warehouse.publishing import fingerprint


def finish(home: Home, plan: Plan | None = None) -> Plan:
    """`plan` saves making one, if the caller has held the home ever since it was made."""
    with home.writing():
        plan = plan or Plan(home)
        if leftovers(plan):
            sweep(plan)
            plan = Plan(home, plan.ledger)
        files = file_rows(plan)
        _keep(_cache_file(home), hash_cache(files))
        if home.settings.skip_tables:
            home.catalog.unlink(missing_ok=True)
        elif not _catalog_is_current(plan, files):
            from ingest_assets.reporting.catalog import write_catalog

            write_catalog(plan, files)
            _keep(_stamp_file(home), _stamp(plan, files))
        plan.ledger.forget_unused_scans()
        return plan


def is_finished(plan: Plan) -> bool:
    home, files = plan.home, file_rows(plan)
    catalog_is_right = not home.catalog.exists() if home.settings.skip_tables else _catalog_is_current(plan, files)
    return catalog_is_right and not leftovers(plan) and _read(_cache_file(home)) == hash_cache(files)


def _catalog_is_current(plan: Plan, files: list[FileRow]) -> bool:
    return plan.home.catalog.exists() and _read(_stamp_file(plan.home)) == _stamp(plan, files)


def _stamp(plan: Plan, files: list[FileRow]) -> str:
    """Everything that the catalog shows or points to, and the catalog file itself."""
    settings, catalog = plan.settings, plan.home.catalog.stat()
    return fingerprint(
        LOGIC_VERSION,
        (str(plan.home.root), str(plan.home.warehouse), catalog.st_size, catalog.st_mtime_ns),
        (settings.catalog_schema, settings.outputs, settings.first_day, settings.past_actions_count),
        (settings.actions_lookback_days, settings.actions_start_date),
        (files, list(plan.sources_by_key), plan.stale_tables, plan.expected),
        [sorted(plan.stale(asset)) for asset in DAILY_ASSETS],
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
