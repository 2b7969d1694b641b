"""The keys of ingest.toml, their defaults, and what makes a value bad."""

import difflib
import json
import os
import re
import tomllib
from collections.abc import Collection, Iterable, Mapping
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    ByteSize,
    Field,
    SecretStr,
    ValidationError,
    field_validator,
    model_validator,
)

from ingest_assets.core.actions import ACTION_NAMES, ACTION_TYPES
from ingest_assets.core.column_types import duckdb_type
from ingest_assets.core.columns import Column
from ingest_assets.core.datasets import Dataset, PlainName, WarehouseTable, Zone, check_section
from ingest_assets.core.declaration_rules import BUILT_IN_COLUMNS, check_declarations
from ingest_assets.core.declarations import Attribute, Feature, Label, Name
from ingest_assets.core.kinds import ATTRIBUTE_KINDS, BUILT_IN_DATASETS, EVENT_COLUMNS
from ingest_assets.core.locations import Folder, Location
from ingest_assets.core.names import ENRICHED, FEATURES_NAME, LABELS_NAME
from ingest_assets.core.zones import today_in
from ingest_assets.errors import UsageError

ENVIRONMENT_PREFIX = "INGEST_ASSETS_"
OutputMode = Literal["append", "overwrite"]
IdKind = Literal["integer", "text"]
# The fields that a history can hold without `keep`, and their types in clean_events.
FIELDS = {
    "action_time": "TIMESTAMP",
    "category_id": "BIGINT",
    "category_code": "VARCHAR",
    "brand": "VARCHAR",
    "price": "DOUBLE",
}
# The names that a kept column can't have, since its views or batches use them.
_TAKEN_BY_DUCKDB = ("filename", "file_index", "file_row_number")
_TAKEN_BY_EVENTS = (*EVENT_COLUMNS, "dataset", "dt", "action_time", *_TAKEN_BY_DUCKDB)


