"""The contents that were retracted. They have a file of their own, which outlasts their paths and a lost ledger.

This is stored state: a new field needs a default.
"""

from collections.abc import Collection, Iterable

from pydantic import BaseModel, TypeAdapter, ValidationError

from ingest_assets.errors import UsageError
from ingest_assets.landing.records import FileRecord
from ingest_assets.storage.home import Home
from ingest_assets.storage.partitions import write_durably


class Retraction(BaseModel, frozen=True):
    path: str  # where the content last was
    md5: str
    is_purged: bool = False


_LIST = TypeAdapter(list[Retraction])


class Retractions:
    def __init__(self, home: Home) -> None:
        self.file = home.state / "retractions.json"
        try:
            self.all = _LIST.validate_json(self.file.read_bytes()) if self.file.exists() else []
        except ValidationError:
            raise UsageError(f"{self.file}: is damaged; restore it from a backup, or delete it") from None

    def of(self, md5: str) -> list[Retraction]:
        return [each for each in self.all if each.md5 == md5]

    def add(self, files: Iterable[FileRecord]) -> None:
        added = [Retraction(path=f.path, md5=f.md5, is_purged=f.is_purged) for f in files if f.md5]
        self._save(added, {(each.path, each.md5) for each in added})

    def lift(self, paths: Collection[str]) -> None:
        self._save([], {(each.path, each.md5) for each in self.all if each.path in paths})

    def move(self, retraction: Retraction, path: str) -> None:
        self._save([retraction.model_copy(update={"path": path})], {(retraction.path, retraction.md5)})

    def _save(self, added: list[Retraction], removed: Collection[tuple[str, str]]) -> None:
        wanted = [*(each for each in self.all if (each.path, each.md5) not in removed), *added]
        if wanted != self.all:
            write_durably(self.file, _LIST.dump_json(wanted).decode())
            self.all = wanted
