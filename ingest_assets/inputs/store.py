"""The store: segments that follow one another in time, and the one function that reads them.

Each segment has its rows by key, newest first. So what is wanted of a key is one run of each segment, newest segment
first, and copying those into place needs no sort and no hashing.
"""

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Protocol

import numpy as np

from ingest_assets.core.clock import EARLIEST, LATEST, microseconds
from ingest_assets.inputs.packing import DTYPES, ITEM
from ingest_assets.inputs.row_lists import Columns, Ints, RowLists, is_first, offsets_of, ranges
from ingest_assets.inputs.segment import Place, Segment, unpack, write_segment
from ingest_assets.storage.mapping import limit_resident_pages

ALL_TIME = microseconds(EARLIEST), microseconds(LATEST)
_ROWS_TOGETHER = 4000


class Rows(Protocol):
    """A store, with or without rows that no run has loaded."""

    has_dates: bool

    def read(
        self, keys: Ints, since: Ints, until: Ints, columns: Iterable[str], most: Ints | int | None = None
    ) -> RowLists: ...

    def count(self, keys: Ints, since: Ints, until: Ints) -> Ints: ...

    def keys(self, since: int, until: int) -> list[Ints]:
        """Runs of ascending keys, among which are all that have rows in that time."""


class Store:
    def __init__(self, folders: Iterable[Path], field_types: Mapping[str, str]) -> None:
        segments = (segment for segment in map(Segment, folders) if segment.rows)
        self.segments = sorted(segments, key=lambda segment: segment.extent.last, reverse=True)
        self.dtypes = DTYPES | dict(field_types)
        self.has_dates = any(segment.extent.has_dates for segment in self.segments)

    def read(
        self, keys: Ints, since: Ints, until: Ints, columns: Iterable[str], most: Ints | int | None = None
    ) -> RowLists:
        """For each key, its rows from `since` up to but not at `until`, newest first, and no more than `most`."""
        if len(keys) == 1:
            room = sys.maxsize if most is None else np.asarray(most).item()
            return self._read_one(keys.item(), since.item(), until.item(), columns, room)
        # A busy customer's rankings are neighbours, and often want the same rows.
        limits = np.broadcast_to(sys.maxsize if most is None else most, keys.shape)
        is_new = is_first(keys) | is_first(since) | is_first(until) | is_first(limits)
        segments, starts, lengths = self._runs(keys[is_new], since[is_new], until[is_new])
        ends = lengths.cumsum(axis=0)
        lengths = np.maximum(np.minimum(ends, limits[is_new]) - (ends - lengths), 0)
        places = [(segment, ranges(*runs)) for segment, *runs in zip(segments, starts, lengths, strict=True)]
        unpacked = self._unpacked(places, [len(rows) for _, rows in places], columns)
        # The runs are unpacked segment by segment, and wanted key by key.
        order = np.arange(lengths.size).reshape(lengths.shape).T.take(which := is_new.cumsum() - 1, axis=0)
        by_key = RowLists(offsets_of(lengths.ravel()), unpacked).take(order.ravel())
        return RowLists(offsets_of(lengths.sum(axis=0).take(which)), by_key.columns)

    def _unpacked(self, places: Sequence[Place], counts: list[int], columns: Iterable[str]) -> Columns:
        values, first = {name: np.empty(sum(counts), self.dtypes[name]) for name in columns}, 0
        for together in _unpacked_together(counts):
            count = sum(counts[together])
            unpack(places[together], {name: each[first : first + count] for name, each in values.items()})
            limit_resident_pages()
            first += count
        return values

    def _read_one(self, key: int, since: int, until: int, columns: Iterable[str], most: int) -> RowLists:
        places, counts, total = list[Place](), [], 0
        for segment in self._in_reach(since, until):
            start, stop = segment.run(key, since, until)
            if count := min(stop - start, most - total) if start < stop else 0:
                places.append((segment, slice(start, start + count)))
                counts.append(count)
                if (total := total + count) == most:
                    break
        return RowLists(np.array([0, total]), self._unpacked(places, counts, columns))

    def count(self, keys: Ints, since: Ints, until: Ints) -> Ints:
        """How many rows `read` would give for each."""
        counts: Ints = self._runs(keys, since, until)[2].sum(axis=0)
        return counts

    def keys(self, since: int, until: int) -> list[Ints]:
        return [segment.keys for segment in self._in_reach(since, until)]

    def _runs(self, keys: Ints, since: Ints, until: Ints) -> tuple[list[Segment], Ints, Ints]:
        """The segments in reach, and the start and the length of each key's run in each."""
        if not len(keys):
            return [], np.zeros((0, 0), np.int64), np.zeros((0, 0), np.int64)
        last_since, first_until = int(since.max()), int(until.min())
        segments = self._in_reach(int(since.min()), int(until.max()))
        starts, stops = np.empty((2, len(segments), len(keys)), np.int64)
        for index, segment in enumerate(segments):
            starts[index], stops[index] = segment.runs(keys)
            if segment.extent.last >= first_until:
                starts[index] = segment.first_before(starts[index], stops[index], until)
            if segment.extent.first < last_since:
                stops[index] = segment.first_before(starts[index], stops[index], since)
        limit_resident_pages()
        return segments, starts, stops - starts

    def _in_reach(self, since: int, until: int) -> list[Segment]:
        return [each for each in self.segments if each.extent.last >= since and each.extent.first < until]


def _unpacked_together(counts: list[int]) -> Iterator[slice]:
    """Neighbours, while their rows are so few that the number of steps counts more than their length."""
    start = rows = 0
    for index, count in enumerate(counts):
        if rows + count > _ROWS_TOGETHER:
            yield from [slice(start, index)] if rows else ()
            start, rows = index, 0
        rows += count
    yield from [slice(start, len(counts))] if rows else ()


def copy_without(folder: Path, gone: list[int], target: Path, items_are_places: bool) -> int:
    """Writes a segment again without some keys, and returns how many rows are left."""
    segment = Segment(folder)

    def pieces() -> Iterator[tuple[Ints, RowLists]]:
        written = 0
        for start in range(0, segment.rows, 1 << 20):
            keys, lists = segment.lists(start, min(start + (1 << 20), segment.rows))
            kept = lists.where(~np.isin(keys, gone).repeat(lists.lengths))
            if items_are_places:
                kept.columns[ITEM] = np.arange(written, written + kept.offsets[-1])
            written += int(kept.offsets[-1])
            yield keys, kept
            segment.release()

    return write_segment(target, segment.extent, segment.field_types, pieces())


def all_time(count: int) -> tuple[Ints, Ints]:
    return np.full(count, ALL_TIME[0]), np.full(count, ALL_TIME[1])


def pieces_of(sizes: Ints, most: int) -> list[slice]:
    """Cuts a sequence where its sizes have added up to about `most`."""
    numbers = (sizes.cumsum() - sizes) // most
    edges = [0, *(np.flatnonzero(numbers[1:] != numbers[:-1]) + 1).tolist(), len(sizes)]
    return [slice(start, stop) for start, stop in pairwise(edges) if start < stop]
