"""What a reader asks of the plan before it trusts an output."""

from collections.abc import Collection
from datetime import date

from ingest_assets.core.phrases import listed, spans
from ingest_assets.errors import StaleDayError
from ingest_assets.landing.inbox import Inbox, scan
from ingest_assets.landing.survey import survey
from ingest_assets.planning.output import DailyOutput
from ingest_assets.planning.plan import Plan
from ingest_assets.storage.partitions import Manifest


def require_current(plan: Plan, output: DailyOutput, days: Collection[date]) -> dict[date, Manifest]:
    """The days' manifests. Raises StaleDayError if any is stale."""
    current = {day: manifest for day in days if (manifest := plan[output].current(day))}
    if stale := set(days) - set(current):
        raise StaleDayError(f"{output.name} is stale on {spans(stale)}; `ingest-assets run` rebuilds it")
    return current


def require_typed(plan: Plan) -> None:
    """Typing a file again may move its rows to any day, so until then no day can be trusted."""
    if untyped := untyped_paths(plan):
        cause = "the settings have changed or the warehouse has lost"
        cause = "an erasure is unfinished in" if plan.ledger.is_clearing_due else cause
        raise StaleDayError(
            f"{spans(plan.days) or 'every day'}: stale, since {cause} the rows of {listed(untyped, 3)}; "
            "`ingest-assets run` rebuilds them"
        )


def untyped_paths(plan: Plan) -> list[str]:
    # Only its READMEs could clear a file, so the inbox, which may be far away, is seldom needed.
    return _untyped(plan, Inbox()) and _untyped(plan, scan(plan.ledger))


def _untyped(plan: Plan, inbox: Inbox) -> list[str]:
    surveyed = survey(plan.ledger, inbox, thorough=False)
    unswept = [path for path in surveyed.to_sweep if any(v.is_in for v in plan.ledger.files[path].versions)]
    return [
        path
        for path in dict.fromkeys([*surveyed.to_retype, *unswept])
        if surveyed.router.route(path).dataset
        or any(version.typed and version.typed.kind != "table" for version in plan.ledger.files[path].versions)
    ]
