"""Keeping customers' ids out of what is stored beyond the home, where `forget` can't reach."""

import re

from ingest_assets.core.columns import name_key
from ingest_assets.core.settings import Settings
from ingest_assets.history.fields import history_fields

HIDDEN = "…"
# The customer, and what shops often build from the customer's id.
_COLUMNS = ("customer_id", "user_id", "user_session", "ranking_id", "other_columns")
_QUOTED = r"""(?:'[^'\n]*'|"[^"\n]*")"""
# The places where a message may quote a cell. A file with no header has cells for column names.
_CELLS = {
    r"the customer ids .*? share a key": "two customer ids, which `ingest-assets run` names, share a key",
    r"(\) and has |the file has )(?:[^;\n]*?, )?'?-?\d[^;\n]*?(?=; |, and the README)": r"\1a first line of values",
    r"(?s):\n.*?^- `?-?\d.*": " (`ingest-assets status` has the text)",
    rf"(\(line \d+, [^\n]*?|convert string) {_QUOTED}": r"\1",
    r"'-?\d[\d.,]*'": f"'{HIDDEN}'",
}


def without_customers(message: str) -> str:
    for cell, replacement in _CELLS.items():
        message = re.sub(cell, replacement, message, flags=re.MULTILINE)
    return message


def private_columns(settings: Settings) -> set[str]:
    """The name keys of the columns that hold a customer's id, or may: nothing is known of a kept one."""
    names = [*_COLUMNS]
    for section in settings.sections.values():
        names += [*map(section.delivered_name, _COLUMNS), *section.keep, section.customer_column or ""]
    kept = set(names)
    names += [field.column.name for field in history_fields(settings) if field.name in kept]
    return set(map(name_key, filter(None, names)))


def shown_reject(settings: Settings, column: str | None, value: str | None) -> str | None:
    """A whole row holds its customer, and a cell that could be an id may have slipped from the customer's column."""
    could_be_an_id = settings.customer_ids == "text" or re.search(r"(?<![\d.:/-])\d{3,}(?![\d:/-])", value or "")
    is_private = not column or name_key(column) in private_columns(settings) or could_be_an_id
    return HIDDEN if value and is_private else value
