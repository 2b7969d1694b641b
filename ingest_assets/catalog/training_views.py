"""The views that reshape the training set and the actions."""

from ingest_assets.catalog.view import View
from ingest_assets.core import sql
from ingest_assets.core.columns import Column
from ingest_assets.core.fields import history_fields
from ingest_assets.core.sql import Connection
from ingest_assets.events.impressions import LOGGED_POSITION, SHOWN_AT, details_column
from ingest_assets.examples.columns import EXAMPLE
from ingest_assets.examples.features import EXAMPLE_FEATURES
from ingest_assets.examples.labels import EXAMPLE_LABELS
from ingest_assets.history.enriched_impressions import ENRICHED_IMPRESSIONS, HISTORY
from ingest_assets.history.extracts import ACTIONS
from ingest_assets.planning.plan import Plan


def _examples(plan: Plan, _: Connection) -> str:
    enriched = ENRICHED_IMPRESSIONS.view(plan, details_column(plan.settings))
    names = ", ".join(sql.identifier(column.name) for column in TRAINING_EXAMPLES.columns(plan.settings))
    joined = f"({sql.statement('catalog/training_examples')})"
    for output in (output for output in (EXAMPLE_LABELS, EXAMPLE_FEATURES) if output.exists(plan.settings)):
        joined += f" inner join ({output.view(plan)}) using ({', '.join(column.name for column in EXAMPLE)})"
    return f"with enriched_rows as ({enriched}) select {names} from {joined}"


def _latest_actions(plan: Plan, _: Connection) -> str:
    fixed = plan.settings.actions_start_date
    first_day = f"date '{fixed}'" if fixed else f"day::date - {plan.settings.actions_lookback_days}"
    step = sql.statement("catalog/latest_actions").replace("$most", str(plan.settings.past_actions_count))
    in_lookback = f"select * from ({ACTIONS.view(plan)}) where dt >= {first_day} and dt < day::date"
    return f"with actions_in_lookback as ({in_lookback}) select * from ({step})"


TRAINING_EXAMPLES = View(
    "training_examples",
    "One row per item shown, with that customer's history, the labels, the attributes and the features.",
    lambda settings: (
        *EXAMPLE,
        Column("is_order", "BOOLEAN", "Whether it was ordered."),
        *HISTORY,
        SHOWN_AT,
        LOGGED_POSITION,
        *(field.column for field in history_fields(settings)),
        *settings.kept_columns(of_rankings=True),
        *settings.label_columns,
        *settings.feature_columns,
    ),
    _examples,
)
LATEST_ACTIONS = View(
    "latest_actions",
    "One row per action, the latest past_actions_count per customer and type in the lookback before that day.",
    ACTIONS.columns,
    _latest_actions,
    parameters="day",
)
