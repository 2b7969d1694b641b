"""Launching the jobs in this process, on the home's Dagster instance, so that the UI shows them."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import dagster as dg

from ingest_assets.defs.assembly import build_definitions
from ingest_assets.defs.event_log import kept_open
from ingest_assets.defs.file_assets import TABLE_PARTITIONS
from ingest_assets.defs.runs import instance_folder, range_tags
from ingest_assets.planning.catching_up import Steps
from ingest_assets.planning.runs import RangeRun
from ingest_assets.warehouse.home import Home


class DagsterLauncher:
    def __init__(self, home: Home) -> None:
        self.home = home

    @cached_property
    def definitions(self) -> dg.Definitions:
        return build_definitions(self.home.root, finish_each_run=False)

    @cached_property
    def instance(self) -> dg.DagsterInstance:
        return dg.DagsterInstance.from_config(str(instance_folder(self.home)))

    def land(self) -> Steps:
        return self._launch("land_files")

    def change_file(self, verb: str, path: str) -> Steps:
        return self._launch(f"{verb}_file", {f"{verb}_path": {"path": path}})

    def build_table(self, table: str, force: bool) -> Steps:
        self.instance.add_dynamic_partitions(TABLE_PARTITIONS, [table])
        return self._launch("load_tables", {"readme_tables": {"force": force}}, partition_key=table)

    def build_days(self, run: RangeRun, force: bool) -> Steps:
        config = {asset: {"force": force} for asset in run.assets}
        return self._launch("full_load", config, run.assets, tags=range_tags(run))

    def _launch(
        self, job: str, config: Mapping[str, object] | None = None, assets: Sequence[str] = (), **options: Any
    ) -> Steps:
        with kept_open(self.instance):
            result = self.definitions.resolve_job_def(job).execute_in_process(
                run_config={
                    "ops": {step: {"config": values} for step, values in (config or {}).items()},
                    "loggers": {"console": {"config": {"log_level": "CRITICAL"}}},
                },
                instance=self.instance,
                asset_selection=[dg.AssetKey(asset) for asset in assets] or None,
                raise_on_error=False,
                **options,
            )
        steps: Steps = {str(event.step_key): None for event in result.get_step_success_events()}
        for event in result.get_step_failure_events():
            failure = event.step_failure_data
            error = failure.error.cause or failure.error if failure.error else None
            if error and error.cls_name in ("DagsterExecutionInterruptedError", "KeyboardInterrupt"):
                raise KeyboardInterrupt
            described = failure.user_failure_data and failure.user_failure_data.description
            steps[str(event.step_key)] = described or f"{event.step_key}: {error.to_string() if error else 'failed'}"
        return steps or {assets[0] if assets else job: f"{job}: run {result.run_id} failed before its first step"}