class Settings(BaseModel, frozen=True):
    csv_data_location: Location = Path("inbox")
    input_base_path: Location = Path("inbox")
    output_base_path: Folder = Path("warehouse")
    datasets: dict[str, Dataset] = {}
    tables: dict[PlainName, WarehouseTable] = {}
    outputs: dict[str, PlainName] = {}
    customer_ids: IdKind = "integer"
    item_ids: IdKind = "integer"
    action_types: dict[str, Annotated[int, Field(ge=4, le=127, strict=True)]] = {}
    session_gap_minutes: int | None = Field(None, ge=0, le=1440)
    history_fields: list[str] = []
    histories: Literal["stored", "on_read"] = "stored"
    labels: dict[Name, Label] = {}
    features: dict[Name, Feature] = {}
    live_hours: float = Field(72, gt=0, le=10_000)
    cutoff: Literal["day", "ranking"] = "day"
    cutoff_delay_seconds: int = Field(0, ge=0, le=86_400)
    past_actions_count: int = Field(1000, ge=1, le=1_000_000)
    actions_lookback_days: int = Field(365, ge=1, le=36_500)
    actions_start_date: date | None = None
    retention_days: int | None = Field(None, ge=1, le=36_500)
    impressions_lookback_days: int | None = Field(None, ge=1)
    impressions_date: date | None = None
    zero_actions_padding: bool = True
    actions_normalize_output_mode: OutputMode = "append"
    actions_incremental_output_mode: OutputMode = "append"
    impressions_output_mode: OutputMode = "append"
    catalog_schema: PlainName = "main"
    skip_tables: bool = False
    commit_retention_hours: float = Field(24, ge=0, le=1e6)
    first_day: date = Field(date(2015, 1, 1), ge=date(1900, 1, 1))
    day_time_zone: Zone = "UTC"
    late_rows: Literal["restate", "hold"] = "restate"
    impressions_from: Literal["auto", "sessions", "files"] = "auto"
    extra_columns: Literal["drop", "expand"] = "drop"
    fail_on: list[str] = []
    previews: bool = False
    publish_url: Location | None = None
    publish: list[str] = ["enriched_impressions"]
    audit_url: SecretStr | None = None
    datahub_url: SecretStr | None = None
    settle_seconds: float = Field(10, ge=0, le=86_400)
    engine: Literal["duckdb", "spark"] = "duckdb"
    spark_master: str | None = None
    memory_limit: ByteSize = ByteSize(4_000_000_000)
    threads: int = Field(default_factory=lambda: os.cpu_count() or 1, ge=1)

    @field_validator(
        "past_actions_count", "actions_lookback_days", "impressions_lookback_days", "threads", mode="before"
    )
    @classmethod
    def _be_a_number(cls, value: object) -> object:
        if isinstance(value, bool):
            raise ValueError("must be a whole number")
        return value

    @field_validator("action_types")
    @classmethod
    def _be_new_actions(cls, codes: dict[str, int]) -> dict[str, int]:
        cleaned = {word.strip().lower(): code for word, code in codes.items()}
        if built_in := cleaned.keys() & ACTION_TYPES.keys():
            raise ValueError(f"{min(built_in)!r} is an action already")
        return cleaned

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
        if self.retention_days and self.retention_days <= self.actions_lookback_days and not self.actions_start_date:
            raise ValueError(f"retention_days: must exceed actions_lookback_days ({self.actions_lookback_days})")
        if self.first_day > today_in(self.day_time_zone):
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
                check_section(section, name, dataset, self.actions)
        check_declarations(self)
        if unknown := set(self.history_fields) - set(fields := self.field_types):
            raise ValueError(f"history_fields: {min(unknown)!r} is no field; use {', '.join(fields)}, or `keep` it")
        if len(set(self.history_fields)) < len(self.history_fields):
            raise ValueError("history_fields: names a field twice")
        return self

    @property
    def actions(self) -> dict[str, int]:
        """The code of each event type that is an action."""
        return ACTION_TYPES | self.action_types

    @property
    def action_names(self) -> dict[int, str]:
        return {code: word for word, code in reversed(self.action_types.items())} | ACTION_NAMES

    @property
    def needs_shown_at(self) -> bool:
        return self.cutoff == "ranking" or bool(self.labels)

    def codes_of(self, actions: Iterable[str]) -> set[int]:
        return {self.actions[name.lower()] for name in actions}

    def event_types_of(self, codes: Collection[int]) -> list[str]:
        return [word for word, code in self.actions.items() if code in codes]

    @property
    def attributes(self) -> list[Attribute]:
        return [
            Attribute(ATTRIBUTE_KINDS[section.kind], name, kept, str(duckdb_type(word)))
            for name, section in self.sections.items()
            if section.kind in ATTRIBUTE_KINDS
            for kept, word in section.keep.items()
        ]

    @property
    def label_columns(self) -> list[Column]:
        return [label.column(name) for name, label in self.labels.items()]

    @property
    def feature_columns(self) -> list[Column]:
        """The attributes, and then the features."""
        of_features = (column for name, feature in self.features.items() for column in feature.columns(name))
        return [*(attribute.column for attribute in self.attributes), *of_features]

    @property
    def sections(self) -> dict[str, Dataset]:
        return {**self.datasets, **self.tables}

    def section_key(self, name: str) -> str:
        return f"{'tables' if name in self.tables else 'datasets'}.{name}"

    def section_of(self, name: str) -> Dataset:
        """A dataset's or a README table's. That of `survey` also serves the table `survey__ponds`."""
        return self.sections.get(name) or self.datasets.get(name.partition("__")[0]) or Dataset()

    def without_addresses(self) -> dict[str, Any]:
        """As JSON, to be stored. Any address may hold a password or a token."""
        addresses = dict.fromkeys(("audit_url", "datahub_url", "spark_master"), True)
        return self.model_dump(mode="json", exclude={**addresses, "tables": {"__all__": {"url"}}})

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> Self:
        """For a reader, which needs no address or engine."""
        tables = {name: table | {"url": ""} for name, table in stored.get("tables", {}).items()}
        return cls.model_validate({**stored, "tables": tables, "engine": "duckdb"})

    def kept_columns(self, of_rankings: bool) -> list[Column]:
        """The `keep` columns of all the impressions datasets, or of all those of actions."""
        columns: dict[str, Column] = {}
        taken = BUILT_IN_COLUMNS if of_rankings else _TAKEN_BY_EVENTS
        for name, section in sorted(self.sections.items()):
            kind = section.kind or BUILT_IN_DATASETS.get(name)
            if (kind == "impressions") == of_rankings and kind not in ATTRIBUTE_KINDS:
                for kept, word in section.keep.items():
                    column = Column(kept, str(duckdb_type(word)), "Kept by `keep`.")
                    key = f"{self.section_key(name)}.keep"
                    if kept.lower() in taken or (of_rankings and kept.lower().startswith("history_")):
                        raise ValueError(
                            f"{key}.{kept}: a built-in column has that name; give it another in `computed`"
                        )
                    if columns.setdefault(kept.lower(), column) != column:
                        raise ValueError(f"{key}.{kept}: is kept elsewhere with another type or spelling")
        return list(columns.values())

    @property
    def field_types(self) -> dict[str, str]:
        """All that a history can hold about an action."""
        kept = {column.name: column.type for column in self.kept_columns(of_rankings=False)}
        return FIELDS | kept | {each.name: each.type for each in self.attributes if each.role == "item"}

    def typing_inputs(self, of_rankings: bool) -> list[object]:
        """The top-level settings on which typed rows depend, beside day_time_zone."""
        return [self.customer_ids, self.item_ids, self.kept_columns(of_rankings)]

    def output_name(self, view: str) -> str:
        return self.outputs.get(view, view)

    @property
    def published(self) -> list[str]:
        """The labels and the features go with the rankings that they belong to."""
        beside = [LABELS_NAME] * bool(self.labels) + [FEATURES_NAME] * bool(self.feature_columns)
        return [*self.publish, *(beside if ENRICHED in self.publish else ())]


