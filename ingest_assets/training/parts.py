"""Reading the row groups of one version of an enriched day."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from ingest_assets.errors import IngestError, StaleDayError
from ingest_assets.storage.objects import described
from ingest_assets.storage.publishing import MANIFEST, Manifest
from ingest_assets.training.days import Day

# An open file outlives its replacement, but a process may open only so many. The rest are checked at each read.
MOST_OPEN_FILES = 200


class Group(NamedTuple):
    file: str
    number: int
    rankings: int
    examples: int


class Parts(ExitStack):
    def __init__(self, day: Day) -> None:
        super().__init__()
        self.day = day
        self._held: dict[str, pq.ParquetFile] = {}

    def groups(self) -> list[Group]:
        """Reads only the labels, which are a bit for each example."""
        groups = []
        for name in sorted(self.day.files):
            with self._open(name) as file, self._reading(name):
                for number in range(file.num_row_groups):
                    labels = file.read_row_group(number, ["impressions.list.element.is_order"], use_threads=False)
                    examples = sum(len(chunk.values) for chunk in labels.column(0).chunks)
                    groups.append(Group(name, number, len(labels), examples))
        return groups

    def schema(self) -> pa.Schema:
        with self._open(min(self.day.files)) as file:
            return file.schema_arrow

    def hold(self, groups: list[Group]) -> None:
        names = list(dict.fromkeys(group.file for group in groups))[-MOST_OPEN_FILES:]
        self._held = {name: self.enter_context(self._open(name)) for name in names}

    def read(self, group: Group) -> pa.Table:
        with ExitStack() as stack, self._reading(group.file):
            file = self._held.get(group.file) or stack.enter_context(self._open(group.file))
            return file.read_row_group(group.number, use_threads=False)

    def _open(self, name: str) -> pq.ParquetFile:
        with self._reading(name):
            file = pq.ParquetFile(str(self.day.folder / name), pre_buffer=False, filesystem=self.day.filesystem)
        # Checked after opening, so the file that is open is of the version that was checked.
        self._require_unchanged()
        return file

    @contextmanager
    def _reading(self, name: str) -> Iterator[None]:
        try:
            yield
        except (OSError, pa.ArrowInvalid) as error:
            self._require_unchanged()
            if self.day.filesystem and isinstance(error, FileNotFoundError):
                raise StaleDayError(f"{self.day.dt}: was vacuumed after `batches` was called; call it again") from None
            raise IngestError(f"{self.day.folder / name}: can't be read: {described(error)}") from None

    def _require_unchanged(self) -> None:
        day = self.day
        if day.fingerprint is None:
            return
        try:
            manifest = Manifest.model_validate_json((day.folder / MANIFEST).read_bytes())
        except FileNotFoundError:
            manifest = None
        if not manifest or (manifest.fingerprint, manifest.files) != (day.fingerprint, day.files):
            raise StaleDayError(
                f"{day.dt}: was replaced after `batches` was called; call it again, or train from a snapshot"
            )
