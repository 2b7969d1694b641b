"""The enriched days that may be read, and the refusal of those that are stale."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from ingest_assets.errors import IngestError
from ingest_assets.landing.survey import survey
from ingest_assets.phrases import listed, spans
from ingest_assets.planning.plan import Plan
from ingest_assets.warehouse.publishing import Manifest

ENRICHED = "enriched_impressions"


class StaleDayError(IngestError):
    """A day doesn't match the loaded files and the settings, or was replaced while it was being read."""


class IncompleteDayWarning(UserWarning):
    """A day's histories may lack their newest actions, because a dataset doesn't reach the day before."""


@dataclass(frozen=True)
class Day:
    dt: date
    folder: Path
    files: dict[str, int]  # sizes, by name
    history_length: int
    complete: bool
    fingerprint: str | None = None  # None in a snapshot, which no run replaces


def current_days(plan: Plan, days: Iterable[date]) -> list[Day]:
    home, length = plan.home, plan.settings.past_actions_count
    return [
        Day(day, home.partition(ENRICHED, day), found.files, length, not plan.datasets_behind(day), found.fingerprint)
        for day, found in require_current(plan, ENRICHED, sorted(days)).items()
    ]


def require_current(plan: Plan, asset: str, days: Collection[date]) -> dict[date, Manifest]:
    current = {day: manifest for day in days if (manifest := plan.current(asset, day))}
    if stale := set(days) - set(current):
        raise StaleDayError(f"{asset} is stale on {spans(stale)}; `ingest-assets run` rebuilds it")
    return current


def require_typed(plan: Plan) -> None:
    """Typing a file again may move its rows to any day, so until then no day can be trusted."""
    found = survey(plan.home, plan.ledger, thorough=False)
    untyped = [
        path
        for path in found.to_retype
        if found.router.route(path).dataset
        or any(version.typed and version.typed.kind != "table" for version in plan.ledger.files[path].versions)
    ]
    if untyped:
        raise StaleDayError(
            f"{spans({*plan.events, *plan.rankings}) or 'every day'}: stale, since the settings have changed or the "
            f"warehouse has lost the rows of {listed(untyped, 3)}; `ingest-assets run` rebuilds them"
        )
