"""Typed rows for a copy that an erasure has rewritten, by taking the same lines out of those of the old copy."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from ingest_assets.core import arrays
from ingest_assets.core.arrow_writer import filtered, stored_groups, write_parts
from ingest_assets.errors import IngestError
from ingest_assets.storage.publishing import is_intact, parts


def narrow_days(former: Path, copy: Path, source: str, staged: Path, customers: Path) -> None:
    """Writes a folder for each day that has rows left, and to `customers` the `customer_id` of those that went."""
    # New checksums must not vouch for damaged bytes.
    if not is_intact(former):
        raise IngestError(f"{former}: is damaged")
    is_left, gone = _lines_of(copy), [pa.array([], pa.int64())]

    def narrowed(files: list[Path]) -> Iterator[pa.RecordBatch]:
        for group in (group for file in files for group in stored_groups(file, ("dataset", "_source"))):
            is_kept = arrays.flags(is_left.take(arrays.as_numpy(pa.chunked_array([group["_line"]])), mode="clip"))
            gone.append(group["user_id"].filter(pc.invert(is_kept)).unique())
            kept = filtered(group, is_kept)
            sources = pa.DictionaryArray.from_arrays(np.zeros(len(kept), np.int8), [source])
            yield kept.set_column(kept.schema.get_field_index("_source"), "_source", sources)

    for day in sorted(former.glob("dt=*")):
        folder, files = staged / day.name, parts(day)
        if not write_parts(narrowed(files), folder, len(files)):
            folder.rmdir()
    pq.write_table(pa.table({"customer_id": pa.concat_arrays(gone).unique().drop_null()}), customers)


def _lines_of(copy: Path) -> NDArray[np.bool_]:
    """By its number, whether the copy has a line. The last place stands for all later ones."""
    is_there = np.zeros(1, np.bool_)
    with pq.ParquetFile(copy) as source:
        for index in range(source.num_row_groups):
            lines = arrays.as_numpy(source.read_row_group(index, ["_line"], use_threads=False)[0])
            is_there.resize(max(lines.max() + 2, len(is_there)), refcheck=False)  # in place, and with zeros
            is_there[lines] = True
    return is_there
