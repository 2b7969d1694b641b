"""The ledger's entry for one try at a file."""

from datetime import UTC, datetime
from uuid import uuid4

from ingest_assets.errors import Message
from ingest_assets.landing.records import Attempt, FileRecord, Typed

PURGED = "purged: its landed copy was deleted"


def now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)


def attempt_of(file: FileRecord, status: str, message: Message, loaded: Typed | None = None) -> Attempt:
    typed = loaded or (file.versions[-1].typed if file.versions else None)
    return Attempt(
        id=str(uuid4()),
        path=file.path,
        md5=file.md5,
        size=file.stat[0] if file.stat else None,
        table_name=typed.view if typed else None,
        status=status,
        rows_appended=loaded.rows if loaded else 0,
        rows_skipped=loaded.dropped if loaded else 0,
        message=message if isinstance(message, str) else "",
        problem=None if isinstance(message, str) else message,
        processed_at=now(),
    )
