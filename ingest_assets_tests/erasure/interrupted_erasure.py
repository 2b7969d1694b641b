"""Run as a program: for each n, a copy of a home forgets a customer until its nth step of work kills it."""

import os
import shutil
import signal
import sys
from functools import partialmethod
from itertools import count
from pathlib import Path

import pandas  # noqa: F401  DuckDB would otherwise import it again in every child.

from ingest_assets.landing.ledger import Ledger
from ingest_assets_tests.shop import Shop


def die_at_step(number):
    """A step renames or deletes a file of the state or of a snapshot, or writes to the ledger."""
    steps = count(1)

    def step():
        if next(steps) == number:
            os.kill(os.getpid(), signal.SIGKILL)

    def after_step(ledger, write, *arguments, **options):
        step()
        return write(ledger, *arguments, **options)

    def watch(event, arguments):
        paths = str(arguments[:2]) if event in ("os.rename", "os.remove") else ""
        if ".ingestion_state" in paths or "snapshots" in paths:
            step()

    sys.addaudithook(watch)
    for name in ("save", "save_copies", "set_fact", "replace_attempts", "compact"):
        setattr(Ledger, name, partialmethod(after_step, getattr(Ledger, name)))


if __name__ == "__main__":
    original = Path(sys.argv[1])
    for number in count(1):
        shop = Shop(shutil.copytree(original, original.with_name(f"erasing-{number:02}")))
        if not (child := os.fork()):
            die_at_step(number)
            shop.forget(sys.argv[2])
            os._exit(0)
        if not os.WIFSIGNALED(os.waitpid(child, 0)[1]):
            break
