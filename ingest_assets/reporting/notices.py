"""The notices. `defs/telling.py` gives them to Dagster."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ingest_assets.core.columns import Column

Metadata = dict[str, Any]


@dataclass(frozen=True)
class Grid:
    rows: Sequence[Mapping[str, str]]


@dataclass(frozen=True)
class Schema:
    columns: Sequence[Column]


@dataclass(frozen=True)
class Markdown:
    text: str


@dataclass(frozen=True)
class Materialized:
    asset: str  # a README table's is `tables/NAME`
    version: str
    shown: Metadata
    partition: str | None = None
    description: str | None = None
    tags: Mapping[str, str] = field(default_factory=dict)
    # Only a step's own result has one, and it stands for all the run's partitions.
    result_version: str | None = None


@dataclass(frozen=True)
class Observed:
    asset: str
    description: str
    shown: Metadata
    partition: str | None = None


@dataclass(frozen=True)
class Checked:
    asset: str
    check: str
    passed: bool
    fails_the_run: bool
    description: str | None
    shown: Metadata


@dataclass(frozen=True)
class Described:
    """What one partition of the step's own result shows."""

    partition: str
    shown: Metadata


@dataclass(frozen=True)
class Tables:
    """The README tables that the home now has."""

    names: Sequence[str]


@dataclass(frozen=True)
class Logged:
    level: int
    text: str


@dataclass(frozen=True)
class Ended:
    """A step's last notice."""

    failure: str  # empty if it succeeded


Event = Materialized | Observed | Checked
Notice = Event | Described | Tables | Logged | Ended
