"""What the server does for each request, apart from HTTP. Its methods work from any thread."""

import logging
import os
import signal
import sqlite3
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from ingest_assets.core.clock import EARLIEST, microseconds
from ingest_assets.core.ids import stored_id
from ingest_assets.errors import StaleDayError, UsageError
from ingest_assets.inputs.rankings import day_starts
from ingest_assets.serving.arguments import as_id
from ingest_assets.serving.day_tables import DayTables
from ingest_assets.serving.following import Served
from ingest_assets.serving.histories import Histories
from ingest_assets.serving.live_totals import LiveTotals
from ingest_assets.storage.commits import time_of
from ingest_assets.storage.live import LiveAction, LiveActions
from ingest_assets.training.vocabulary import Vocabulary

log = logging.getLogger(__name__)
MOST_ITEMS = 10_000
SECONDS_BETWEEN_SWEEPS = 0.5
# By then every worker has moved on to a commit, so the live actions that it has passed can go.
SECONDS_TO_FOLLOW = 60
Answer = dict[str, Any]


class Service:
    def __init__(self, root: Path, live_folder: Path, vocabulary: Vocabulary | None) -> None:
        self.histories, self._live_folder = Histories(root, vocabulary), live_folder
        self._connections, self._totals, self._tables = threading.local(), LiveTotals(), DayTables()

    @property
    def _live(self) -> LiveActions:
        if not hasattr(self._connections, "live"):
            self._connections.live = LiveActions(self._live_folder)
        live: LiveActions = self._connections.live
        return live

    def ranking(self, body: Mapping[str, object]) -> Answer:
        _require_keys(body, "items", ("customer_id", "items", "at"))
        histories, served = self.histories, self.histories.follower.served()
        kind, inputs, since = served.settings.customer_ids, served.inputs, _live_since(served)
        customer = as_id("customer_id", body.get("customer_id"), kind)
        at = datetime.now(UTC) if body.get("at") is None else body["at"]
        rankings = histories.rankings_of(served, np.array([stored_id(customer, kind)]), at)
        own = self._live.of_customer(customer, since)
        midnight = int(day_starts(served.settings, rankings.cutoffs)[0]) if inputs.totals else since
        totals, mark = self._totals.before(served, self._live, since, midnight) if since < midnight else ([], None)
        if own or totals:
            inputs = inputs.including(inputs.unloaded(served.reader.columns(own)), totals)
        if inputs.totals:
            inputs = self._tables.added_to(inputs, rankings, (served.commit.id, rankings.since.item(), midnight, mark))
        arrays = histories.answer(served, inputs, rankings, body["items"])
        return {name: values.tolist() for name, values in arrays.items()} | _provenance(served)

    def read_actions(self, body: Mapping[str, object]) -> list[LiveAction]:
        _require_keys(body, "actions", ("actions",))
        return self.histories.follower.served().reader.read("actions", body["actions"], datetime.now(UTC))

    def add(self, actions: list[LiveAction]) -> Answer:
        self._live.add(actions, self.histories.erasures.now)
        return {"accepted": len(actions)} | _provenance(self.histories.follower.served())

    def health(self) -> Answer:
        served = self.histories.follower.served()
        until, now = served.commit.loaded_until, datetime.now(UTC)
        age = until and round((now - until.replace(tzinfo=UTC)).total_seconds(), 3)
        return {"status": "ok", **_provenance(served), "data_age_seconds": age}

    def keep_tidy(self, parent: int | None) -> None:
        """Sweeps the live actions for good. A worker ends with its `parent`."""
        passed, said = "", ""
        while parent in (None, os.getppid()):
            try:
                with suppress(StaleDayError):
                    passed = self.tidy(passed)
            except (sqlite3.Error, OSError) as error:
                if str(error) != said:
                    log.warning("The live actions can't be swept: %s", said := str(error))
            time.sleep(SECONDS_BETWEEN_SWEEPS)
        os.kill(os.getpid(), signal.SIGTERM)

    def tidy(self, passed: str = "") -> str:
        """`passed` is the last commit whose loaded actions were deleted, and the new one is returned."""
        served = self.histories.follower.served()
        commit, since = served.commit, _live_since(served)
        is_settled = (
            commit.id != passed and (datetime.now(UTC) - time_of(commit.id)).total_seconds() > SECONDS_TO_FOLLOW
        )
        self._live.sweep(self.histories.erasures.now(), served.settings.live_hours, since if is_settled else None)
        return commit.id if is_settled else passed


def _live_since(served: Served) -> int:
    return microseconds(served.commit.loaded_until or EARLIEST)


def _provenance(served: Served) -> Answer:
    until = served.commit.loaded_until
    return {"commit": served.commit.id, "loaded_until": until and f"{until.isoformat()}Z"}


def _require_keys(body: Mapping[str, object], of_list: str, known: tuple[str, ...]) -> None:
    if unknown := body.keys() - set(known):
        raise UsageError(f"{min(unknown)[:100]}: is no field of this request; use {', '.join(known)}")
    if not isinstance(entries := body.get(of_list), list):
        raise UsageError(f"{of_list}: must be a list")
    if len(entries) > MOST_ITEMS:
        raise UsageError(f"{of_list}: has {len(entries):,}, past the limit of {MOST_ITEMS:,}; send several requests")
