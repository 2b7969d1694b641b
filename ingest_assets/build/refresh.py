"""The end of every update: the catalog, the labels and the exports follow the outputs, and leftovers go."""

from pathlib import Path

from ingest_assets import exports
from ingest_assets.build.clearing import unswept_snapshots
from ingest_assets.build.leftovers import has_leftovers, remove_leftovers
from ingest_assets.catalog.files import FileRow, file_rows, hash_cache
from ingest_assets.core.fingerprints import fingerprint
from ingest_assets.landing.copies import lost_copies
from ingest_assets.landing.labels import due_labels, write_labels
from ingest_assets.outputs import VIEWS
from ingest_assets.planning.plan import Plan
from ingest_assets.storage.home import Home
from ingest_assets.storage.pins import add_pins, keep_only_pins
from ingest_assets.storage.publishing import names_in


def refresh(plan: Plan) -> list[str]:
    """Returns a warning for each export that is still behind."""
    home, files = plan.home, file_rows(plan)
    write_labels(plan.ledger)
    _keep(_cache_file(home), hash_cache(files))
    pins = _pins(plan)
    if home.settings.skip_tables:
        home.catalog.unlink(missing_ok=True)
    elif not _catalog_is_current(plan, files, pins):
        from ingest_assets.catalog.database import write_catalog

        add_pins(home, pins)
        write_catalog(plan, VIEWS)
        _keep(_stamp_file(home), _stamp(plan, files, pins))
    # Only now, since the former catalog read these.
    keep_only_pins(home, pins)
    remove_leftovers(plan)
    plan.ledger.forget_unused_scans()
    return exports.catch_up(plan)


def is_refreshed(plan: Plan) -> bool:
    """Whether `refresh` has nothing to do."""
    home, files = plan.home, file_rows(plan)
    return (
        (not home.catalog.exists() if home.settings.skip_tables else _catalog_is_current(plan, files, _pins(plan)))
        and _read(_cache_file(home)) == hash_cache(files)
        and not (plan.ledger.is_clearing_due or unswept_snapshots(plan.ledger))
        and not (has_leftovers(plan) or due_labels(plan.ledger) or exports.is_behind(plan))
    )


def _pins(plan: Plan) -> dict[str, str]:
    shown = [] if plan.settings.skip_tables else [output for output in plan.outputs if not output.is_cache]
    return {pin: file for output in shown for pin, file in plan[output].pins().items()}


def _catalog_is_current(plan: Plan, files: list[FileRow], pins: dict[str, str]) -> bool:
    home = plan.home
    is_there = home.catalog.exists() and home.pins.is_dir() and pins.keys() <= set(names_in(home.pins))
    return is_there and _read(_stamp_file(home)) == _stamp(plan, files, pins)


def _stamp(plan: Plan, files: list[FileRow], pins: dict[str, str]) -> str:
    """Everything that the catalog shows or points to, and the catalog file itself."""
    home, settings, catalog = plan.home, plan.settings, plan.home.catalog.stat()
    return fingerprint(
        (str(home.root), str(home.warehouse), catalog.st_size, catalog.st_mtime_ns),
        (settings.catalog_schema, settings.outputs, settings.first_day, settings.past_actions_count),
        (settings.actions_lookback_days, settings.actions_start_date),
        (files, list(plan.loaded.by_key), list(lost_copies(plan.ledger)), list(pins)),
        [output.columns(settings) for output in plan.daily] + [view.columns(settings) for view in VIEWS],
        [(plan[output].expected, plan[output].stale) for output in plan.outputs if not output.is_cache],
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
