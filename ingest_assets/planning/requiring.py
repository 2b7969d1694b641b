"""What a reader asks of the plan before it trusts an output."""

from collections.abc import Collection
from datetime import date

from ingest_assets.errors import StaleDayError
from ingest_assets.landing.survey import survey
from ingest_assets.phrases import listed, spans
from ingest_assets.planning.plan import Plan
from ingest_assets.warehouse.publishing import Manifest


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
