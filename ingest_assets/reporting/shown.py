"""What a Dagster instance was last told of a home. Dagster's public API has no quick way to ask it."""

from collections.abc import Iterable

from pydantic import BaseModel

from ingest_assets.core.fingerprints import fingerprint
from ingest_assets.reporting.notices import Checked, Event, Materialized

STALE = "stale"


class Shown(BaseModel):
    versions: dict[str, dict[str, str]] = {}  # by asset and partition: a data version, or STALE
    checks: dict[str, str] = {}  # by asset and check: a fingerprint of the result
    # The fingerprints in the latest events of landed_files and the status. These two are asked of the instance.
    files: str | None = None
    status: str | None = None

    def of(self, asset: str) -> dict[str, str]:
        return self.versions.setdefault(asset, {})

    def has(self, result: Checked) -> bool:
        """A check that was never reported counts as passed."""
        shown = self.checks.get(f"{result.asset} {result.check}", fingerprint(True, None))
        return shown == fingerprint(result.passed, result.description)

    def note(self, event: Event, run_partitions: Iterable[str] = ()) -> None:
        if isinstance(event, Checked):
            self.checks[f"{event.asset} {event.check}"] = fingerprint(event.passed, event.description)
        elif isinstance(event, Materialized) and event.result_version:
            self.of(event.asset).update(dict.fromkeys(run_partitions, event.version))
        elif event.partition:
            self.of(event.asset)[event.partition] = event.version if isinstance(event, Materialized) else STALE
