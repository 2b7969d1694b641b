"""What a unit of work hands back: a folder that is ready to publish, unless it failed its check."""

from dataclasses import dataclass, field
from pathlib import Path

import duckdb

from ingest_assets.errors import first_line
from ingest_assets.warehouse.engine import Result, Unit
from ingest_assets.warehouse.sql import Connection


@dataclass(frozen=True)
class Staged:
    folder: Path
    rows: int
    facts: dict[str, object] = field(default_factory=dict)
    violation: str = ""  # what the blocking check found wrong


def attempt(unit: Unit[Result], connection: Connection) -> Result | str:
    """Runs a unit, or says why the machine couldn't, so that one day's failure spares the others."""
    try:
        return unit(connection)
    except duckdb.OutOfMemoryException as error:
        return f"{first_line(error)}; raise memory_limit, or lower threads"
    except (OSError, MemoryError, duckdb.Error) as error:
        return first_line(error)
