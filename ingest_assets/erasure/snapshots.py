"""Taking erased customers out of snapshots, which are edited nowhere else.

New files are written beside the old ones, and then a new manifest. Once that is there, they all take their places.
"""

from pathlib import Path

from ingest_assets.core import sql
from ingest_assets.core.sql import Connection
from ingest_assets.erasure.matching import Matcher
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
    for dt, frozen in stored.days.items():
        require_sizes(folder / f"dt={dt}", frozen.files)
        for file in [folder / f"dt={dt}" / part for part in frozen.files]:
            rows = sql.parquet([file])
            if is_erased := matcher.erased(connection, rows, dict.fromkeys(forms, "customer_id"), "customers"):
                found = [each for (each,) in sql.rows(connection, f"select customer_id from {rows} where {is_erased}")]
                erased, frozen.rankings = erased + len(found), frozen.rankings - len(found)
                frozen.files[file.name] = 0 if is_dry else _write_without(file, found)
    if (erased or stored.erased_under != matcher.digest) and not is_dry:
        stored.rankings_erased, stored.erased_under = stored.rankings_erased + erased, matcher.digest
        write_durably(folder / f"{SNAPSHOT_MANIFEST}{_NEXT}", stored.model_dump_json(indent=1))
        _finish_swap(folder)
    return erased


def _write_without(file: Path, customers: list[int]) -> int:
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
            if len(kept := group.filter(pc.invert(pc.is_in(group["customer_id"], erased)))):
                new.write_table(kept)
    flush(target, target.parent)
    return target.stat().st_size


def _finish_swap(folder: Path) -> None:
    """Also undoes a swap that was killed before its manifest was written."""
    manifest = folder / f"{SNAPSHOT_MANIFEST}{_NEXT}"
    is_committed = manifest.exists()
    for file in [*sorted(folder.glob(f"dt=*/*{_NEXT}")), *[manifest] * is_committed]:
        if is_committed:
            move_durably(file, file.with_suffix(""))
        else:
            file.unlink()
