"""Doing a run from the command, with its landing and its days as Dagster runs that the UI shows."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import date
from functools import cache, partial

from ingest_assets.build.files import has_landing
from ingest_assets.build.run import Change, build_caches, run
from ingest_assets.build.update import Update, updating
from ingest_assets.cli.recorder import Recorder
from ingest_assets.errors import problem_of
from ingest_assets.planning.output import DailyOutput
from ingest_assets.planning.selection import Selection, next_days
from ingest_assets.readme_tables.output import README_TABLES
from ingest_assets.reporting.corrections import correct
from ingest_assets.reporting.graph import LANDED_FILES, Graph
from ingest_assets.reporting.notices import Event
from ingest_assets.reporting.own_instance import instance_folder, may_hold_erased_cells, note_previews
from ingest_assets.reporting.shown import Shown
from ingest_assets.reporting.steps import Step, assets_with_steps, ending, forwarding_log, notices_of, work
from ingest_assets.storage.home import Home


def bring_up_to_date(
    home: Home, selection: Selection, change: Change | None = None, recorder: Recorder | None = None
) -> Update:
    """The steps share one update, so one scan, one plan and one commit. Dagster is told only if there is work."""

    @cache
    def recorded() -> _RecordedRuns:
        return _RecordedRuns(update, cleanup.enter_context(recorder or Recorder()))

    with home.writing(), ExitStack() as cleanup:
        with _interruptible(), updating(home) as update:
            if change:
                change(update)
            if has_landing(update):
                recorded().land()
            else:
                update.has_typed = True
            if update.has_typed:
                if days := next_days(update.plan, selection):
                    recorded().build_days(days, selection)
                run(update, replace(selection, lands=False))
        if home.untold_mark.exists() or change or update.report.built or may_hold_erased_cells(update):
            with update.step():
                correct(update, recorded().graph, recorded())
    return update


class _RecordedRuns:
    def __init__(self, update: Update, recorder: Recorder) -> None:
        self.update, self.recorder, self.graph = update, recorder, Graph(update.home.settings)
        recorder.open(update.home, instance_folder(update.home))
        update.home.untold_mark.touch()
        note_previews(update)

    def land(self) -> None:
        self.recorder.call("land")
        self._step(Step(LANDED_FILES, Selection(outputs=[README_TABLES.name])), [LANDED_FILES])

    def build_days(self, days: Mapping[DailyOutput, list[date]], selection: Selection) -> None:
        newest_day = max(map(max, days.values()))
        assets = assets_with_steps(self.update.plan, days, newest_day)
        self.recorder.call("build_days", assets, str(newest_day), selection)
        selection = replace(selection, lands=False, leaves_caches=True)
        for asset in assets:
            self._step(Step(asset, replace(selection, outputs=[asset]), [str(newest_day)]), assets)

    def look(self, tables: Sequence[str], cleanses: bool) -> Shown:
        self.recorder.call("look", tables, cleanses)
        *of_runs, shown = self.recorder.answers()
        self.update.report.errors += [failure for failures in of_runs for failure in failures]
        assert isinstance(shown, Shown)
        return shown

    def report(self, events: Sequence[Event], shown: Shown) -> None:
        self.recorder.call("report", events, shown)
        self.recorder.answers()
        self.update.home.untold_mark.unlink(missing_ok=True)

    def _step(self, step: Step, in_run: Sequence[str]) -> None:
        send, end = partial(self.recorder.send, str(step.asset)), partial(ending, self.update, self.graph, step, in_run)
        errors = self.update.report.errors
        try:
            with _interruptible(), forwarding_log(send):
                problems, before = work(self.update, step), len(errors)
                for notice in notices_of(self.update, self.graph, step):
                    send(notice)
                # The caches have no notices, so the recorder catches up while they are built last.
                if step.selection.leaves_caches and step.asset == in_run[-1]:
                    build_caches(self.update)
        except Exception as error:
            send(end([problem_of(error)]))
            raise
        send(end([*problems, *errors[before:]]))


@contextmanager
def _interruptible() -> Iterator[None]:
    """DuckDB swallows what a signal raises, and has no class for what it raises instead."""
    try:
        yield
    except RuntimeError as error:
        if str(error).startswith("Query interrupted"):
            raise KeyboardInterrupt from None
        raise
