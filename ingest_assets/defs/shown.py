"""What a Dagster instance was last told of a home. Dagster's public API has no quick way to ask it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from uuid import uuid4

import dagster as dg
from pydantic import BaseModel, ValidationError

from ingest_assets.core.fingerprints import fingerprint
from ingest_assets.defs.reports import DATA_VERSION
from ingest_assets.defs.scope import Scope

STALE = "stale"
_INSTANCES = "ingest_assets_instance"  # a set of dynamic partitions, whose one key tells instances apart


class Shown(BaseModel):
    versions: dict[str, dict[str, str]] = {}  # by asset and partition: a data version, or STALE
    checks: dict[str, str] = {}  # by asset and check: a fingerprint of the result

    def of(self, key: dg.AssetKey) -> dict[str, str]:
        return self.versions.setdefault(key.to_user_string(), {})

    def has(self, result: dg.AssetCheckEvaluation) -> bool:
        """A check that was never reported counts as passed."""
        shown = self.checks.get(f"{result.asset_key.to_user_string()} {result.check_name}", fingerprint(True, None))
        return shown == fingerprint(result.passed, result.description)

    def note(self, event: object, context: dg.OpExecutionContext | None = None) -> None:
        """`context` is that of the step whose own results these are."""
        if isinstance(event, dg.AssetCheckEvaluation | dg.AssetCheckResult):
            key = event.asset_key or (context and context.asset_key)
            assert key
            self.checks[f"{key.to_user_string()} {event.check_name}"] = fingerprint(event.passed, event.description)
        elif isinstance(event, dg.MaterializeResult) and context and context.has_partitions:
            self.of(context.asset_key).update(dict.fromkeys(context.partition_keys, (event.tags or {})[DATA_VERSION]))
        elif isinstance(event, dg.AssetMaterialization | dg.AssetObservation) and event.partition:
            self.of(event.asset_key)[event.partition] = (event.tags or {}).get(DATA_VERSION, STALE)


def instance_name(instance: dg.DagsterInstance) -> str:
    if not (names := instance.get_dynamic_partitions(_INSTANCES)):
        instance.add_dynamic_partitions(_INSTANCES, names := [uuid4().hex])
    return names[0]


@contextmanager
def shown_in(instance: dg.DagsterInstance, scope: Scope) -> Iterator[Shown]:
    """For the holder of the home's lock. If the record is lost, the instance is told everything again."""
    file = scope.home.state / "shown" / f"{fingerprint(instance_name(instance), scope.prefix)}.json"
    try:
        shown = Shown.model_validate_json(file.read_bytes())
    except (FileNotFoundError, ValidationError):
        shown = Shown()
    yield shown
    with suppress(OSError):
        file.parent.mkdir(exist_ok=True)
        file.write_text(shown.model_dump_json(), encoding="utf-8")
