"""Working on a stream of pieces with several threads, without holding more of it than they have in hand."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Given = TypeVar("Given")
Made = TypeVar("Made")


def in_order(work: Callable[[Given], Made], pieces: Iterable[Given], threads: int) -> Iterator[Made]:
    with ThreadPoolExecutor(threads) as pool:
        pending = deque[Future[Made]]()
        for piece in pieces:
            pending.append(pool.submit(work, piece))
            if len(pending) >= threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
