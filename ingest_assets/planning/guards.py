"""What a reader asks of the plan before it trusts an output."""

from collections.abc import Collection
from datetime import date

from ingest_assets.core.phrases import listed, spans
from ingest_assets.errors import StaleDayError
from ingest_assets.landing.inbox import Inbox, scan
from ingest_assets.landing.survey import survey
from ingest_assets.planning.output import DailyOutput
from ingest_assets.planning.plan import Plan
from ingest_assets.storage.publishing import Manifest


def require_current(plan: Plan, output: DailyOutput, days: Collection[date]) -> dict[date, Manifest]:
    """The days' manifests. Raises StaleDayError if any is stale."""
    current = {day: manifest for day in days if (manifest := plan[output].current(day))}
    if stale := set(days) - set(current):
        raise StaleDayError(f"{output.name} is stale on {spans(stale)}; `ingest-assets run` rebuilds it")
    return current


def require_typed(plan: Plan) -> None:
    """Typing a file again may move its rows to any day, so until then no day can be trusted."""
    # Only its READMEs could clear a file, so a reader seldom needs the inbox, which may be far away.
    if _untyped(plan, Inbox()) and (untyped := _untyped(plan, scan(plan.home, plan.ledger.documents))):
        cause = "the settings have changed or the warehouse has lost"
        cause = "an erasure is unfinished in" if plan.ledger.is_clearing_due else cause
        raise StaleDayError(
            f"{spans(plan.days) or 'every day'}: stale, since {cause} the rows of {listed(untyped, 3)}; "
            "`ingest-assets run` rebuilds them"
        )


def _untyped(plan: Plan, inbox: Inbox) -> list[str]:
    found = survey(plan.ledger, inbox, thorough=False)
    unswept = [path for path in found.to_sweep if any(v.is_in for v in plan.ledger.files[path].versions)]
    return [
        path
        for path in dict.fromkeys([*found.to_retype, *unswept])
        if found.router.route(path).dataset
        or any(version.typed and version.typed.kind != "table" for version in plan.ledger.files[path].versions)
    ]
