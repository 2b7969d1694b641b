"""`explain`: a history, with the file and line of each action."""

import sys
from contextlib import suppress
from datetime import UTC, date, datetime

from ingest_assets.cli.terminal import print_rows, say_aside
from ingest_assets.core.clock import EARLIEST, LATEST, day_of
from ingest_assets.core.fields import extra_fields
from ingest_assets.core.ids import stored_id
from ingest_assets.core.phrases import listed
from ingest_assets.errors import UsageError
from ingest_assets.examples.explanation import Evidence, explain_item
from ingest_assets.history.explanation import Action, explain
from ingest_assets.outputs import plan_of
from ingest_assets.planning.plan import Plan
from ingest_assets.storage.home import Home


def print_explanation(home: Home, customer: object, when: date, item: str | None = None) -> None:
    """`customer` is a source id, and `when` a day or a time in UTC."""
    plan, settings = plan_of(home), home.settings
    if (stored := stored_id(customer, settings.customer_ids)) is None:
        raise UsageError(f"CUSTOMER: {customer!r} is no {settings.customer_ids} id, which customer_ids says it must be")
    shown_at = min(max(when, EARLIEST), LATEST) if isinstance(when, datetime) else None
    day = day_of(settings, shown_at) if shown_at else when
    if item is not None:
        _print_item(plan, stored, item, day, shown_at)
        return
    history = explain(plan, stored, day, shown_at)
    if history or not sys.stdout.isatty():
        names = [*Action._fields[:-1], *(field.name for field in extra_fields(settings))]
        rows = (
            [None if value is None else str(value) for value in (*action[:-1], *action.fields)] for action in history
        )
        print_rows(names, rows)
    if not history:
        say_aside(f"The history is empty: customer {customer} has no actions in the lookback before {when}")
    if day > settings.first_day and (behind := plan.loaded.datasets_behind(day)):
        say_aside(f"{day} is incomplete: the last day of its lookback is not reached by {listed(behind)}")


def _print_item(plan: Plan, customer: int, item: str, day: date, shown_at: datetime | None) -> None:
    settings = plan.settings
    if (stored := stored_id(item, settings.item_ids)) is None:
        raise UsageError(f"--item: {item!r} is no {settings.item_ids} id, which item_ids says it must be")
    if not (settings.labels or settings.feature_columns):
        raise UsageError(
            "--item: no label, attribute or feature is set, so an item has no values; see docs/features.md"
        )
    evidence = explain_item(plan, customer, stored, day, shown_at)
    print_rows(Evidence._fields, ([None if value is None else str(value) for value in row] for row in evidence))
    if settings.labels and not any(row.ranking_id for row in evidence):
        say_aside(f"No ranking showed that customer this item at {shown_at or day}, so it has no labels")


def parse_when(text: str) -> date:
    """A day, or a time, which is in UTC unless it has an offset."""
    try:
        with suppress(ValueError):
            return datetime.strptime(text, "%Y-%m-%d").date()
        time = datetime.fromisoformat(text)
        return time.astimezone(UTC).replace(tzinfo=None) if time.tzinfo else time
    except (ValueError, OverflowError):
        raise UsageError(f"WHEN: {text!r} is no day or time; write it like 2025-03-31 or 2025-03-31T18:00:00") from None
