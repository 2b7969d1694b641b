"""The declaration of a view that has no folder or asset of its own."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ingest_assets.core.columns import Column
from ingest_assets.core.settings import Settings
from ingest_assets.core.sql import Connection
from ingest_assets.planning.plan import Plan


@dataclass(frozen=True)
class View:
    name: str
    description: str
    columns: Callable[[Settings], Sequence[Column]]
    # It names no other view, so that all work whatever the catalog is attached as. It may store rows in `_ingest`.
    query: Callable[[Plan, Connection], str]
    parameters: str = ""  # with any, it is a macro, which gives a table if it has columns
