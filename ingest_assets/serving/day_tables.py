"""The features without a customer hold all day. So a busy server works them out for every key, in the background."""

import threading
from dataclasses import dataclass

from ingest_assets.inputs.rankings import Rankings
from ingest_assets.inputs.reader import Inputs, Tables

# So many requests in a row must want the same tables, which then take at most twice so many values of 8 bytes.
REQUESTS_BEFORE_TABLES, MOST_VALUES = 200, 12_000_000


@dataclass
class _Wanted:
    source: object
    requests: int = 0
    tables: Tables | None = None


class DayTables:
    def __init__(self) -> None:
        self._wanted = self._made = _Wanted(None)
        self._making = threading.Lock()

    def added_to(self, inputs: Inputs, ranking: Rankings, source: object) -> Inputs:
        """`source` is equal for the requests that have the same day, lookback and totals."""
        if (made := self._made).source == source and made.tables:
            self._wanted = made
            return inputs.with_tables(made.tables)
        if (wanted := self._wanted).source != source:
            wanted = self._wanted = _Wanted(source)
        wanted.requests += 1
        if wanted.requests >= REQUESTS_BEFORE_TABLES and not wanted.tables and self._making.acquire(blocking=False):
            threading.Thread(target=self._make, args=[wanted, inputs, ranking], daemon=True).start()
        return inputs

    def _make(self, wanted: _Wanted, inputs: Inputs, ranking: Rankings) -> None:
        try:
            self._made = _Wanted(None)
            wanted.tables = inputs.tables(ranking, MOST_VALUES)
            self._made = wanted
        finally:
            wanted.requests = 0
            self._making.release()
