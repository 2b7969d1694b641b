"""Opening Delta tables through deltalake, which is an extra and is imported only here and when needed."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote

from ingest_assets.core.locations import S3Url
from ingest_assets.errors import IngestError, UsageError
from ingest_assets.storage import objects

if TYPE_CHECKING:
    from deltalake import DeltaTable

LOG = "_delta_log"


def require_extra() -> None:
    if not find_spec("deltalake"):
        raise UsageError("the delta extra is not installed; run `make install`, or pip install '.[delta]' in the clone")


@contextmanager
def delta_errors() -> Iterator[None]:
    """Whatever deltalake raises comes out as an IngestError of one line that holds no secret."""
    require_extra()
    from deltalake.exceptions import DeltaError

    try:
        yield
    except (DeltaError, OSError, ValueError) as error:
        raise IngestError(objects.described(error)) from None


def uri_of(table: Path | S3Url) -> str:
    if unquote(str(table)) != str(table):
        raise IngestError("deltalake would take the % in this path for an escape; use a path without one")
    return table.as_uri() if isinstance(table, Path) else f"s3://{table.bucket}/{quote(table.prefix)}"


def storage_options(table: Path | S3Url) -> dict[str, str]:
    if isinstance(table, Path):
        return {}
    access = objects.Access.now()
    options = {"allow_http": "true", "max_retries": str(objects.RETRIES), "retry_timeout": f"{objects.RETRY_SECONDS}s"}
    if access.is_in_a_container:
        options |= {name: value for name, value in objects.container_keys().items() if isinstance(value, str)}
    return {**options, **access.config, **({"certificate_path": access.ca_bundle} if access.ca_bundle else {})}


def open_table(table: Path | S3Url, version: int | None = None) -> "DeltaTable":
    from deltalake import DeltaTable

    return DeltaTable(uri_of(table), version, storage_options(table))


def files_of(table: "DeltaTable") -> dict[str, int]:
    """The sizes of the version's files, by their paths within the table."""
    actions = table.get_add_actions()
    if not actions.num_rows:
        return {}
    paths, sizes = (actions.column(name).to_pylist() for name in ("path", "size_bytes"))
    return dict(zip(map(unquote, paths), sizes, strict=True))
