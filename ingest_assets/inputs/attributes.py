"""The attributes that held at some moments. A moment is twice the microseconds, and one more for a time's own row."""

from collections.abc import Collection, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ingest_assets.core.declarations import Attribute
from ingest_assets.core.fields import MISSING, StoredField
from ingest_assets.core.names import CHANGES_FILE
from ingest_assets.inputs.packing import ITEM
from ingest_assets.inputs.row_lists import Columns, Ints
from ingest_assets.inputs.store import ALL_TIME, Store
from ingest_assets.storage.mapping import mapped


def before(cutoffs: Ints) -> Ints:
    return 2 * cutoffs


def at(times: Ints) -> Ints:
    return 2 * times + 1


class DatasetAttributes:
    def __init__(self, attributes: Sequence[Attribute], folder: Path) -> None:
        self.role, self.fields = attributes[0].role, [StoredField(each.name, each.type) for each in attributes]
        # Among the values that it gives: the place of the change that held, or MISSING.
        self.place = f"_place in {attributes[0].dataset}"
        self._store = Store([folder], {field.name: field.dtype for field in self.fields})
        self._file = mapped(folder / CHANGES_FILE, (folder / CHANGES_FILE).stat().st_size)

    def held(self, ids: Ints, moments: Ints, names: Collection[str] | None = None) -> Columns:
        wanted = [field.name for field in self.fields if names is None or field.name in names]
        rows = self._store.read(ids, np.full(len(ids), 2 * ALL_TIME[0]), moments + 1, [*wanted, ITEM], most=1)
        has_one, columns = rows.lengths > 0, {}
        for name, values in rows.columns.items():
            columns[name] = np.full(len(ids), np.nan if values.dtype.kind == "f" else MISSING)
            columns[name][has_one] = values
        columns[self.place] = columns.pop(ITEM)
        return columns

    def as_arrow(self, held: Columns) -> dict[str, Any]:
        """In their own types, where the store has only numbers."""
        from ingest_assets.core import arrays

        places = held[self.place]
        rows = self._table.take(arrays.numbers(places, places == MISSING))
        return {
            field.name: rows[field.name].cast("string") if field.type == "VARCHAR" else rows[field.name]
            for field in self.fields
        }

    @cached_property
    def _table(self) -> Any:
        import pyarrow as pa
        import pyarrow.parquet as pq

        texts = [field.name for field in self.fields if field.type == "VARCHAR"]
        file = pq.ParquetFile(pa.BufferReader(pa.py_buffer(self._file)), read_dictionary=texts)
        return file.read([field.name for field in self.fields], use_threads=False).unify_dictionaries().combine_chunks()
