"""Run by torchrun: each rank reads an epoch in step with the others, and then again from a saved place."""

import json
import sys
from pathlib import Path

import torch
from torch import distributed
from torch.utils.data import DataLoader

from ingest_assets.training.torch import RankingDataset


def read(dataset):
    seen = []
    for batch in DataLoader(dataset, batch_size=None, num_workers=2):
        # This would hang if a rank had a batch fewer.
        distributed.all_reduce(torch.ones(1))
        seen.append(list(zip(batch["dt"].tolist(), batch["ranking_id"], strict=True)))
    return seen


if __name__ == "__main__":
    distributed.init_process_group("gloo")
    first, resumed = (RankingDataset(sys.argv[1], batch_size=7, shuffle=True) for _ in range(2))
    first.set_epoch(1)
    whole = read(first)
    resumed.load_state_dict(state := first.state_dict(3))
    resumed.set_epoch(1)
    results = {"whole": whole, "resumed": read(resumed), "commit": state["commit"]}
    Path(sys.argv[2], f"{distributed.get_rank()}.json").write_text(json.dumps(results))
    distributed.destroy_process_group()
