"""`training_set_status`: the home at a glance."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from ingest_assets.build.update import Update
from ingest_assets.defs import checks, reports
from ingest_assets.defs.scope import STATUS, Scope
from ingest_assets.defs.steps import Step, run_step
from ingest_assets.planning.selection import Selection


def status_asset(scope: Scope) -> dg.AssetsDefinition:
    @dg.asset(
        key=scope.key(STATUS),
        description="Whether the training set is current, its rows a day, and the files that need attention. "
        "Every run keeps it up to date.",
        group_name=scope.name("training"),
        deps=scope.deps(STATUS),
        check_specs=checks.specs(scope, STATUS),
        required_resource_keys={scope.resource},
    )
    def asset(context: dg.AssetExecutionContext) -> Iterator[dg.MaterializeResult[None]]:
        def events(update: Update) -> Iterator[Any]:
            yield reports.as_result(reports.of_status(scope, update))
            yield from checks.as_results(checks.warnings(scope, update.plan, STATUS))

        yield from run_step(
            context.op_execution_context, scope, Step(STATUS, Selection(lands=False, outputs=()), events)
        )

    return asset
