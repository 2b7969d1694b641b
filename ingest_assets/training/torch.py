"""`RankingDataset`: `ranking_batches` for PyTorch's DataLoader, over any ranks and workers."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ingest_assets.errors import UsageError
from ingest_assets.inputs.arrays import Batch
from ingest_assets.training.arguments import HomeLike, as_days, at_least
from ingest_assets.training.loader import ranking_batches
from ingest_assets.training.sources import latest_commit

try:
    import torch
    from torch import distributed
    from torch.utils.data import IterableDataset, get_worker_info
except ImportError as error:
    raise ImportError("RankingDataset needs PyTorch, which is an extra; pip install torch") from error

# The places in a tensor that the workers share with their rank, so that also those that persist see a change.
_EPOCH, _DONE, _WORKERS, _SAVED_WORKERS = range(4)


class RankingDataset(IterableDataset):  # type: ignore[misc]
    """Give it to a DataLoader with `batch_size=None`. `options` are those of `ranking_batches`, but for the sharding.

    Every rank must make it, after `init_process_group`. They then read rank 0's commit, and get as many batches each.
    A batch holds tensors, but `ranking_id` is a list, and `dt` counts days since 1970.
    """

    def __init__(self, home: HomeLike, **options: Any) -> None:
        if taken := {"shard", "equal_batches", "skip"} & options.keys():
            raise UsageError(f"{min(taken)}: RankingDataset sets that itself; `load_state_dict` restores a place")
        is_distributed = distributed.is_available() and distributed.is_initialized()
        self.rank: int = distributed.get_rank() if is_distributed else 0
        self.ranks: int = distributed.get_world_size() if is_distributed else 1
        self._home = home
        self._options: dict[str, Any] = {"seed": 0, **options, "days": as_days(options.get("days"))}
        commits = [options.get("commit") or (None if options.get("snapshot") else latest_commit(home))]
        if is_distributed:
            distributed.broadcast_object_list(commits)
        # Bad arguments and an edit that no run has applied are found here, and not in a worker.
        ranking_batches(home, **self._options)
        self._options["commit"] = commits[0]
        self._place, self._served = torch.zeros(4, dtype=torch.int64).share_memory_(), 0

    def set_epoch(self, epoch: int) -> None:
        """Another epoch has another order and other negatives. A place that was restored in this one stays."""
        if at_least(0, "epoch", epoch) != self._place[_EPOCH]:
            self._place[_EPOCH], self._place[_DONE], self._served = epoch, 0, 0

    def state_dict(self, batches_done: int | None = None) -> dict[str, Any]:
        """The place after so many batches of this epoch, counted from its start. Workers need that count."""
        epoch, done, workers, _ = self._place.tolist()
        if batches_done is None and workers:
            raise UsageError("batches_done: is needed where the DataLoader has workers, since they read ahead")
        done = done + self._served if batches_done is None else at_least(0, "batches_done", batches_done)
        place = {"epoch": epoch, "batches_done": done, "ranks": self.ranks, "workers": max(workers, 1)}
        return place | {name: self._options[name] for name in ("commit", "seed")}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """For before the DataLoader is iterated. Within an epoch, it takes as many ranks and workers as before."""
        if state["batches_done"] and state["ranks"] != self.ranks:
            raise UsageError(f"this place was saved with {state['ranks']} ranks; use as many, or start the next epoch")
        self._options |= {name: state[name] for name in ("commit", "seed")}
        self._place[:], self._served = torch.tensor([state["epoch"], state["batches_done"], 0, state["workers"]]), 0

    def __iter__(self) -> Iterator[dict[str, Any]]:
        worker, (epoch, done, _, saved) = get_worker_info(), self._place.tolist()
        number, workers = (worker.id, worker.num_workers) if worker else (0, 1)
        self._place[_WORKERS], self._served = workers if worker else 0, 0
        if done and saved != workers:
            raise UsageError(f"this place was saved with {saved} workers; use as many, or start the next epoch")
        # A DataLoader asks its workers in turn, starting with the first. So that one takes the shard that was next.
        turn = (number + done) % workers
        seed = int(np.random.SeedSequence([self._options["seed"], epoch]).generate_state(1)[0])
        shard, skip = (self.rank * workers + turn, self.ranks * workers), (done - turn + workers - 1) // workers
        options: dict[str, Any] = {**self._options, "seed": seed, "shard": shard, "equal_batches": True, "skip": skip}
        for batch in ranking_batches(self._home, **options):
            self._served += 1
            yield _tensors(batch)


def _tensors(batch: Batch) -> dict[str, Any]:
    numbers = batch | {"dt": batch["dt"].astype(np.int64)}
    return {name: each.tolist() if name == "ranking_id" else torch.from_numpy(each) for name, each in numbers.items()}
