"""What a published table looks like, for the home that writes it and for the machines that read it.

Run as a module with a table's location, it prints the newest TableVersion.
"""

import re
import sys
from datetime import date
from typing import TYPE_CHECKING

from pydantic import BaseModel

from ingest_assets.core.locations import as_location
from ingest_assets.errors import IngestError
from ingest_assets.storage.delta import delta_errors, files_of, open_table

if TYPE_CHECKING:
    from deltalake import DeltaTable

# The key of a commit's information that holds its Notes.
NOTES_KEY = "ingest_assets"
NOT_OURS = "holds files that ingest-assets did not publish; give publish_url a place of its own"


class Notes(BaseModel):
    """What a reader with no home needs to know. This is stored state: a new field needs a default."""

    history_length: int
    item_ids: str
    incomplete_days: list[date]


class TableVersion(BaseModel):
    files: dict[str, int]  # sizes, by path
    notes: Notes


def notes_of(table: "DeltaTable") -> Notes:
    """Those of the last commit that has any, since other tools may commit too."""
    for commit in table.history():
        if NOTES_KEY in commit and commit["version"] <= table.version():
            return Notes.model_validate(commit[NOTES_KEY])
    raise IngestError(NOT_OURS)


def published_path(day: date, name: str, content: str) -> str:
    """The path holds a fingerprint of the content, so the table itself says which files it lacks."""
    return f"dt={day}/{name.removesuffix('.parquet')}.{content}.parquet"


def is_published_path(path: str) -> bool:
    return bool(re.fullmatch(r"dt=[\d-]{10}/[^/]+\.[0-9a-f]{32}\.parquet", path))


def day_of(path: str) -> date:
    return date.fromisoformat(path.removeprefix("dt=")[:10])


if __name__ == "__main__":
    try:
        with delta_errors():
            newest = open_table(as_location(sys.argv[1]))
            print(TableVersion(files=files_of(newest), notes=notes_of(newest)).model_dump_json())
    except IngestError as error:
        sys.exit(str(error))
