"""Taking erased customers out of snapshots, which are edited nowhere else.

New files are written beside the old ones, and then a new manifest. Once that is there, they all take their places.
"""

from collections.abc import Callable
from pathlib import Path

from ingest_assets.core import sql
from ingest_assets.core.names import ATTRIBUTES_NAME, FEATURES_NAME, LABELS_NAME, STORE_NAME
from ingest_assets.core.sql import Connection
from ingest_assets.erasure.matching import Matcher
from ingest_assets.storage.commits import Part
from ingest_assets.storage.erasure_list import Form
from ingest_assets.storage.home import Home
from ingest_assets.storage.partitions import flush, move_durably, write_durably
from ingest_assets.storage.snapshots import SNAPSHOT_MANIFEST, read_snapshot_manifest, require_sizes

_NEXT = ".next"


def erase_from_snapshot(home: Home, name: str, matcher: Matcher, connection: Connection, is_dry: bool) -> int:
    """Returns how many rankings it held of the erased customers."""
    folder = home.snapshots / name
    if not is_dry:
        _finish_swap(folder)
    stored, erased = read_snapshot_manifest(home.root, name), 0
    forms: list[Form] = ["key"] if stored.settings.get("customer_ids") == "text" else ["integer", "text"]

    def erased_in(file: Path, column: str) -> list[int]:
        """A customer for each of the file's rows that must go."""
        rows = sql.parquet([file])
        is_erased = matcher.erased(connection, rows, dict.fromkeys(forms, column), "customers")
        return [each for (each,) in sql.rows(connection, f"select {column} from {rows} where {is_erased or 'false'}")]

    def erase_from_files(partition: Path, files: dict[str, int], column: str = "customer_id") -> int:
        require_sizes(partition, files)
        gone = {name: erased_in(partition / name, column) for name in files if name.endswith(".parquet")}
        files |= {
            name: _write_without(partition / name, column, ids) for name, ids in gone.items() if ids and not is_dry
        }
        return sum(map(len, gone.values()))

    for dt, frozen in stored.days.items():
        count = erase_from_files(folder / f"dt={dt}", frozen.files)
        erased, frozen.rankings = erased + count, frozen.rankings - count
    if is_dry:
        return erased
    sections = stored.settings.get("datasets", {}) | stored.settings.get("tables", {})
    of_customers = {dataset for dataset, section in sections.items() if section.get("kind") == "customers"}
    for output, key, part in ((output, *each) for output, parts in stored.parts.items() for each in parts.items()):
        is_attributes = output == ATTRIBUTES_NAME and key in of_customers
        if is_attributes or output in (LABELS_NAME, FEATURES_NAME):
            part.rows -= erase_from_files(folder / part.folder, part.files, "id" if is_attributes else "customer_id")
        if is_attributes or output == STORE_NAME:
            require_sizes(folder / part.folder, {} if is_attributes else part.files)
            _erase_from_segment(home, folder / part.folder, part, erased_in, is_attributes)
    if stored.erased_under != matcher.digest or any(folder.rglob(f"*{_NEXT}")):
        stored.rankings_erased, stored.erased_under = stored.rankings_erased + erased, matcher.digest
        write_durably(folder / f"{SNAPSHOT_MANIFEST}{_NEXT}", stored.model_dump_json(indent=1))
        _finish_swap(folder)
    return erased


def _erase_from_segment(
    home: Home, folder: Path, part: Part, erased_in: Callable[[Path, str], list[int]], is_attributes: bool
) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    from ingest_assets.core import arrays
    from ingest_assets.inputs.segment import Segment
    from ingest_assets.inputs.store import copy_without

    keys, rewritten = home.stage() / "keys.parquet", home.stage()
    pq.write_table(pa.Table.from_arrays([arrays.integers(Segment(folder).keys)], ["id"]), keys)
    if gone := erased_in(keys, "id"):
        part.rows = copy_without(folder, gone, rewritten, items_are_places=is_attributes)
        for file in list(rewritten.iterdir()):
            part.files[file.name] = file.stat().st_size
            move_durably(file, folder / (file.name + _NEXT))


def _write_without(file: Path, column: str, customers: list[int]) -> int:
    """Keeps the row groups, of which the loader holds one at a time. Returns the new file's size."""
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.parquet as pq

    target, erased = file.with_name(file.name + _NEXT), pa.array(customers, pa.int64())
    with (
        pq.ParquetFile(file, pre_buffer=False) as old,
        pq.ParquetWriter(target, old.schema_arrow, compression="zstd") as new,
    ):
        for group in map(old.read_row_group, range(old.num_row_groups)):
            if len(kept := group.filter(pc.invert(pc.is_in(group[column], erased)))):
                new.write_table(kept)
    flush(target, target.parent)
    return target.stat().st_size


def _finish_swap(folder: Path) -> None:
    """Also undoes a swap that was killed before its manifest was written."""
    manifest = folder / f"{SNAPSHOT_MANIFEST}{_NEXT}"
    is_committed = manifest.exists()
    for file in [*sorted(folder.glob(f"*/**/*{_NEXT}")), *[manifest] * is_committed]:
        if is_committed:
            move_durably(file, file.with_suffix(""))
        else:
            file.unlink()
