"""The recorder: the process in which Dagster stores the command's runs, while the command goes on with the work.

Starting Dagster and storing a day's events take seconds of one core, which is as long as that day's work.
"""

import gc
import os
import pickle
import subprocess
import sys
import threading
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from types import TracebackType
from typing import Any

from ingest_assets.errors import IngestError, first_line
from ingest_assets.reporting.link import CALLS, END, STOP, Link


class Recorder:
    """The command's end. Its process imports Dagster at once, and touches nothing before `open`."""

    def __init__(self) -> None:
        self._pipe, theirs = Pipe()
        self._unanswered, self._sending, self._is_open = 0, threading.Lock(), False
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                start_new_session=True,  # Ctrl-C reaches it as STOP
            )

    def open(self, *arguments: object) -> None:
        """Later calls go to a `defs.recording.Recording` that is made of these."""
        self._is_open = True
        self.send(CALLS, arguments)

    def __enter__(self) -> "Recorder":
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        if not self._is_open:
            self._process.kill()
        with self._pipe, suppress(subprocess.TimeoutExpired):
            self.send(STOP if isinstance(error, KeyboardInterrupt) else END, None)
            self._process.wait(timeout=10 if error else None)

    def send(self, channel: str, value: object) -> None:
        """That the process has failed shows when its answer is wanted, so it never holds back the work."""
        with self._sending, suppress(OSError):
            self._pipe.send((channel, pickle.dumps(value)))

    def call(self, method: str, *arguments: object) -> None:
        self._unanswered += 1
        self.send(CALLS, (method, arguments))

    def answers(self) -> list[Any]:
        """Waits for those of the calls so far."""
        answers = []
        for _ in range(self._unanswered):
            try:
                answer = self._pipe.recv()
            except (EOFError, OSError):
                answer = IngestError("its process was ended")
            if isinstance(answer, IngestError):
                raise IngestError(f"Dagster could not record this run, whose work is kept: {answer}")
            answers.append(answer)
        self._unanswered = 0
        return answers


def _serve(link: Link) -> None:
    from ingest_assets.defs.recording import Recording

    recording = Recording(link, *link.receive(CALLS))
    with recording.cleanup:
        while True:
            method, arguments = link.receive(CALLS)
            link.pipe.send(getattr(recording, method)(*arguments))


if __name__ == "__main__":
    # Dagster's imports make many objects that stay. Searching them for cycles would cost a second.
    gc.set_threshold(500_000)
    own_link = Link(Connection(int(sys.argv[1])))
    try:
        _serve(own_link)
    except KeyboardInterrupt:
        pass
    except Exception as failure:
        own_link.pipe.send(IngestError(f"{type(failure).__name__}: {first_line(failure)}"))
    # All is stored, and the command would wait while Python takes Dagster apart.
    os._exit(0)
