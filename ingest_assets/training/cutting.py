"""Cutting a day into shards and batches."""

from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ingest_assets.inputs.arrays import Batch
from ingest_assets.training.days import Day
from ingest_assets.training.pools import Erased, Pool, Share, joined, pooled, shares_between


@dataclass(frozen=True)
class Cutting:
    pool_type: type[Pool]  # which says whether examples or rankings are counted
    batch_size: int
    shuffle: bool
    seed: int
    index: int
    count: int
    equal_batches: bool

    def cut(self, day: Day) -> tuple[list[Share], list[int]]:
        """What this shard reads of the day, and the sizes of its batches."""
        blocks = day.blocks()
        if self.shuffle:
            # Every shard draws the same order of blocks.
            blocks = [
                blocks[n] for n in np.random.default_rng([day.dt.toordinal(), self.seed]).permutation(len(blocks))
            ]
        sizes = list(map(self.pool_type.count, blocks))
        start, stop = (sum(sizes) * edge // self.count for edge in (self.index, self.index + 1))
        return shares_between(blocks, sizes, start, stop), self._sizes(stop - start, sum(sizes))

    def batches_of(self, day: Day, erased: Erased, skip: int = 0) -> Iterator[Batch]:
        """The pools that the skipped batches use up are never read."""
        shares, sizes = self.cut(day)
        if not sizes[skip:]:
            return
        settings = day.source.settings
        longest, fields = max(day.history_length, settings.past_actions_count), len(settings.history_fields)
        pools = list(enumerate(pooled(shares, longest, fields, self.shuffle)))
        served = sum(sizes[:skip])
        while pools and served >= (size := sum(share.stop - share.start for share in pools[0][1])):
            served, pools = served - size, pools[1:]

        def read(number: int, shares: list[Share]) -> Pool:
            random = (
                np.random.default_rng([day.dt.toordinal(), self.seed, self.index, number, 1]) if self.shuffle else None
            )
            return self.pool_type(day, shares, random)

        with closing(day), closing(_read_ahead(read, pools or [(0, [])])) as later_pools:
            pool = next(later_pools)
            for size in sizes[skip:]:
                pieces = [pool.take(served, served + size, erased)]
                served += size
                while served > pool.size:
                    served -= pool.size
                    pool = next(later_pools)
                    pieces.append(pool.take(0, served, erased))
                yield joined([piece for piece in pieces if len(piece["dt"])] or pieces[:1])

    def _sizes(self, examples: int, in_all_shards: int) -> list[int]:
        """Shards differ by one example at most, so one that is a batch short splits its last in two."""
        most = -(-in_all_shards // self.count) if self.equal_batches else examples
        count = -(-most // self.batch_size)
        edges = (max(0, min(done * self.batch_size, examples - (count - done))) for done in range(count + 1))
        return [stop - start for start, stop in pairwise(edges)]


def _read_ahead(
    read: Callable[[int, list[Share]], Pool], pools: list[tuple[int, list[Share]]]
) -> Generator[Pool, None, None]:
    with ThreadPoolExecutor(1) as reader:
        reads = (reader.submit(read, *each) for each in pools)
        ahead = next(reads, None)
        while ahead:
            pool = ahead.result()
            ahead = next(reads, None)
            yield pool
