"""The keys of a `[datasets.NAME]` or `[tables.NAME]` section."""

import re
from pathlib import Path
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BaseModel, Field, SecretStr, field_validator

from ingest_assets.core.actions import ACTION_TYPES
from ingest_assets.core.kinds import BUILT_IN_DATASETS, KINDS, Kind

TIME_WORDS = ("epoch_s", "epoch_ms", "epoch_us", "epoch_ns", "excel")


def _zone(name: str) -> str:
    try:
        # `localtime` would make results depend on the host.
        ZoneInfo(name.replace("localtime", "?"))
    except (KeyError, ValueError, OSError):
        raise ValueError(f"{name!r} is not a time zone; use a name like 'Europe/Berlin'") from None
    return name


def _encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise ValueError(f"{name!r} is not an encoding; use a name like 'cp1252'") from None
    return name


def _time_format(pattern: str) -> str:
    if pattern not in TIME_WORDS and "%" not in pattern:
        raise ValueError(f"use {', '.join(map(repr, TIME_WORDS))} or a strptime pattern like '%d/%m/%Y %H:%M'")
    return pattern


def _plain_name(name: str) -> str:
    if not re.fullmatch(r"[^\W_][\w -]*", name):
        raise ValueError(f"{name!r} must start with a letter or digit, and hold only those, _, - and spaces")
    return name


Zone = Annotated[str, AfterValidator(_zone)]
PlainName = Annotated[str, AfterValidator(_plain_name)]


class Dataset(BaseModel, extra="forbid", frozen=True):
    """A `[datasets.NAME]` section."""

    kind: Kind | None = None
    path: str | None = None
    columns: dict[str, str] = {}
    event_types: dict[str, str] = {}
    types: dict[str, str] = {}
    header: Annotated[list[str], Field(min_length=1)] | None = None
    encoding: Annotated[str, AfterValidator(_encoding)] | None = None
    delimiter: Annotated[str, Field(pattern=r'^[^"\r\n]{1,16}$')] | None = None
    quote: Annotated[str, Field(pattern=r"^[^\r\n]?$")] | None = None
    escape: Annotated[str, Field(pattern=r"^[^\r\n]?$")] | None = None
    footer_rows: Annotated[int, Field(ge=0, le=1000)] | None = None
    decimal: Literal[".", ","] | None = None
    time_format: Annotated[str, AfterValidator(_time_format)] | None = None
    time_zone: Zone | None = None
    null_values: list[str] = []
    on_change: Literal["replace", "append"] | None = None
    max_delay_hours: Annotated[float, Field(gt=0, le=1e6)] | None = None

    @field_validator("event_types")
    @classmethod
    def _map_to_actions(cls, mapping: dict[str, str]) -> dict[str, str]:
        for target in mapping.values():
            if target not in ACTION_TYPES:
                raise ValueError(f"{target!r} is not an action; use 'click', 'cart' or 'order'")
        return {name.strip().lower(): target for name, target in mapping.items()}

    @field_validator("path")
    @classmethod
    def _stay_in_inbox(cls, path: str | None) -> str | None:
        if path is not None and (Path(path).is_absolute() or ".." in Path(path).parts):
            raise ValueError("must be a folder inside the inbox, written relative to it")
        return path and Path(path).as_posix()


class WarehouseTable(Dataset, frozen=True):
    """A `[tables.NAME]` section."""

    url: SecretStr
    table: str
    refresh_days: int = Field(3, ge=0)


def check_section(section: str, name: str, dataset: Dataset) -> None:
    kind = dataset.kind or BUILT_IN_DATASETS.get(name)
    if kind is None:
        if section == "tables" or dataset.columns or dataset.event_types:
            raise ValueError(f"{section}.{name}.kind: is missing; use one of {', '.join(KINDS)}")
    elif dataset.types:
        raise ValueError(f"{section}.{name}.types: only a README table takes types")
    elif unknown := set(dataset.columns) - set(KINDS[kind].columns):
        known = ", ".join(KINDS[kind].columns)
        raise ValueError(f"{section}.{name}.columns.{min(unknown)}: not a column of {kind}; use {known}")
