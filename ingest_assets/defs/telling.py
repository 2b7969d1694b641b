"""Giving notices to a Dagster instance, and keeping the record of what it shows."""

import time
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any

import dagster as dg

from ingest_assets.defs.cleansing import cleanse
from ingest_assets.defs.events import as_event, as_metadata, as_result, latest, version_of
from ingest_assets.defs.scope import Scope
from ingest_assets.defs.shown import ShownFile, instance_name
from ingest_assets.defs.tables import match_tables
from ingest_assets.reporting.graph import LANDED_FILES, STATUS
from ingest_assets.reporting.notices import Checked, Described, Ended, Event, Logged, Materialized, Notice, Tables
from ingest_assets.reporting.reports import SHOWN
from ingest_assets.reporting.shown import Shown


class Teller:
    def __init__(self, instance: dg.DagsterInstance, scope: Scope, run_id: str | None = None) -> None:
        self.instance, self.scope, self.run_id, self.file = instance, scope, run_id, ShownFile(instance, scope)

    def tell(self, context: dg.OpExecutionContext, asset: str | None, notices: Iterable[Notice]) -> Iterator[Any]:
        """Yields what the step of `asset` is to yield."""
        shown, failure = self.file.load(), ""
        for notice in notices:
            match notice:
                case Logged(level, text):
                    context.log.log(level, text)
                case Tables(names):
                    match_tables(self.instance, self.scope, names)
                case Described(partition, metadata):
                    dg.AssetExecutionContext.get().add_asset_metadata(as_metadata(metadata), partition_key=partition)
                case Ended():
                    failure = notice.failure
                case Materialized(result_version=str()) | Checked() if notice.asset == asset:
                    yield as_result(notice)
                    shown.note(notice, context.partition_keys if context.has_partitions else ())
                case _:
                    yield as_event(self.scope, notice)
                    shown.note(notice)
        self.file.save(shown)
        if failure:
            raise dg.Failure(failure)

    def look(self, tables: Sequence[str], cleanses: bool) -> Shown:
        """What the instance shows, once it has the home's tables and no erased cell."""
        match_tables(self.instance, self.scope, tables)
        if cleanses and cleanse(self.scope.home, self.run_id) == instance_name(self.instance):
            self.file.save(Shown())
        shown = self.file.load()
        shown.files = version_of(latest(self.instance, self.scope.key(LANDED_FILES)), SHOWN)
        shown.status = version_of(latest(self.instance, self.scope.key(STATUS)))
        return shown

    def report(self, events: Sequence[Event], shown: Shown) -> None:
        """The events belong to no run, since they are of assets and days that no run was asked for."""
        materialized = {event.asset for event in events if isinstance(event, Materialized)}
        for (asset, are_checks), alike in groupby(events, lambda event: (event.asset, isinstance(event, Checked))):
            if are_checks and asset not in materialized:
                self._let_its_second_pass(asset)
            for event in alike:
                self.instance.report_runless_asset_event(as_event(self.scope, event))
        self.file.save(shown)

    def _let_its_second_pass(self, asset: str) -> None:
        """The UI hides a check's result unless it is later than the asset's last run. SQLite keeps whole seconds."""
        if (event := self.instance.get_latest_materialization_event(self.scope.key(asset))) and event.run_id:
            time.sleep(min(max(int(event.timestamp) + 1 - time.time(), 0), 1))
