"""The one reader of delivered files: bytes in, a landed Parquet file out. See docs/file-formats.md.

Importing this package loads neither DuckDB nor PyArrow, because a scan needs only names and bytes.
"""

from pathlib import Path

from ingest_assets.intake.landed import Landed
from ingest_assets.intake.reading.delivered import open_delivered, zip_members
from ingest_assets.intake.reading.layout import Expected, Layout, find_layout
from ingest_assets.intake.reading.rows import Fitter
from ingest_assets.intake.reading.text import Text, read_readme
from ingest_assets.settings import Dataset
from ingest_assets.warehouse.sql import Connection

__all__ = ["land", "open_delivered", "peek_header", "read_readme", "zip_members"]


def land(
    connection: Connection,
    source: Path,
    member: str | None,
    target: Path,
    options: Dataset,
    expected: Expected,
    scratch: Path,
) -> Landed:
    """Writes a file's landed copy to `target`, or raises Refused. The caller deletes `scratch`."""
    from ingest_assets.intake.reading import parallel, parquet, streaming

    if _is_parquet(source, member):
        return parquet.land(connection, source, member, target)
    text = Text(source, member, options.encoding)
    layout = _layout(text, options, expected)
    if text.is_packed:
        text = text.copy_to(scratch / "unpacked.csv")
    return parallel.land(connection, text, layout, target, scratch) or streaming.land(text, layout, target)


def peek_header(source: Path, member: str | None, options: Dataset, expected: Expected) -> list[str]:
    """The columns that `land` gives, short of an unnamed one whose first value lies far down."""
    if _is_parquet(source, member):
        from ingest_assets.intake.reading import parquet

        return parquet.column_names(source, member)
    return _layout(Text(source, member, options.encoding), options, expected).columns


def _layout(text: Text, options: Dataset, expected: Expected) -> Layout:
    layout = find_layout(text, options, expected)
    fitter = Fitter(layout)
    list(fitter.rows(layout.sample))
    return layout.keeping(fitter.unnamed_with_data)


def _is_parquet(source: Path, member: str | None) -> bool:
    return (member or source.name).lower().endswith(".parquet")
