"""A notice as Dagster's event, and the latest that an instance has."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import dagster as dg

from ingest_assets.core.columns import Column
from ingest_assets.defs.scope import Scope
from ingest_assets.reporting.metadata import plain
from ingest_assets.reporting.notices import Checked, Event, Grid, Markdown, Materialized, Metadata, Observed, Schema

_DATA_VERSION = "dagster/data_version"


def as_event(scope: Scope, event: Event) -> dg.AssetMaterialization | dg.AssetObservation | dg.AssetCheckEvaluation:
    key, shown = scope.key(event.asset), as_metadata(event.shown)
    if isinstance(event, Materialized):
        return dg.AssetMaterialization(key, event.description, shown, event.partition, _tags(event))
    if isinstance(event, Observed):
        return dg.AssetObservation(key, event.description, shown, event.partition)
    return dg.AssetCheckEvaluation(key, event.check, **_verdict(event))


def as_result(event: Materialized | Checked) -> dg.MaterializeResult[None] | dg.AssetCheckResult:
    """For the step's own asset. Of the two versions, the tag's is what is stored."""
    if isinstance(event, Checked):
        return dg.AssetCheckResult(check_name=event.check, **_verdict(event))
    version = dg.DataVersion(str(event.result_version))
    return dg.MaterializeResult(metadata=as_metadata(event.shown), data_version=version, tags=_tags(event))


def as_metadata(shown: Metadata) -> dict[str, Any]:
    return {name: _value(value) for name, value in shown.items()}


def schema(columns: Sequence[Column]) -> dg.TableSchema:
    return dg.TableSchema([dg.TableColumn(c.name, c.type, plain(c.description) or None) for c in columns])


def latest(instance: dg.DagsterInstance, key: dg.AssetKey) -> dg.AssetMaterialization | None:
    event = instance.get_latest_materialization_event(key)
    return event.asset_materialization if event else None


def version_of(event: dg.AssetMaterialization | None, tag: str = _DATA_VERSION) -> str | None:
    return (event.tags or {}).get(tag) if event else None


def _tags(event: Materialized) -> dict[str, str]:
    return {**event.tags, _DATA_VERSION: event.version}


def _verdict(event: Checked) -> dict[str, Any]:
    return {
        "passed": event.passed,
        "severity": dg.AssetCheckSeverity.ERROR if event.fails_the_run else dg.AssetCheckSeverity.WARN,
        "description": event.description,
        "metadata": as_metadata(event.shown),
    }


def _value(value: object) -> object:
    match value:
        case Grid(rows):
            header = dg.TableSchema([dg.TableColumn(name) for name in rows[0]])
            return dg.MetadataValue.table([dg.TableRecord({**row}) for row in rows], header)
        case Schema(columns):
            return schema(columns)
        case Markdown(text):
            return dg.MetadataValue.md(text)
        case datetime():
            return dg.MetadataValue.timestamp(value)
        case Path():
            return dg.MetadataValue.path(value)
    return value
