"""`Vocabulary`: item ids as indexes into an embedding table."""

import os
from collections.abc import Callable
from datetime import date
from functools import cached_property
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import ArrayLike, NDArray

from ingest_assets.core import arrays, sql
from ingest_assets.core.names import ACTIONS_NAME
from ingest_assets.engines.engine import connect
from ingest_assets.errors import IngestError, UsageError, first_line
from ingest_assets.training.arguments import HomeLike, as_day, at_least, root_of
from ingest_assets.training.arrays import places_in
from ingest_assets.training.sources import TrainingSet, training_set

PADDING, UNKNOWN, FIRST_ITEM = 0, 1, 2
# Ids that span no more than this are looked up in a table, and others by binary search.
_MOST_TABLE_ENTRIES = 32_000_000


class Vocabulary:
    """Index 0 is padding, 1 is any unknown item, and the known items follow."""

    def __init__(self, item_ids: ArrayLike, counts: ArrayLike, id_kind: str = "integer") -> None:
        self.item_ids, self.counts = np.asarray(item_ids, np.int64), np.asarray(counts, np.int64)
        self.id_kind = id_kind  # the home's item_ids setting

    @classmethod
    def build(
        cls, home: HomeLike, before: date | str, min_count: int = 1, extends: "Vocabulary | None" = None
    ) -> "Vocabulary":
        """Numbers the items in `actions` before that day, by falling count and rising id.

        With `extends`, every item of that vocabulary keeps its index, and new ones follow.
        Raises StaleDayError if one of those days is stale.
        """
        source, day, least = training_set(root_of(home)), as_day("before", before), at_least(1, "min_count", min_count)
        id_kind = source.settings.item_ids
        require_id_kind(extends, id_kind, "extends")
        ids, counts = counted_items(source, day.__gt__)
        if not len(ids):
            raise UsageError(f"before: there are no actions before {day}; choose a later day")
        if extends is None:
            return cls(ids[counts >= least], counts[counts >= least], id_kind)
        indexes, earlier_counts = extends.encode(ids), extends.counts.copy()
        is_new = indexes == UNKNOWN
        earlier_counts[indexes[~is_new] - FIRST_ITEM] = counts[~is_new]
        added = is_new & (counts >= least)
        return cls(np.append(extends.item_ids, ids[added]), np.append(earlier_counts, counts[added]), id_kind)

    def __len__(self) -> int:
        return len(self.item_ids) + FIRST_ITEM

    def encode(self, ids: ArrayLike) -> NDArray[np.int32]:
        """The index of each `item_id`. An id of 0 is an item like any other."""
        wanted = _integers("ids", ids)
        if not len(self.item_ids):
            return np.full(wanted.shape, UNKNOWN, np.int32)
        known, indexes, table = self._lookup
        if table is not None:
            # As unsigned numbers, ids below the first wrap round to past the last, where the table says UNKNOWN.
            entries = np.minimum((wanted - known[0]).view(np.uint64), len(table) - 1)
            return np.asarray(table.take(entries.view(np.int64)), np.int32)
        places = np.minimum(places_in(known, wanted), len(known) - 1)
        return np.where(known[places] == wanted, indexes[places], np.int32(UNKNOWN))

    def decode(self, indexes: ArrayLike) -> NDArray[np.int64]:
        """The `item_id` of each index. Padding gives 0, and an unknown item -1."""
        wanted = _integers("indexes", indexes)
        if wanted.size and not 0 <= wanted.min() <= wanted.max() < len(self):
            raise UsageError(f"indexes: must be from 0 to {len(self) - 1}")
        return np.asarray(np.append([0, -1], self.item_ids).take(wanted), np.int64)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes Parquet with the columns `index`, `item_id` and `count`."""
        indexes = np.arange(FIRST_ITEM, len(self), dtype=np.int32)
        table = pa.table({"index": indexes, "item_id": self.item_ids, "count": self.counts})
        with Path(path).open("wb") as stream:
            pq.write_table(table.replace_schema_metadata({"item_ids": self.id_kind}), stream)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Vocabulary":
        try:
            with Path(path).open("rb") as stream:
                table = pq.ParquetFile(stream).read().sort_by("index")
            if not np.array_equal(table["index"], np.arange(len(table)) + FIRST_ITEM):
                raise ValueError("some indexes are missing or repeated")
            id_kind = table.schema.metadata[b"item_ids"].decode()
            return cls(table["item_id"].to_numpy(), table["count"].to_numpy(), id_kind)
        except (OSError, pa.ArrowException, KeyError, TypeError, ValueError) as error:
            raise UsageError(f"{path}: is no file that Vocabulary.save wrote: {first_line(error)}") from None

    @cached_property
    def _lookup(self) -> tuple[NDArray[np.int64], NDArray[np.int32], NDArray[np.int32] | None]:
        order = np.argsort(self.item_ids)
        known, indexes = self.item_ids[order], (order + FIRST_ITEM).astype(np.int32)
        if (span := int(known[-1]) - int(known[0])) > _MOST_TABLE_ENTRIES:
            return known, indexes, None
        table = np.full(span + 2, UNKNOWN, np.int32)
        table[known - known[0]] = indexes
        return known, indexes, table


def require_id_kind(vocabulary: Vocabulary | None, id_kind: str, argument: str = "vocabulary") -> None:
    """With ids of the other kind, every item would silently be unknown."""
    if vocabulary is not None and not isinstance(vocabulary, Vocabulary):
        raise UsageError(f"{argument}: must be a Vocabulary, from Vocabulary.build or Vocabulary.load")
    if vocabulary is not None and vocabulary.id_kind != id_kind:
        raise UsageError(f"{argument}: is of {vocabulary.id_kind} item ids, but these are {id_kind}; build it again")


def _integers(name: str, values: ArrayLike) -> NDArray[np.int64]:
    array = np.asarray(values)
    if array.size and array.dtype.kind not in "iu":
        raise UsageError(f"{name}: must be integers; for a text id, give its key from the item_keys view")
    return array.astype(np.int64, copy=False)


def counted_items(
    source: TrainingSet, is_wanted: Callable[[date], bool]
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """In the actions of some days, by falling count and rising id."""

    from ingest_assets.catalog.database import reading_config

    source.require(ACTIONS_NAME, is_wanted)
    parts = [part for day, part in source.commit.days(ACTIONS_NAME).items() if is_wanted(day) and part.rows]
    if not parts:
        return np.empty(0, np.int64), np.empty(0, np.int64)
    actions = sql.parquet(source.commit.base / part.folder / name for part in parts for name in part.files)
    query = f"select item_id, count(*) from {actions} group by 1 order by 2 desc, 1"
    try:
        with connect(reading_config(source.settings)) as connection:
            table = connection.sql(query).to_arrow_table()
    except duckdb.Error as error:
        raise IngestError(f"{first_line(error)}; if an erasure has just ended its commit, try again") from None
    return arrays.as_numpy(table.column(0)).copy(), arrays.as_numpy(table.column(1)).copy()
