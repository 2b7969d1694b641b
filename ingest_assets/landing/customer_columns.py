"""Which column the settings call the customer, and whether a request to forget has vouched for that.

A slip in that setting would match the erasure list against other values. So rows are deleted only under a choice
that stood when a request was made, and are otherwise just hidden.
"""

import re
from collections import defaultdict

from ingest_assets.core.columns import name_key
from ingest_assets.core.datasets import Dataset
from ingest_assets.core.fingerprints import fingerprint
from ingest_assets.core.kinds import BUILT_IN_DATASETS, CUSTOMER_COLUMNS
from ingest_assets.landing.ledger import Ledger

_LIKE_A_CUSTOMER = re.compile(r"(customer|user)|.*(customer|cust|user|client|member|visitor|buyer)(id|key|no|number)")


def choice_of(dataset: str, options: Dataset) -> str:
    """A fingerprint of the settings that say where a dataset's customers are."""
    names = [(options.delivered_name(name), options.computed.get(name)) for name in CUSTOMER_COLUMNS]
    column = name_key(options.customer_column or "")
    return fingerprint(dataset.partition("__")[0], options.kind, names, column, options.header, options.unnest)


def standing_choices(ledger: Ledger) -> list[str]:
    """Today's, and for a table that has yet to name its column, each column that the request points out."""
    settings = ledger.home.settings
    sections = dict.fromkeys(BUILT_IN_DATASETS, Dataset()) | settings.sections
    choices = [choice_of(name, options) for name, options in sections.items()]
    for table, columns in undeclared_tables(ledger).items():
        options = settings.section_of(table)
        choices += [choice_of(table, options.model_copy(update={"customer_column": name})) for name in columns]
    return choices


def undeclared_tables(ledger: Ledger) -> dict[str, list[str]]:
    """The README tables that seem to hold customers and set no `customer_column`, with those columns."""
    tables: dict[str, dict[str, None]] = defaultdict(dict)
    for version in (version for file in ledger.files.values() for version in file.versions):
        typed = version.typed
        if typed and typed.kind == "table" and ledger.home.settings.section_of(typed.dataset).customer_column is None:
            tables[typed.dataset] |= {
                c: None for c in version.landed.columns if _LIKE_A_CUSTOMER.fullmatch(name_key(c))
            }
    return {table: list(columns) for table, columns in sorted(tables.items()) if columns}


def unsearched_tables(ledger: Ledger) -> list[str]:
    """A line for each table that keeps a request to forget open."""
    return [
        f'the table {table} was not searched; set customer_column = "{columns[0]}" in [datasets.{table}], '
        'or customer_column = "" if it holds no customers'
        for table, columns in (undeclared_tables(ledger) if ledger.erasures.customers else {}).items()
    ]


def hidden_rows(ledger: Ledger) -> dict[str, int]:
    """By path."""
    counts = {path: sum(version.hidden_rows for version in file.versions) for path, file in ledger.files.items()}
    return {path: rows for path, rows in counts.items() if rows}
