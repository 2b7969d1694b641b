"""The copies kept elsewhere. One that is behind never fails a run: it warns, and catches up later."""

from ingest_assets.integrations import audit, datahub
from ingest_assets.planning.plan import Plan


def is_behind(plan: Plan) -> bool:
    return audit.is_behind(plan.home, plan.ledger) or datahub.is_behind(plan)


def catch_up(plan: Plan) -> list[str]:
    """Returns a warning for each copy that is still behind."""
    return [warning for warning in (audit.catch_up(plan.home, plan.ledger), datahub.catch_up(plan)) if warning]
