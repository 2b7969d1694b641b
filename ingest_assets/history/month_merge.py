"""Merging a month of `actions` into the arrays of a roll-up, a range of customers at a time."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from datetime import date
from typing import BinaryIO

import numpy as np

from ingest_assets.core.sql import Connection
from ingest_assets.history.extracts import ACTIONS
from ingest_assets.history.fields import history_fields
from ingest_assets.history.kernel import Slots
from ingest_assets.history.segments import DaySegment, MonthSegment, bounds
from ingest_assets.storage.home import Home
from ingest_assets.storage.publishing import Staged

ROWS_IN_A_RANGE = 8_000_000
_INT32, _INT64 = np.iinfo(np.int32), np.iinfo(np.int64)


def roll_up(home: Home, days: Sequence[date], _: Connection) -> Staged:
    fields = history_fields(home.settings)
    segments = [DaySegment(ACTIONS.partition(home, day), fields) for day in sorted(days, reverse=True)]
    footers = [segment.metadata() for segment in segments]
    items = np.concatenate([limit for footer in footers for limit in bounds(footer, "item_id")])
    item_type = "int32" if np.all((items >= _INT32.min) & (items <= _INT32.max)) else "int64"
    group_ends = np.sort(np.concatenate([bounds(footer, "customer_id")[1] for footer in footers]))
    group_rows = max(sum(footer.num_rows for footer in footers) // max(len(group_ends), 1), 1)
    groups = max(ROWS_IN_A_RANGE // group_rows // (1 + len(fields)), 1)
    cuts = sorted({*group_ends[groups::groups].tolist(), _INT64.max})

    folder, rows = home.stage(), 0
    dtypes = ("int64", "int64", item_type, "int8", *(field.dtype for field in fields))
    types = {file.stem: dtype for file, dtype in zip(MonthSegment(folder, fields).files, dtypes, strict=True)}
    with ExitStack() as stack:
        files = {name: stack.enter_context((folder / f"{name}.npy").open("wb")) for name in types}
        header_ends = {name: _write_header(file, types[name], 0) for name, file in files.items()}
        for merged in _merge_ranges(segments, cuts, home.settings.past_actions_count, item_type):
            arrays = merged.customers, merged.origins + rows, merged.items, merged.types, *merged.fields
            for file, array in zip(files.values(), arrays, strict=True):
                file.write(array.data)
            rows += len(merged.items)
        files["offsets"].write(np.array([rows], np.int64).data)
        for name, file in files.items():
            _write_header(file, types[name], (file.tell() - header_ends[name]) // np.dtype(types[name]).itemsize)
    return Staged(folder, rows)


def _merge_ranges(segments: list[DaySegment], cuts: list[int], most: int, item_type: str) -> Iterator[Slots]:
    for lowest, highest in zip([_INT64.min, *(cut + 1 for cut in cuts[:-1])], cuts, strict=True):
        limits = np.array([lowest], np.int64), np.array([highest], np.int64)
        stretches = [runs for segment in segments for runs in segment.runs_between(*limits)]
        if not stretches:
            continue
        customers = np.sort(np.concatenate([runs.customers for runs in stretches]))
        customers = customers[np.concatenate(([True], customers[1:] != customers[:-1]))]
        totals = np.zeros(len(customers), np.int64)
        places = [np.searchsorted(customers, runs.customers) for runs in stretches]
        for runs, slots in zip(stretches, places, strict=True):
            totals[slots] += np.diff(runs.offsets)

        # Row groups reach past the range. Those customers belong to its neighbours.
        first, stop = np.searchsorted(customers, lowest), np.searchsorted(customers, highest, "right")
        room = np.minimum(totals[first:stop], most)
        merged = Slots(
            customers[first:stop],
            np.cumsum(room) - room,
            room,
            item_type,
            [field.dtype for field in segments[0].fields],
        )
        for runs, slots in zip(stretches, places, strict=True):
            merged.extend(slots[(slots >= first) & (slots < stop)] - first, runs)
        yield merged


def _write_header(file: BinaryIO, dtype: str, length: int) -> int:
    """NumPy pads a header so that the length can be filled in afterwards."""
    file.seek(0)
    np.lib.format.write_array_header_1_0(
        file, {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": (length,)}
    )
    return file.tell()
