"""What is kept elsewhere: the audit table, DataHub and published tables. One that is behind warns, and catches up."""

from ingest_assets.exports import audit, datahub, mirror
from ingest_assets.planning.plan import Plan


def is_behind(plan: Plan) -> bool:
    return audit.is_behind(plan.home, plan.ledger) or datahub.is_behind(plan) or mirror.is_behind(plan)


def catch_up(plan: Plan) -> list[str]:
    """Returns a warning for each export that is still behind. The update publishes by itself, with `mirror`."""
    return [warning for warning in (audit.catch_up(plan.home, plan.ledger), datahub.catch_up(plan)) if warning]
