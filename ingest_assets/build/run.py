"""The one run function. The command, the sensor, the schedule, the jobs and the tests all come through it."""

from collections import defaultdict
from collections.abc import Callable

from ingest_assets.build.building import build, build_cache
from ingest_assets.build.files import land, retype
from ingest_assets.build.update import Update
from ingest_assets.catalog.findings import fatal_findings, unused_sections
from ingest_assets.core.phrases import spans
from ingest_assets.planning.output import Needs, dailies_of, outputs_of
from ingest_assets.planning.selection import Selection, needs_message

# What is asked of the ledger before anything else: to reload or retract a file, to forget, or to expire.
Change = Callable[[Update], object]


def run(update: Update, selection: Selection, change: Change | None = None) -> None:
    """Lands the inbox and builds what is selected. What fails is in the update's report, and spares the rest.

    A Dagster step selects its own part of a run. Within one update, nothing that was done is done again.
    """
    if change:
        change(update)
    with update.step():
        land(update) if selection.lands else retype(update)
    if not update.has_typed:
        return
    # The plan can't say which days are stale without these, which are made from the loaded files alone.
    for cache in (output for output in outputs_of(update.plan) if output.is_cache and output.shapes_the_plan):
        with update.step():
            build_cache(update, cache, force=False)
    for output in outputs_of(update.plan):
        if selection.includes(output) and not output.is_cache:
            with update.step():
                build(update, output, selection)
    if selection.outputs is None or not (selection.leaves_caches or update.plan.stale_days):
        build_caches(update)
    if selection.outputs is None:
        _finish(update, selection)


def build_caches(update: Update) -> None:
    """Those that no output has asked for, such as one that was damaged."""
    for cache in (output for output in outputs_of(update.plan) if output.is_cache):
        with update.step():
            build_cache(update, cache, force=False)


def _finish(update: Update, selection: Selection) -> None:
    """Names the days that need days which were not selected, and `fail_on`."""
    plan, report, update.is_whole_run = update.plan, update.report, True
    report.warnings += [*update.inbox.warnings, *unused_sections(plan)]
    # What failed has said so itself.
    for output in () if report.errors else dailies_of(plan):
        blocked = {day: needs for day in selection.wanted(plan, output) if (needs := output.stale_needs(plan, day))}
        needed: Needs = defaultdict(list)
        for parent, days in (item for needs in blocked.values() for item in needs.items()):
            needed[parent] += days
        report.errors += [f"{output.name}, {spans(blocked)}: {needs_message(needed)}"] if blocked else []
    report.errors += fatal_findings(plan)
