"""The command's runs on the home's Dagster instance. Their steps do no work, and tell what the command has done."""

import sqlite3
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

import dagster as dg

from ingest_assets.defs.definitions import assemble
from ingest_assets.defs.runs import catch_up_config
from ingest_assets.defs.scope import Scope
from ingest_assets.defs.telling import Teller
from ingest_assets.planning.selection import Selection
from ingest_assets.reporting.graph import LANDED_FILES
from ingest_assets.reporting.link import Link
from ingest_assets.storage.home import Home

# The steps print nothing, and capturing that would take four more processes.
_UNCAPTURED = {
    "compute_logs": {"module": "dagster.core.storage.noop_compute_log_manager", "class": "NoOpComputeLogManager"}
}


class Recording(Teller):
    def __init__(self, link: Link, home: Home, instance_folder: Path) -> None:
        self._history, self.cleanup = instance_folder / "history", ExitStack()
        instance = dg.DagsterInstance.local_temp(str(instance_folder), _UNCAPTURED)
        super().__init__(self.cleanup.enter_context(instance), Scope(home))
        self.definitions = assemble(self.scope, {self.scope.resource: dg.ResourceDefinition.hardcoded_resource(link)})

    def land(self) -> list[str]:
        return self._run("land_files", {"ops": {LANDED_FILES: {"config": {"build_tables": True}}}})

    def build_days(self, assets: Sequence[str], newest_day: str, selection: Selection) -> list[str]:
        config, keys = catch_up_config(self.scope, assets, selection), list(map(self.scope.key, assets))
        return self._run("full_load", config, partition_key=newest_day, asset_selection=keys)

    def _run(self, job: str, config: dict[str, Any], **options: Any) -> list[str]:
        """Returns Dagster's own failures. The command knows those of the work."""
        self._keep_files_open(run_id := str(uuid4()))
        result = self.definitions.resolve_job_def(job).execute_in_process(
            run_config={**config, "loggers": {"console": {"config": {"log_level": "CRITICAL"}}}},
            instance=self.instance,
            run_id=run_id,
            raise_on_error=False,
            **options,
        )
        failures = [event.step_failure_data for event in result.get_step_failure_events()]
        if result.success or (failures and all(failure.user_failure_data for failure in failures)):
            return []
        return [f"Dagster could not record run {result.run_id} of {job}; the UI has its log"]

    def _keep_files_open(self, run_id: str) -> None:
        """Dagster connects anew for each event, and SQLite flushes a file whenever its last connection closes."""
        self.instance.all_logs(run_id)  # which makes the run's file
        for file in self._history.rglob("*.db"):
            # The others are those of earlier runs.
            if file.stem == run_id or file.stem.isalpha():
                with suppress(sqlite3.Error):
                    self.cleanup.enter_context(closing(sqlite3.connect(file))).execute("pragma schema_version").close()
