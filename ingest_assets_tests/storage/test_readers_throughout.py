"""Whatever is done to a home, every answer of a reader is that of some commit, and none fails."""

import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from ingest_assets.errors import StaleDayError
from ingest_assets.serving import Histories
from ingest_assets.training import latest_commit, ranking_batches

KILLED_RUN = """
import pathlib, sys
from ingest_assets_tests.shop import Shop
from ingest_assets_tests.storage.interrupted_run import die_at_rename
die_at_rename(int(sys.argv[2]))
Shop(pathlib.Path(sys.argv[1])).run()
"""
READER, BYSTANDERS = 7, range(100, 120)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::ingest_assets.training.IncompleteDayWarning")
def test_readers_run_throughout_random_runs_kills_and_edits(shop):
    pick, actions, length = random.Random(24), {}, 3

    def deliver():
        day, item = pick.choice(["2025-01-05", "2025-01-31", "2025-02-01"]), len(actions) + 1
        actions[item] = f"{day} 10:00:{item:02}"
        shop.put_events(f"events/{item}.csv", *(f"{actions[item]},view,{item},{who}" for who in (READER, *BYSTANDERS)))

    def history():
        return tuple(sorted(actions, key=actions.get, reverse=True)[:length])

    def served():
        answer = histories.get(READER, "2025-02-02")
        return tuple(answer["actions"][0, : answer["action_count"][0]].tolist())

    def trained():
        """An edit that no run has applied is the one thing that a loader may refuse, and only at the call."""
        try:
            epoch = ranking_batches(shop.root, batch_size=1)
        except StaleDayError as error:
            assert "enriched_impressions is stale on" in str(error)
            return None
        [answer] = {tuple(batch["actions"].tolist()) for batch in epoch if batch["customer_id"][0] == READER}
        return answer

    def keep_reading(read):
        answers = set()
        while not has_ended.wait(0.01):
            answers.add(read())
        return answers - {None}

    shop.configure(past_actions_count=length)
    deliver()
    shop.put_rankings("impressions/a.csv", *((f"2025-02-0{day}", "r", READER, [1]) for day in (2, 3)))
    shop.load()
    histories, has_ended, committed, kills = Histories(shop.root), Event(), {history()}, 0
    with ThreadPoolExecutor(3) as pool:
        readers = pool.map(keep_reading, [served, served, trained])
        try:
            for erased, step in enumerate(pick.sample(["file", "edit", "kill", "kill", "break", "forget"] * 2, 12)):
                deliver()
                length = pick.randint(2, 9) if step == "edit" else length
                if step == "break":
                    (shop.root / "ingest.toml").write_text("past_actions_count = [")
                    assert shop.command("run").returncode == 2
                shop.configure(past_actions_count=length)
                if step == "kill":
                    killed = [sys.executable, "-c", KILLED_RUN, shop.root, str(pick.randint(1, 25))]
                    kills += subprocess.run(killed, check=False).returncode == -9
                before = latest_commit(shop.root)
                shop.forget(BYSTANDERS[erased]) if step == "forget" else shop.load()
                committed.add(history())
                assert trained() == history() and latest_commit(shop.root) >= before
        finally:
            has_ended.set()
    assert kills
    for answers in readers:
        assert len(answers) > 3 and answers <= committed
