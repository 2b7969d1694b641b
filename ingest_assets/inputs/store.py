"""The store: segments that follow one another in time, and the one function that reads them.

Each segment has its rows by key, newest first. So what is wanted of a key is one run of each segment, newest segment
first, and copying those into place needs no sort and no hashing.
"""

from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from pathlib import Path
from typing import Protocol

import numpy as np

from ingest_assets.core.clock import EARLIEST, LATEST, microseconds
from ingest_assets.inputs.packing import DTYPES, ITEM
from ingest_assets.inputs.row_lists import Ints, RowLists, offsets_of, ranges
from ingest_assets.inputs.segment import Segment, write_segment

ALL_TIME = microseconds(EARLIEST), microseconds(LATEST)
# Pages are given back once about this much may have been touched. A run touches more than its own rows.
_BYTES_BEFORE_RELEASE, _BYTES_FOR_A_RUN, _BYTES_FOR_A_ROW = 200_000_000, 1 << 17, 16


class Rows(Protocol):
    """A store, with or without rows that no run has loaded."""

    has_dates: bool

    def read(
        self, keys: Ints, since: Ints, until: Ints, columns: Iterable[str], most: Ints | int | None = None
    ) -> RowLists: ...

    def count(self, keys: Ints, since: Ints, until: Ints) -> Ints: ...


class Store:
    def __init__(self, folders: Iterable[Path], field_types: Mapping[str, str]) -> None:
        segments = (segment for segment in map(Segment, folders) if segment.rows)
        self.segments = sorted(segments, key=lambda segment: segment.extent.last, reverse=True)
        self.dtypes = DTYPES | dict(field_types)
        self.has_dates = any(segment.extent.has_dates for segment in self.segments)
        self._touched = 0

    def read(
        self, keys: Ints, since: Ints, until: Ints, columns: Iterable[str], most: Ints | int | None = None
    ) -> RowLists:
        """For each key, its rows from `since` up to but not at `until`, newest first, and no more than `most`."""
        segments, starts, lengths = self._runs(keys, since, until)
        ends = lengths.cumsum(axis=0)
        if most is not None:
            lengths = np.maximum(np.minimum(ends, most) - (ends - lengths), 0)
        offsets = offsets_of(lengths.sum(axis=0))
        lists = RowLists(offsets, {name: np.empty(offsets[-1], self.dtypes[name]) for name in columns})
        places = offsets[:-1] + lengths.cumsum(axis=0) - lengths
        if len(keys) == 1:
            runs = zip(segments, starts[:, 0].tolist(), lengths[:, 0].tolist(), places[:, 0].tolist(), strict=True)
            for segment, start, length, place in runs:
                if length:
                    segment.copy(slice(start, start + length), lists.columns, slice(place, place + length))
        else:
            for segment, start, length, place in zip(segments, starts, lengths, places, strict=True):
                rows = ranges(start, length)
                segment.copy(rows, lists.columns, rows + (place - start).repeat(length))
        self._touch(int(np.count_nonzero(lengths)) * _BYTES_FOR_A_RUN + int(offsets[-1]) * _BYTES_FOR_A_ROW)
        return lists

    def count(self, keys: Ints, since: Ints, until: Ints) -> Ints:
        """How many rows `read` would give for each."""
        counts: Ints = self._runs(keys, since, until)[2].sum(axis=0)
        return counts

    def everything(self, most_rows: int) -> Iterator[tuple[Ints, RowLists]]:
        """All keys with all their rows, in pieces of about that many."""
        keys = np.empty(0, np.int64)
        for segment in self.segments:
            keys = distinct(np.concatenate([keys, segment.keys]))
        counts = np.zeros(len(keys), np.int64)
        for segment in self.segments:
            counts[keys.searchsorted(segment.keys)] += np.diff(segment.offsets)
        for piece in pieces_of(counts, most_rows):
            yield keys[piece], self.read(keys[piece], *all_time(len(keys[piece])), self.dtypes)

    def _runs(self, keys: Ints, since: Ints, until: Ints) -> tuple[list[Segment], Ints, Ints]:
        """The segments in reach, and the start and the length of each key's run in each."""
        if not len(keys):
            return [], np.zeros((0, 0), np.int64), np.zeros((0, 0), np.int64)
        earliest = int(since.min())
        latest = int(until.max())
        last_since = int(since.max())
        first_until = int(until.min())
        segments = [each for each in self.segments if each.extent.last >= earliest and each.extent.first < latest]
        starts, stops = np.empty((2, len(segments), len(keys)), np.int64)
        for index, segment in enumerate(segments):
            starts[index], stops[index] = segment.runs(keys)
            if segment.extent.last >= first_until:
                starts[index] = segment.first_before(starts[index], stops[index], until)
            if segment.extent.first < last_since:
                stops[index] = segment.first_before(starts[index], stops[index], since)
        return segments, starts, stops - starts

    def _touch(self, size: int) -> None:
        self._touched += size
        if self._touched > _BYTES_BEFORE_RELEASE:
            self._touched = 0
            for segment in self.segments:
                segment.release()


def copy_without(folder: Path, gone: list[int], target: Path, items_are_places: bool) -> int:
    """Writes a segment again without some keys, and returns how many rows are left."""
    segment = Segment(folder)

    def pieces() -> Iterator[tuple[Ints, RowLists]]:
        written = 0
        for keys, lists in Store([folder], segment.field_types).everything(1 << 20):
            kept = lists.where(~np.isin(keys, gone).repeat(lists.lengths))
            if items_are_places:
                kept.columns[ITEM] = np.arange(written, written + kept.offsets[-1])
            written += int(kept.offsets[-1])
            yield keys, kept

    return write_segment(target, segment.extent, segment.field_types, pieces())


def all_time(count: int) -> tuple[Ints, Ints]:
    return np.full(count, ALL_TIME[0]), np.full(count, ALL_TIME[1])


def distinct(values: Ints) -> Ints:
    """Ascending. A stable sort merges runs that are sorted already, which `np.unique` doesn't."""
    values = np.sort(values, kind="stable")
    return values[np.append(True, values[1:] != values[:-1])] if len(values) else values


def pieces_of(sizes: Ints, most: int) -> list[slice]:
    """Cuts a sequence where its sizes have added up to about `most`."""
    numbers = (sizes.cumsum() - sizes) // most
    edges = [0, *(np.flatnonzero(numbers[1:] != numbers[:-1]) + 1).tolist(), len(sizes)]
    return [slice(start, stop) for start, stop in pairwise(edges) if start < stop]
