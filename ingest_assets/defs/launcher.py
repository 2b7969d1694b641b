"""Running the jobs in this process for the command, on the home's Dagster instance, so that the UI shows them."""

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from datetime import date
from typing import Any

import dagster as dg
from pydantic import PrivateAttr

from ingest_assets.build.update import Update
from ingest_assets.catalog.findings import fatal_findings
from ingest_assets.defs.corrections import correct
from ingest_assets.defs.definitions import assemble
from ingest_assets.defs.resources import HomeResource
from ingest_assets.defs.runs import catch_up_config, instance_folder
from ingest_assets.defs.scope import LANDED_FILES, Scope
from ingest_assets.planning.output import DailyOutput
from ingest_assets.planning.selection import Selection

_INTERRUPTS = ("DagsterExecutionInterruptedError", "KeyboardInterrupt")
# DuckDB swallows what a signal raises, and has no class for what it raises instead.
_DUCKDB_INTERRUPT = "RuntimeError: Query interrupted"
# Dagster would pass the terminal's output through four more processes, which may lose its last lines.
_UNCAPTURED = {
    "compute_logs": {"module": "dagster.core.storage.noop_compute_log_manager", "class": "NoOpComputeLogManager"}
}


class _HeldHome(HomeResource):
    """The steps join the command's update, so they share one scan and one plan, and end with one commit."""

    _update: Update = PrivateAttr()

    @property
    def is_shared(self) -> bool:
        return True

    def update(self, settled_only: bool) -> AbstractContextManager[Update]:
        return nullcontext(self._update)


class Launcher:
    def __init__(self, update: Update) -> None:
        self.update, self.scope = update, Scope(update.home)
        self.instance = dg.DagsterInstance.local_temp(str(instance_folder(update.home)), _UNCAPTURED)
        resource = _HeldHome(root=str(update.home.root))
        resource._update = update
        self.definitions = assemble(self.scope, dg.ResourceDefinition.hardcoded_resource(resource))

    def close(self) -> None:
        self.instance.dispose()

    def land(self) -> None:
        self._run("land_files", {"ops": {LANDED_FILES: {"config": {"build_tables": True}}}})

    def build_days(self, days: Mapping[DailyOutput, list[date]], selection: Selection) -> None:
        self._run(
            "full_load",
            catch_up_config(self.scope, days, selection),
            partition_key=str(max(map(max, days.values()))),
            asset_selection=[dg.AssetKey(output.name) for output in days],
        )

    def finish(self) -> None:
        """Once for the command, where a run from the UI does it in its last step."""
        correct(self.instance, self.scope, self.update)

    def _run(self, job: str, config: dict[str, Any], **options: Any) -> None:
        errors = self.update.report.errors
        errors_before = len(errors)
        result = self.definitions.resolve_job_def(job).execute_in_process(
            run_config={**config, "loggers": {"console": {"config": {"log_level": "CRITICAL"}}}},
            instance=self.instance,
            raise_on_error=False,
            **options,
        )
        for event in result.get_step_failure_events():
            failure = event.step_failure_data
            error = failure.error.cause or failure.error if failure.error else None
            if error and (error.cls_name in _INTERRUPTS or error.message.startswith(_DUCKDB_INTERRUPT)):
                raise KeyboardInterrupt
            # The core reports the failures that it foresees.
            if not failure.user_failure_data:
                errors += f"{event.step_key}: {error.to_string() if error else 'failed'}".splitlines()
        if not result.success and len(errors) == errors_before and not fatal_findings(self.update.plan):
            errors.append(f"{job}: run {result.run_id} failed; the UI has its log")
