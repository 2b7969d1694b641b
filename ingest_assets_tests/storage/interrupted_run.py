"""Run as a program: for each n, a copy of a home is brought up to date until its nth rename kills it."""

import os
import shutil
import signal
import sys
from itertools import count
from pathlib import Path

import pandas  # noqa: F401  DuckDB would otherwise import it again in every child.

from ingest_assets_tests.shop import Shop


def die_at_rename(number):
    renames = count(1)
    sys.addaudithook(
        lambda event, _: event == "os.rename" and next(renames) == number and os.kill(os.getpid(), signal.SIGKILL)
    )


if __name__ == "__main__":
    original = Path(sys.argv[1])
    for number in count(1):
        shop = Shop(shutil.copytree(original, original.with_name(f"killed-{number:02}")))
        if not (child := os.fork()):
            die_at_rename(number)
            shop.run()
            os._exit(0)
        if not os.WIFSIGNALED(os.waitpid(child, 0)[1]):
            break
