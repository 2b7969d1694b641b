"""Where the record of what an instance was told is kept. Only the holder of the home's lock may save it."""

from contextlib import suppress
from uuid import uuid4

import dagster as dg
from pydantic import ValidationError

from ingest_assets.core.fingerprints import fingerprint
from ingest_assets.defs.scope import Scope
from ingest_assets.reporting.shown import Shown

_INSTANCES = "ingest_assets_instance"  # a set of dynamic partitions, whose one key tells instances apart


def instance_name(instance: dg.DagsterInstance) -> str:
    if not (names := instance.get_dynamic_partitions(_INSTANCES)):
        instance.add_dynamic_partitions(_INSTANCES, names := [uuid4().hex])
    return names[0]


class ShownFile:
    def __init__(self, instance: dg.DagsterInstance, scope: Scope) -> None:
        self.file = scope.home.state / "shown" / f"{fingerprint(instance_name(instance), scope.prefix)}.json"

    def load(self) -> Shown:
        """If the record is lost, the instance is told everything again."""
        try:
            return Shown.model_validate_json(self.file.read_bytes())
        except (FileNotFoundError, ValidationError):
            return Shown()

    def save(self, shown: Shown) -> None:
        with suppress(OSError):
            self.file.parent.mkdir(exist_ok=True)
            self.file.write_text(shown.model_dump_json(exclude={"files", "status"}), encoding="utf-8")
