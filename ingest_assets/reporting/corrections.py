"""Bringing what Dagster shows in line with the home, since a step changes more than its own asset.

Like staleness, it is computed: the plan is compared with what Dagster was last told. So it also mends what a killed
run, or a command on another instance, left untold.
"""

from collections.abc import Iterator, Sequence
from datetime import date
from typing import Protocol

from ingest_assets.build.update import Update
from ingest_assets.catalog.health import Health, health_of
from ingest_assets.planning.output import DailyOutput, dailies_of
from ingest_assets.readme_tables.output import README_TABLES
from ingest_assets.reporting import checks, reports
from ingest_assets.reporting.graph import LANDED_FILES, STATUS, Graph
from ingest_assets.reporting.notices import Event, Materialized
from ingest_assets.reporting.own_instance import may_hold_erased_cells, note_previews
from ingest_assets.reporting.shown import STALE, Shown


class Instance(Protocol):
    """Dagster's side, in this process or in the recorder."""

    def look(self, tables: Sequence[str], cleanses: bool) -> Shown: ...

    def report(self, events: Sequence[Event], shown: Shown) -> None: ...


def correct(update: Update, graph: Graph, instance: Instance) -> None:
    # Before the look, which waits for the recorder.
    health = health_of(update.plan, update.inbox)
    shown = instance.look(sorted(update.plan.loaded.tables), may_hold_erased_cells(update))
    note_previews(update)
    instance.report(_corrections(update, graph, health, shown), shown)


def _corrections(update: Update, graph: Graph, health: Health, shown: Shown) -> list[Event]:
    """They are noted in `shown`."""
    plan = update.plan
    events: dict[str, list[Event]] = {
        # The counts of overlapping and held rows are known only once their days are built.
        LANDED_FILES: [] if shown.files == reports.files_fingerprint(update) else [reports.of_files(update)],
        README_TABLES.name: list(_of_tables(shown, update)),
        # An edit of the settings may have added an output that these definitions lack.
        **{out.name: list(_of_days(shown, update, out)) for out in dailies_of(plan) if out.name in graph.parents},
        STATUS: [] if shown.status == health.fingerprint else [reports.of_status(plan, health)],
    }
    for asset, of_asset in events.items():
        # The UI drops an asset's results with each materialization.
        is_dropped = any(isinstance(event, Materialized) for event in of_asset)
        results = checks.warnings(graph, plan, asset, health.pending)
        of_asset += [each for each in results if is_dropped or not shown.has(each)]
        if is_dropped and isinstance(output := graph.outputs.get(asset), DailyOutput) and _is_judged(update, output):
            of_asset += checks.blocking(graph, update, output)
        for event in of_asset:
            shown.note(event)
    return [event for of_asset in events.values() for event in of_asset]


def _is_judged(update: Update, output: DailyOutput) -> bool:
    """A stale day may have failed its check in an earlier run, so passing the others would hide that."""
    return not update.plan[output].stale or bool(update.report.outcome(output).violations)


def _of_days(shown: Shown, update: Update, output: DailyOutput) -> Iterator[Event]:
    partitions, changed = update.plan[output], []
    versions = {date.fromisoformat(day): version for day, version in shown.of(output.name).items()}
    for day in sorted({*versions, *partitions.all_current}):
        if day in partitions.expected and not partitions.current(day):
            if versions[day] != STALE:
                yield reports.of_stale(output.name, str(day))
        elif (
            versions.get(day) != partitions.expected.get(day, reports.NO_ROWS) and day >= update.home.settings.first_day
        ):
            changed.append(day)
    yield from reports.of_days(update, output, changed, update.report.outcome(output).built).values()


def _of_tables(shown: Shown, update: Update) -> Iterator[Event]:
    partitions, versions = update.plan[README_TABLES], shown.of(README_TABLES.name)
    for table in versions.keys() - partitions.expected.keys():
        del versions[table]
    for table, expected in sorted(partitions.expected.items()):
        if not partitions.current(table):
            if versions.get(table, STALE) != STALE:
                yield from (reports.of_stale(README_TABLES.name, table), reports.of_stale(reports.table_asset(table)))
        elif versions.get(table) != expected:
            yield from reports.of_table(update, table, table in update.report.outcome(README_TABLES).built)
