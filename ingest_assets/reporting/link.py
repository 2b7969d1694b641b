"""The recorder's end of its pipe from the command. A message is a channel's name and a pickled value.

The channel is an asset's name for that step's notices, CALLS for what to do next, or STOP or END for the last message.
"""

import os
import pickle
import threading
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import suppress
from multiprocessing.connection import Connection
from queue import SimpleQueue
from typing import Any

from ingest_assets.reporting.notices import Ended, Notice

CALLS, END, STOP = "<calls>", "<end>", "<stop>"


class Link:
    def __init__(self, pipe: Connection) -> None:
        self.pipe, self._last = pipe, ""
        self._arrived: SimpleQueue[tuple[str, bytes]] = SimpleQueue()
        self._waiting: dict[str, deque[bytes]] = defaultdict(deque)
        threading.Thread(target=self._listen, daemon=True).start()

    def receive(self, channel: str) -> Any:
        """Raises KeyboardInterrupt at once after STOP, and after END when the channel has no more."""
        while self._last != STOP and not self._waiting[channel] and not self._waiting[END]:
            name, value = self._arrived.get()
            self._waiting[name].append(value)
        if self._last == STOP or not self._waiting[channel]:
            raise KeyboardInterrupt
        return pickle.loads(self._waiting[channel].popleft())

    def of_step(self, asset: str) -> Iterator[Notice]:
        while not isinstance(notice := self.receive(asset), Ended):
            yield notice
        yield notice

    def _listen(self) -> None:
        """Keeps the pipe empty, so the command never waits. Unpickling is left for later, since it may import."""
        with suppress(Exception):
            while True:
                self._last, _ = message = self.pipe.recv()
                self._arrived.put(message)
        # The command was killed, perhaps within a message. Its lock is gone, so nothing more may be written.
        os._exit(1)
