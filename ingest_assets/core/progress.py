"""Progress of long work, as log lines with a rate and the time left."""

import logging
import math
import threading
import time
from datetime import timedelta
from types import TracebackType

log = logging.getLogger(__name__)
SECONDS_BETWEEN_LINES = 5.0


class Progress:
    """Reports from a thread of its own, so that one long query doesn't look like a hang."""

    def __init__(self, title: str, total: float, unit: str) -> None:
        self.title, self.total, self.unit = title, total, unit
        self.doing = ""  # what takes the time, where one step may take minutes
        self._done = 0.0
        self._started = self._advanced = time.monotonic()
        self._finished = threading.Event()

    def __enter__(self) -> "Progress":
        threading.Thread(target=self._report, daemon=True).start()
        return self

    def __exit__(self, kind: object, error: object, trace: TracebackType | None) -> None:
        self._finished.set()

    def advance(self, amount: float = 1) -> None:
        self._done += amount
        self._advanced = time.monotonic()

    def line(self) -> str:
        elapsed = time.monotonic() - self._started
        # Enough decimals that a fraction of a unit doesn't read as 0 of 0.
        decimals = max(1 - math.floor(math.log10(self.total)), 0) if self.total % 1 else 0
        text = f"{self.title}: {self._done:,.{decimals}f} of {self.total:,.{decimals}f} {self.unit}"
        rate = self._done / max(self._advanced - self._started, 1e-3)
        # Once the rate so far has proved wrong, it foretells nothing.
        if not rate or self.total / rate <= elapsed:
            return f"{text} after {elapsed:.0f} s{self.doing and f', {self.doing}'}"
        left = timedelta(seconds=round(self.total / rate - elapsed))
        return f"{text}, {rate:,.{max(decimals, 1)}f} {self.unit}/s, {left} left"

    def _report(self) -> None:
        while not self._finished.wait(SECONDS_BETWEEN_LINES):
            log.info(self.line())
