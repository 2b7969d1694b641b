"""What `previews` leaves out even so: customers' ids, since `forget` can't reach every Dagster instance."""

import re

from ingest_assets.core.columns import name_key
from ingest_assets.core.fields import history_fields
from ingest_assets.core.settings import Settings

# The customer, and what shops often build from the customer's id.
_COLUMNS = ("customer_id", "user_id", "user_session", "ranking_id", "other_columns")


def private_columns(settings: Settings) -> set[str]:
    """The name keys of the columns that hold a customer's id, or may: nothing is known of a kept one."""
    names = [*_COLUMNS]
    for section in settings.sections.values():
        names += [*map(section.delivered_name, _COLUMNS), *section.keep, section.customer_column or ""]
    names += [each.name for each in settings.attributes if each.role == "customer"]
    kept = set(names)
    names += [field.history_name for field in history_fields(settings) if field.name in kept]
    return set(map(name_key, filter(None, names)))


def may_be_shown(settings: Settings, cell: str, column: str | None) -> bool:
    """A whole row holds its customer, and a cell that could be an id may have slipped from the customer's column."""
    could_be_an_id = settings.customer_ids == "text" or re.search(r"(?<![\d.:/-])\d{3,}(?![\d:/-])", cell)
    return (
        settings.previews
        and bool(column)
        and not (could_be_an_id or name_key(str(column)) in private_columns(settings))
    )
