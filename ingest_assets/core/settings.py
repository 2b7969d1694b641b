"""The keys of ingest.toml, their defaults, and what makes a value bad."""

import difflib
import os
import re
import tomllib
from datetime import date, datetime
from pathlib import Path
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    BaseModel,
    ByteSize,
    Field,
    SecretStr,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict, SettingsError

from ingest_assets.core.actions import ACTION_TYPES
from ingest_assets.core.kinds import BUILT_IN_DATASETS, KINDS, Kind
from ingest_assets.errors import UsageError

ENVIRONMENT_PREFIX = "INGEST_ASSETS_"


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
    if pattern not in ("epoch_s", "epoch_ms") and "%" not in pattern:
        raise ValueError("use 'epoch_s', 'epoch_ms' or a strptime pattern like '%d/%m/%Y %H:%M'")
    return pattern


def _plain_name(name: str) -> str:
    if not re.fullmatch(r"[^\W_][\w -]*", name):
        raise ValueError(f"{name!r} must start with a letter or digit, and hold only those, _, - and spaces")
    return name


Zone = Annotated[str, AfterValidator(_zone)]
PlainName = Annotated[str, AfterValidator(_plain_name)]
OutputMode = Literal["append", "overwrite"]


class Dataset(BaseModel, extra="forbid", frozen=True):
    """A `[datasets.NAME]` section."""

    kind: Kind | None = None
    path: str | None = None
    columns: dict[str, str] = {}
    event_types: dict[str, str] = {}
    types: dict[str, str] = {}
    header: Annotated[list[str], Field(min_length=1)] | None = None
    encoding: Annotated[str, AfterValidator(_encoding)] | None = None
    delimiter: Annotated[str, Field(pattern=r'^[^"\r\n]$')] | None = None
    decimal: Literal[".", ","] | None = None
    time_format: Annotated[str, AfterValidator(_time_format)] | None = None
    time_zone: Zone | None = None
    null_values: list[str] = []
    on_change: Literal["replace", "append"] | None = None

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


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=ENVIRONMENT_PREFIX, env_ignore_empty=True, frozen=True)

    csv_data_location: Path = Path("inbox")
    input_base_path: Path = Path("inbox")
    output_base_path: Path = Path("warehouse")
    datasets: dict[str, Dataset] = {}
    tables: dict[PlainName, WarehouseTable] = {}
    outputs: dict[str, PlainName] = {}
    past_actions_count: int = Field(1000, ge=1, le=1_000_000)
    actions_lookback_days: int = Field(365, ge=1, le=36_500)
    actions_start_date: date | None = None
    impressions_lookback_days: int | None = Field(None, ge=1)
    impressions_date: date | None = None
    zero_actions_padding: bool = True
    actions_normalize_output_mode: OutputMode = "append"
    actions_incremental_output_mode: OutputMode = "append"
    impressions_output_mode: OutputMode = "append"
    catalog_schema: PlainName = "main"
    skip_tables: bool = False
    first_day: date = Field(date(2015, 1, 1), ge=date(1900, 1, 1))
    day_time_zone: Zone = "UTC"
    late_rows: Literal["restate", "hold"] = "restate"
    impressions_from: Literal["auto", "sessions", "files"] = "auto"
    extra_columns: Literal["drop", "expand"] = "drop"
    audit_url: SecretStr | None = None
    datahub_url: SecretStr | None = None
    settle_seconds: float = Field(10, ge=0, le=86_400)
    engine: Literal["duckdb", "spark"] = "duckdb"
    spark_master: str | None = None
    memory_limit: ByteSize = ByteSize(4_000_000_000)
    threads: int = Field(default_factory=lambda: os.cpu_count() or 1, ge=1)

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return env_settings, init_settings

    @field_validator(
        "past_actions_count", "actions_lookback_days", "impressions_lookback_days", "threads", mode="before"
    )
    @classmethod
    def _be_a_number(cls, value: object) -> object:
        if isinstance(value, bool):
            raise ValueError("must be a whole number")
        return value

    @field_validator("catalog_schema")
    @classmethod
    def _be_free(cls, schema: str) -> str:
        if schema.lower() in ("information_schema", "pg_catalog"):
            raise ValueError("DuckDB keeps that schema for itself; choose another")
        return schema

    @field_validator("audit_url")
    @classmethod
    def _be_postgres(cls, url: SecretStr | None) -> SecretStr | None:
        if url and not re.match(r"postgres(ql)?(\+\w+)?://", url.get_secret_value()):
            raise ValueError("must look like postgresql://user@host/database")
        return url

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if (self.impressions_lookback_days or 0) > self.actions_lookback_days:
            raise ValueError("impressions_lookback_days: must be at most actions_lookback_days")
        if self.first_day > datetime.now(ZoneInfo(self.day_time_zone)).date():
            raise ValueError("first_day: must not be after today")
        if self.memory_limit < 128_000_000:
            raise ValueError("memory_limit: must be at least '128MB'")
        if self.engine == "spark" and not self.spark_master:
            raise ValueError("spark_master: engine = 'spark' needs it, such as 'spark://host:7077'")
        if both := set(self.datasets) & set(self.tables):
            raise ValueError(f"tables.{min(both)}: there is a [datasets] section of that name too; rename one")
        if changing := [name for name, table in self.tables.items() if table.on_change]:
            raise ValueError(f"tables.{changing[0]}.on_change: a changed day always replaces its rows")
        for section, datasets in (("datasets", self.datasets), ("tables", self.tables)):
            for name, dataset in datasets.items():
                _check_kind(section, name, dataset)
        return self

    def output_name(self, view: str) -> str:
        return self.outputs.get(view, view)