def load_settings(file: Path) -> Settings:
    try:
        values = tomllib.loads(file.read_text(encoding="utf-8-sig")) if file.exists() else {}
    except (OSError, ValueError) as error:
        raise UsageError(f"{file}: can't be read as TOML: {error}") from None
    overrides = {name for name in os.environ if name.startswith(ENVIRONMENT_PREFIX)}
    known = [*Settings.model_fields, "home", "serve_token"]
    for name in sorted(overrides):
        if (key := name.removeprefix(ENVIRONMENT_PREFIX).lower()) not in known:
            raise UsageError(f"{name}: {_unknown(key, known)}")
    if unknown := set(values) - set(Settings.model_fields):
        raise UsageError(f"{file}: {min(unknown)}: {_unknown(min(unknown), list(Settings.model_fields))}")
    try:
        return Settings(**_merged(values, _from_environment(overrides)))
    except ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(step for step in problem["loc"] if isinstance(step, str) and step != "[key]")
        message = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "extra_forbidden":
            name = str(problem["loc"][-1])
            misplaced = "a top-level setting; move it above the first [section]" * (name in Settings.model_fields)
            keys: type[BaseModel] = WarehouseTable
            keys = Label if key.startswith("labels.") else Feature if key.startswith("features.") else keys
            message = misplaced or _unknown(name, list(keys.model_fields))
        if key.partition(".")[0] in ("labels", "features") and key.partition(".")[2] in Settings.model_fields:
            message += "; if it is the top-level setting, move it above the first [section]"
        origin = variable if (variable := ENVIRONMENT_PREFIX + key.upper()) in overrides else file
        raise UsageError(": ".join(filter(None, [str(origin), key, message]))) from None


def _from_environment(variables: Iterable[str]) -> dict[str, Any]:
    """Lists and tables are written as JSON."""
    values = {}
    for variable in variables:
        key, text = variable.removeprefix(ENVIRONMENT_PREFIX).lower(), os.environ[variable]
        if text and key in Settings.model_fields:
            try:
                values[key] = json.loads(text) if isinstance(Settings.model_fields[key].default, list | dict) else text
            except ValueError:
                raise UsageError(f"{variable}: can't be read; write it as JSON") from None
    return values


def _merged(values: Any, overrides: Any) -> Any:
    if not (isinstance(values, dict) and isinstance(overrides, dict)):
        return overrides
    return values | {key: _merged(values.get(key), value) for key, value in overrides.items()}


def _unknown(key: str, known: list[str]) -> str:
    nearest = difflib.get_close_matches(key, [name for name in known if name != key], n=1)
    return "unknown setting" + (f"; did you mean {nearest[0]}?" if nearest else "; see docs/settings.md")
