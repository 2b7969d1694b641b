"""Cutting a day into shards and batches."""

from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from ingest_assets.training.arrays import Batch
from ingest_assets.training.days import Day
from ingest_assets.training.parts import Parts
from ingest_assets.training.pools import Pool, Share, joined, pooled, shares_between
from ingest_assets.training.vocabulary import Vocabulary


@dataclass(frozen=True)
class Cutting:
    pool_type: type[Pool]  # which says whether examples or rankings are counted
    vocabulary: Vocabulary | None
    batch_size: int
    shuffle: bool
    seed: int
    index: int
    count: int
    equal_batches: bool

    def batches_of(self, day: Day) -> Iterator[Batch]:
        with Parts(day) as parts:
            groups, random = parts.groups(), None
            if self.shuffle:
                # A row group holds neighbouring customers. Every shard draws the same order of groups.
                of_day = np.random.default_rng([day.dt.toordinal(), self.seed])
                groups = [groups[number] for number in of_day.permutation(len(groups))]
                random = np.random.default_rng([int(of_day.integers(2**63)), self.index])
            sizes = list(map(self.pool_type.count, groups))
            if not (total := sum(sizes)):
                return
            start, stop = (total * edge // self.count for edge in (self.index, self.index + 1))
            shares = shares_between(groups, sizes, start, stop)
            parts.hold([share.group for share in shares])
            fields = sum(name.startswith("history_") for name in parts.schema().names)
            read = partial(self.pool_type, parts, random=random, vocabulary=self.vocabulary)
            empty = read([])
            together = pooled(shares, day.history_length, fields) if self.shuffle else [[share] for share in shares]
            with closing(_read_ahead(read, together)) as pools:
                yield from _cut(empty, pools, self._sizes(stop - start, total))

    def _sizes(self, examples: int, in_all_shards: int) -> Iterator[int]:
        """Shards differ by one example at most, so one that is a batch short splits its last in two."""
        most = -(-in_all_shards // self.count) if self.equal_batches else examples
        count = -(-most // self.batch_size)
        edges = (max(0, min(done * self.batch_size, examples - (count - done))) for done in range(count + 1))
        return (stop - start for start, stop in pairwise(edges))


def _read_ahead(read: Callable[[list[Share]], Pool], pools: list[list[Share]]) -> Generator[Pool, None, None]:
    with ThreadPoolExecutor(1) as reader:
        reads = (reader.submit(read, shares) for shares in pools)
        ahead = next(reads, None)
        while ahead:
            pool = ahead.result()
            ahead = next(reads, None)
            yield pool


def _cut(pool: Pool, later_pools: Iterator[Pool], sizes: Iterable[int]) -> Iterator[Batch]:
    served = 0
    for size in sizes:
        pieces = [pool.take(served, served + size)]
        served += size
        while served > pool.size:
            served -= pool.size
            pool = next(later_pools)
            pieces.append(pool.take(0, served))
        yield joined([piece for piece in pieces if len(piece["dt"])] or pieces[:1])
