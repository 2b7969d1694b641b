"""The live actions of earlier days as totals, which the features without a customer need until their export lands."""

import threading
from dataclasses import dataclass

import numpy as np

from ingest_assets.inputs.packing import TIME
from ingest_assets.inputs.reader import HeldTotals
from ingest_assets.inputs.row_lists import Columns
from ingest_assets.serving.following import Served
from ingest_assets.storage.live import LiveActions

# Later posts are totalled by themselves, until they are so many.
MOST_LATE_ACTIONS = 20_000


@dataclass(frozen=True)
class _Known:
    key: tuple[object, ...]  # the commit, and how often the store was swept
    reading: object  # another each time that all are read anew
    until: int  # every action before this instant is in it
    last: int  # the number of the last action that was looked at
    most: HeldTotals
    late: Columns | None = None
    of_late: HeldTotals | None = None


class LiveTotals:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._known: _Known | None = None

    def before(self, served: Served, live: LiveActions, since: int, midnight: int) -> tuple[list[HeldTotals], object]:
        """Of the actions from `since` up to a midnight at least, and a mark that changes whenever they do.

        What is read is only what was posted meanwhile.
        """
        with self._lock:
            known, (sweeps, last) = self._known, live.state()
            key = served.commit.id, sweeps
            if not known or known.key != key or known.until < midnight:
                actions = _read(served, live, (0, last), since, midnight)
                known = _Known(key, object(), midnight, last, served.inputs.totals_of(actions) if actions else {})
            elif known.last < last:
                late = _joined([known.late, _read(served, live, (known.last, last), since, known.until)])
                of_late = known.of_late if late is known.late or not late else served.inputs.totals_of(late)
                known = _Known(key, known.reading, known.until, last, known.most, late, of_late)
            late_actions = len(known.late[TIME]) if known.late else 0
            self._known = None if late_actions > MOST_LATE_ACTIONS else known
        totals = [each for each in (known.most, known.of_late) if each]
        return totals, (known.reading, late_actions) if totals else None


def _read(served: Served, live: LiveActions, numbers: tuple[int, int], since: int, until: int) -> Columns | None:
    pieces = live.between(numbers, since, until) if since < until else ()
    return _joined([served.inputs.unloaded(served.reader.columns(piece)) for piece in pieces])


def _joined(pieces: list[Columns | None]) -> Columns | None:
    present = [piece for piece in pieces if piece]
    if len(present) < 2:
        return next(iter(present), None)
    return {name: np.concatenate([piece[name] for piece in present]) for name in present[0]}
