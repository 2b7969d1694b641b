import json
import os
import subprocess
import sys
from itertools import islice

import pytest

from ingest_assets.errors import UsageError
from ingest_assets_tests.postgres import free_port
from ingest_assets_tests.training.stock import deliver_late_file

pytestmark = pytest.mark.slow
torch = pytest.importorskip("torch", reason="PyTorch is an extra")
RankingDataset = pytest.importorskip("ingest_assets.training.torch").RankingDataset


def read(batches):
    return [(batch["ranking_id"], batch["actions"].tolist()) for batch in batches]


def test_it_keeps_its_commit_changes_with_the_epoch_and_restores_its_place(shop):
    dataset = RankingDataset(shop.root, batch_size=16, shuffle=True)
    first = read(dataset)
    deliver_late_file(shop)
    shop.load()
    assert read(islice(dataset, 3)) == first[:3]
    restored = RankingDataset(shop.root, batch_size=16, shuffle=True)
    restored.load_state_dict(dataset.state_dict())
    assert read(restored) == first[3:]
    restored.set_epoch(1)
    assert len(second := read(restored)) == len(first) and second != first
    with pytest.raises(UsageError, match="sets that itself"):
        RankingDataset(shop.root, shard=(0, 2))


def test_two_ranks_with_two_workers_each_under_torchrun(stocked, tmp_path):
    address = ["--master-addr", "127.0.0.1", "--master-port", str(free_port())]
    program = ["-m", "ingest_assets_tests.training.distributed_epoch", stocked.root, tmp_path]
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2", *address, *program]
    subprocess.run(command, check=True, timeout=300, env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"})
    ranks = [json.loads((tmp_path / f"{rank}.json").read_text()) for rank in range(2)]
    rankings = [tuple(ranking) for rank in ranks for batch in rank["whole"] for ranking in batch]
    assert len(rankings) == len(set(rankings)) == 120
    assert len({(len(rank["whole"]), rank["commit"]) for rank in ranks}) == 1
    assert all(rank["resumed"] == rank["whole"][3:] for rank in ranks)
