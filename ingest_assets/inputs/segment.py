"""A segment of a store: the rows of some days, by key and newest first, in flat files that are mapped into memory."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from operator import neg
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from ingest_assets.inputs.packing import DTYPES, ITEM, Extent, Layout, Packing
from ingest_assets.inputs.row_lists import Columns, Ints, RowLists, first_below
from ingest_assets.storage.mapping import mapped, release

CONTENTS = "segment.json"


class _Contents(BaseModel):
    extent: Extent  # that the packing is made for
    keys: int
    rows: int
    fields: dict[str, str]  # NumPy's name for the type of each

    def files(self, packing: Packing) -> dict[str, tuple[np.dtype[Any], int]]:
        """The type and the number of each file's values."""
        fields = {f"field_{index}": (np.dtype(dtype), self.rows) for index, dtype in enumerate(self.fields.values())}
        return {
            "keys": (np.dtype("int64"), self.keys),
            "offsets": (np.dtype("uint32" if self.rows < 2**32 else "int64"), self.keys + 1),
            "heads": (packing.head_dtype, self.rows),
            "tails": (packing.tail_dtype, self.rows),
            **fields,
        }


class Segment:
    def __init__(self, folder: Path) -> None:
        contents = _Contents.model_validate_json((folder / CONTENTS).read_bytes())
        self.extent, self.packing, self.rows = contents.extent, Packing(contents.extent), contents.rows
        self.field_types, self.layout_array = contents.fields, np.array(self.packing.layout, np.uint64)
        self._mapped = [
            mapped(folder / f"{name}.bin", count * dtype.itemsize).view(dtype)
            for name, (dtype, count) in contents.files(self.packing).items()
        ]
        self.keys, self.offsets, self.heads, self.tails, *fields = self._mapped
        self.fields = dict(zip(contents.fields, fields, strict=True))
        self._views = self.keys.data, self.offsets.data, self.heads.data

    def run(self, key: int, since: int, until: int) -> tuple[int, int]:
        """Where one key's rows of that time start and stop. NumPy would take ten times as long for so little."""
        keys, offsets, heads = self._views
        if (place := bisect_left(keys, key)) == len(keys) or keys[place] != key:
            return 0, 0
        start, stop = offsets[place], offsets[place + 1]
        if self.extent.last >= until:
            start = bisect_right(heads, -self.packing.least_head(until), start, stop, key=neg)
        if self.extent.first < since:
            stop = bisect_right(heads, -self.packing.least_head(since), start, stop, key=neg)
        return start, stop

    def runs(self, keys: Ints) -> tuple[NDArray[Any], NDArray[Any]]:
        """Where each key's rows start and stop."""
        places = self.keys.searchsorted(keys)
        return self.offsets.take(places), self.offsets.take(places + (self.keys.take(places, mode="clip") == keys))

    def first_before(self, starts: Ints, stops: Ints, times: Ints) -> Ints:
        """In each run, the first row from before its time."""
        return first_below(self.heads, starts, stops, self.packing.least_heads(times))

    def lists(self, start: int, stop: int) -> tuple[Ints, RowLists]:
        """These rows by key. The first and the last key may have more."""
        first, end = bisect_right(self.offsets.data, start) - 1, bisect_left(self.offsets.data, stop)
        rows = {name: np.empty(stop - start, dtype) for name, dtype in (DTYPES | self.field_types).items()}
        unpack([(self, slice(start, stop))], rows)
        return self.keys[first:end], RowLists(
            self.offsets[first : end + 1].astype(np.int64).clip(start, stop) - start, rows
        )

    def keys_at(self, rows: Ints) -> Ints:
        return self.keys[self.offsets.searchsorted(rows.astype(self.offsets.dtype), "right") - 1]

    def release(self) -> None:
        for values in self._mapped:
            release(values)


Place = tuple[Segment, Ints | slice]


def unpack(places: Sequence[Place], into: Columns) -> None:
    """Rows of segments, end to end. Few rows take hardly longer for many segments than for one."""
    layout, heads = places[0][0].packing.layout, [_at(segment.heads, rows) for segment, rows in places]
    if len(places) > 1:
        layout = Layout(*np.array([segment.layout_array for segment, _ in places]).T.repeat([*map(len, heads)], axis=1))
    head = _joined(heads)
    for name, target in into.items():
        if name == ITEM:
            layout.items(head, _joined([_at(segment.tails, rows) for segment, rows in places]), target)
        elif name in DTYPES:
            layout.from_head(name, head, target)
        else:
            np.concatenate([_at(segment.fields[name], rows) for segment, rows in places], out=target)


def _at(values: NDArray[Any], rows: Ints | slice) -> NDArray[Any]:
    return values[rows] if isinstance(rows, slice) else values.take(rows)


def _joined(pieces: list[NDArray[Any]]) -> NDArray[Any]:
    return np.concatenate(pieces) if len(pieces) > 1 else pieces[0]


def write_segment(
    folder: Path, extent: Extent, fields: Mapping[str, str], pieces: Iterable[tuple[Ints, RowLists]]
) -> int:
    """Each piece has ascending keys, and their rows. A key's rows may go on in the next. Returns how many rows."""
    packing, rows, last_key = Packing(extent), 0, None
    contents, offsets = _Contents(extent=extent, keys=0, rows=0, fields=dict(fields)), []
    with ExitStack() as stack:
        files = {name: stack.enter_context((folder / f"{name}.bin").open("wb")) for name in contents.files(packing)}
        for keys, lists in pieces:
            is_new = lists.lengths > 0
            is_new[:1] &= keys[:1] != last_key
            values = [keys[is_new], *packing.pack(lists.columns), *(lists[name] for name in fields)]
            for name, array in zip((name for name in files if name != "offsets"), values, strict=True):
                files[name].write(np.ascontiguousarray(array).data)
            offsets.append(lists.offsets[:-1][is_new] + rows)
            rows, last_key = rows + int(lists.offsets[-1]), keys[-1]
        contents.keys, contents.rows = sum(map(len, offsets)), rows
        files["offsets"].write(np.concatenate([*offsets, [rows]]).astype(contents.files(packing)["offsets"][0]).data)
    (folder / CONTENTS).write_text(contents.model_dump_json())
    return rows
