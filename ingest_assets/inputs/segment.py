"""A segment of a store: the rows of some days, by key and newest first, in flat files that are mapped into memory."""

from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from ingest_assets.inputs.packing import ITEM, Extent, Packing
from ingest_assets.inputs.row_lists import Columns, Ints, RowLists
from ingest_assets.storage.mapping import mapped, release

CONTENTS = "segment.json"
# Few searches are made quick by fewer steps, and many by fewer probes.
_PROBES_IN_A_STEP, _MOST_PROBES = 4096, 128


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
        self.field_types = contents.fields
        self._mapped = [
            mapped(folder / f"{name}.bin", count * dtype.itemsize).view(dtype)
            for name, (dtype, count) in contents.files(self.packing).items()
        ]
        self.keys, self.offsets, self._heads, self._tails, *fields = self._mapped
        self._fields = dict(zip(contents.fields, fields, strict=True))

    def runs(self, keys: Ints) -> tuple[NDArray[Any], NDArray[Any]]:
        """Where each key's rows start and stop."""
        places = self.keys.searchsorted(keys)
        return self.offsets.take(places), self.offsets.take(places + (self.keys.take(places, mode="clip") == keys))

    def first_before(self, starts: Ints, stops: Ints, times: Ints) -> Ints:
        """In each run, the first row from before its time. All runs are searched at once."""
        least = self.packing.least_heads(times)[:, None]
        probes = np.arange(1, min(max(_PROBES_IN_A_STEP // len(starts), 2), _MOST_PROBES) + 1)
        while (steps := (stops - starts + len(probes) - 1) // len(probes)).any():
            places = (starts - 1)[:, None] + steps[:, None] * probes
            is_late = (self._heads.take(places, mode="clip") >= least) & (places < stops[:, None])
            starts = starts + is_late.sum(axis=1) * steps
            stops = np.maximum(np.minimum(stops, starts + steps - 1), starts)
        return starts

    def copy(self, rows: Ints | slice, into: Columns, places: Ints | slice) -> None:
        heads = self._heads[rows]
        for name, target in into.items():
            if name == ITEM:
                target[places] = self.packing.items(heads, self._tails[rows])
            else:
                target[places] = (
                    self._fields[name][rows] if name in self._fields else self.packing.from_head(name, heads)
                )

    def release(self) -> None:
        for values in self._mapped[2:]:
            release(values)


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
