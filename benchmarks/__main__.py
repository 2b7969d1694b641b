"""The command line: runs the chosen cases in turn and prints the report."""

import argparse
import sys
from collections.abc import Callable, Collection
from pathlib import Path

from benchmarks.cases import CASES, Bench
from benchmarks.measuring import Failure, Measurement
from benchmarks.peers import PEERS
from benchmarks.report import report
from benchmarks.results import OURS, Results
from benchmarks.workload import LARGE, SIZES, SMALL

GROUPS = {"load": ["load-4-columns", "load-9-columns"], "all": list(CASES), "none": []}


def names_from(known: Collection[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        names = [name for word in text.split(",") for name in GROUPS.get(word, [word])]
        if unknown := [name for name in names if name not in known]:
            raise argparse.ArgumentTypeError(f"{unknown[0]!r} is not one of {', '.join(known)}")
        return names

    return parse


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description="Prints a Markdown report.")
    parser.add_argument("--size", choices=SIZES, default=SMALL.name)
    parser.add_argument(
        "--cases",
        type=names_from(CASES),
        default="backfill,daily,idle,disk,loader,ranking-loader,timed-backfill,serving,load",
        help=f"any of {', '.join(CASES)}; or load, all, none (default: %(default)s)",
    )
    parser.add_argument(
        "--peers", type=names_from(PEERS), default=",".join(PEERS), help="or none (default: %(default)s)"
    )
    parser.add_argument(
        "--work", type=Path, default=Path(".bench"), help="keeps the workload, prepared homes and results"
    )
    options = parser.parse_args()
    work = options.work.resolve()
    work.mkdir(parents=True, exist_ok=True)
    results = Results(work, options.size)
    bench = Bench(SIZES[options.size], options.peers, work, results)
    failed = False
    for case in options.cases:
        print(case, file=sys.stderr)
        try:
            results.record(case, CASES[case](bench))
        except Failure as failure:
            results.record(case, {OURS: Measurement(note=f"**failed**: {failure}")})
            failed = True
    print(report(results, Results(work, SMALL.name), Results(work, LARGE.name)))
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