def _check_kind(section: str, name: str, dataset: Dataset) -> None:
    kind = dataset.kind or BUILT_IN_DATASETS.get(name)
    if kind is None:
        if section == "tables" or dataset.columns or dataset.event_types:
            raise ValueError(f"{section}.{name}.kind: is missing; use one of {', '.join(KINDS)}")
    elif dataset.types:
        raise ValueError(f"{section}.{name}.types: only a README table takes types")
    elif unknown := set(dataset.columns) - set(KINDS[kind].columns):
        known = ", ".join(KINDS[kind].columns)
        raise ValueError(f"{section}.{name}.columns.{min(unknown)}: not a column of {kind}; use {known}")


def load_settings(file: Path) -> Settings:
    try:
        values = tomllib.loads(file.read_text(encoding="utf-8-sig")) if file.exists() else {}
    except (OSError, ValueError) as error:
        raise UsageError(f"{file}: can't be read as TOML: {error}") from None
    overrides = {name for name in os.environ if name.startswith(ENVIRONMENT_PREFIX)}
    known = [*Settings.model_fields, "home"]
    for name in sorted(overrides):
        if (key := name.removeprefix(ENVIRONMENT_PREFIX).lower()) not in known:
            raise UsageError(f"{name}: {_unknown(key, known)}")
    # Checked here because BaseSettings would take keys like `_env_file` as its own options.
    if unknown := set(values) - set(Settings.model_fields):
        raise UsageError(f"{file}: {min(unknown)}: {_unknown(min(unknown), list(Settings.model_fields))}")
    try:
        return Settings(**values)
    except SettingsError as error:
        raise UsageError(f"{ENVIRONMENT_PREFIX}*: {error}; write it as JSON") from None
    except ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(map(str, problem["loc"]))
        message = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "extra_forbidden":
            name = str(problem["loc"][-1])
            misplaced = "a top-level setting; move it above the first [section]" * (name in Settings.model_fields)
            message = misplaced or _unknown(name, list(WarehouseTable.model_fields))
        origin = variable if (variable := ENVIRONMENT_PREFIX + key.upper()) in overrides else file
        raise UsageError(": ".join(filter(None, [str(origin), key, message]))) from None


def _unknown(key: str, known: list[str]) -> str:
    nearest = difflib.get_close_matches(key, [name for name in known if name != key], n=1)
    return "unknown setting" + (f"; did you mean {nearest[0]}?" if nearest else "; see docs/settings.md")
