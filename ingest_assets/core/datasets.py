"""The keys of a `[datasets.NAME]` or `[tables.NAME]` section."""

import re
from collections.abc import Collection
from datetime import date
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, SecretStr, field_validator

from ingest_assets.core.column_types import duckdb_type
from ingest_assets.core.kinds import ATTRIBUTE_KINDS, BUILT_IN_DATASETS, KINDS, Kind
from ingest_assets.core.zones import zone_named

_FOR_ROWS = ("event_types", "unnest", "list_delimiter", "where", "computed", "keep")
_FOR_EVENTS = ("columns", "files", "format", *_FOR_ROWS)
_FOR_README_TABLES = ("types", "customer_column")
TIME_WORDS = ("epoch_s", "epoch_ms", "epoch_us", "epoch_ns", "excel")


def _zone(name: str) -> str:
    zone_named(name)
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


def _type_word(word: str) -> str:
    if not duckdb_type(word):
        raise ValueError(f"{word!r} is not a type; use one like 'integer', 'numeric' or 'string'")
    return word


def _kept_name(name: str) -> str:
    if not name.strip() or name.startswith("_"):
        raise ValueError("must be a column's name, which doesn't start with _")
    return name


def _plain_name(name: str) -> str:
    if not re.fullmatch(r"[^\W_][\w -]*", name):
        raise ValueError(f"{name!r} must start with a letter or digit, and hold only those, _, - and spaces")
    return name


Zone = Annotated[str, AfterValidator(_zone)]
PlainName = Annotated[str, AfterValidator(_plain_name)]
Names = Annotated[list[str], BeforeValidator(lambda names: [names] if isinstance(names, str) else names)]
Expression = Annotated[str, Field(pattern=r"\S")]


class Dataset(BaseModel, extra="forbid", frozen=True):
    """A `[datasets.NAME]` section."""

    kind: Kind | None = None
    path: str | None = None
    files: Annotated[str, Field(min_length=1)] | None = None
    format: str | None = None
    unnest: Names = []
    list_delimiter: Annotated[str, Field(min_length=1, max_length=16)] | None = None
    where: Expression | None = None
    computed: dict[str, Expression] = {}
    keep: dict[Annotated[str, AfterValidator(_kept_name)], Annotated[str, AfterValidator(_type_word)]] = {}
    unique_key: Names = []
    customer_column: str | None = None
    columns: dict[str, str] = {}
    event_types: dict[str, str] = {}
    types: dict[str, str] = {}
    header: Annotated[list[str], Field(min_length=1)] | None = None
    encoding: Annotated[str, AfterValidator(_encoding)] | None = None
    delimiter: Annotated[str, Field(pattern=r'^[^"\r\n]{1,16}$')] | None = None
    quote: Annotated[str, Field(pattern=r"^[^\r\n]?$")] | None = None
    escape: Annotated[str, Field(pattern=r"^[^\r\n]?$")] | None = None
    sheet: Annotated[str, Field(min_length=1)] | None = None
    footer_rows: Annotated[int, Field(ge=0, le=1000)] | None = None
    decimal: Literal[".", ","] | None = None
    time_format: Annotated[str, AfterValidator(_time_format)] | None = None
    time_zone: Zone | None = None
    null_values: list[str] = []
    on_change: Literal["replace", "append"] | None = None
    max_delay_hours: Annotated[float, Field(gt=0, le=1e6)] | None = None
    ends: date | None = None
    static: bool = False

    @property
    def reshapes(self) -> bool:
        return bool(self.unnest or self.where or self.computed)

    @property
    def expressions(self) -> dict[str, str]:
        """By their keys within the section."""
        return ({"where": self.where} if self.where else {}) | {f"computed.{n}": e for n, e in self.computed.items()}

    def delivered_name(self, name: str) -> str:
        """What a file calls one of its kind's columns."""
        return name if name in self.computed else self.columns.get(name, name)

    @field_validator("event_types")
    @classmethod
    def _clean_words(cls, mapping: dict[str, str]) -> dict[str, str]:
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


def check_section(section: str, name: str, dataset: Dataset, actions: Collection[str]) -> None:
    """Raises ValueError for a key that doesn't suit the section's kind. `actions` are the event types that are."""
    kind, place = dataset.kind or BUILT_IN_DATASETS.get(name), f"{section}.{name}"
    for key in ("max_delay_hours", "ends"):
        if getattr(dataset, key) and kind in (None, "erasures"):
            raise ValueError(f"{place}.{key}: needs a watermark, so a `kind` of events or impressions")
    if dataset.static and kind not in ATTRIBUTE_KINDS:
        raise ValueError(f"{place}.static: only a dataset of items or customers takes it")
    if kind in ATTRIBUTE_KINDS and not dataset.keep:
        raise ValueError(f'{place}.keep: is missing; name the attributes, as in keep = {{ category = "text" }}')
    if kind is None:
        if section == "tables" or any(getattr(dataset, key) for key in _FOR_EVENTS):
            raise ValueError(f"{place}.kind: is missing; use one of {', '.join(KINDS)}")
        return
    if kind == "erasures" and section == "tables":
        raise ValueError(f"{place}.kind: erasures come in files; export the table's ids to a [datasets.NAME] folder")
    if kind == "erasures" and (key := next((key for key in _FOR_ROWS if getattr(dataset, key)), "")):
        raise ValueError(f"{place}.{key}: a dataset of erasures is a plain list, and takes no {key}")
    if key := next((key for key in _FOR_README_TABLES if getattr(dataset, key)), ""):
        raise ValueError(f"{place}.{key}: only a README table takes {key}")
    if dataset.unique_key and kind in ("impressions", "erasures", *ATTRIBUTE_KINDS):
        raise ValueError(f"{place}.unique_key: only actions and README tables take one")
    if unknown := set(dataset.columns) - set(KINDS[kind].columns):
        raise ValueError(
            f"{place}.columns.{min(unknown)}: not a column of {kind}; use {', '.join(KINDS[kind].columns)}"
        )
    if unknown := set(dataset.event_types.values()) - set(actions):
        remedy = "use 'click', 'cart' or 'order', or add it to action_types"
        raise ValueError(f"{place}.event_types: {min(unknown)!r} is not an action; {remedy}")
