"""The command line: runs the chosen cases in turn and prints the report."""

import argparse
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from benchmarks.cases import CASES, ONE_ROUND, Bench
from benchmarks.measuring import Failure, Measurement, median
from benchmarks.peers import PEERS
from benchmarks.report import figures, measurements, replace_figures
from benchmarks.results import OURS, Results, Sides
from benchmarks.workload import LARGE, SIZES, SMALL

GROUPS = {
    "load": ["load-4-columns", "bad-row", "load-9-columns", "line-breaks", "load-json", "load-text-ids"],
    "store": ["s3-load", "s3-small-files", "s3-tick", "publish"],
    "growth": [case for case in CASES if case.startswith("more-")],
    "all": list(CASES),
    "none": [],
}
DEFAULT = (
    "first-load,backfill,daily,features,on-read,idle,disk,loader,ranking-loader,timed-backfill,"
    "text-backfill,serving,serving-release,http,http-changes,small-files,sparse-days,forget,reshaped,wide,dlt,load,store,growth"
)


def names_from(known: Collection[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        names = [name for word in text.split(",") for name in GROUPS.get(word, [word])]
        if unknown := [name for name in names if name not in known]:
            raise argparse.ArgumentTypeError(f"{unknown[0]!r} is not one of {', '.join(known)}")
        return names

    return parse


def medians(bench: Bench, case: str, peers_by_round: Sequence[Sequence[str]]) -> Sides:
    """The sides take turns within each round, so a slow spell of the machine hits them alike."""
    runs: dict[str, list[Measurement]] = defaultdict(list)
    for peers in peers_by_round[:1] if case in ONE_ROUND else peers_by_round:
        bench.peers = peers
        for side, run in CASES[case](bench).items():
            runs[side].append(run)
    return {side: median(of_side) for side, of_side in runs.items()}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description="Prints a Markdown report.")
    parser.add_argument("--size", choices=SIZES, default=SMALL.name)
    parser.add_argument(
        "--cases",
        type=names_from(CASES),
        default=DEFAULT,
        help=f"any of {', '.join(CASES)}; or {', '.join(GROUPS)} (default: %(default)s)",
    )
    parser.add_argument(
        "--peers", type=names_from(PEERS), default=",".join(PEERS), help="or none (default: %(default)s)"
    )
    parser.add_argument(
        "--work", type=Path, default=Path(".bench"), help="keeps the workload, prepared homes and results"
    )
    parser.add_argument("--rounds", type=int, default=3, help="of which the median counts (default: %(default)s)")
    parser.add_argument("--peer-rounds", type=int, default=sys.maxsize, help="in how many of them the peers run too")
    parser.add_argument("--write", type=Path, metavar="PAGE", help="replace the figures of docs/performance.md")
    options = parser.parse_args()
    peers_by_round = [options.peers if number < options.peer_rounds else [] for number in range(options.rounds)]
    work = options.work.resolve()
    work.mkdir(parents=True, exist_ok=True)
    results = Results(work, options.size)
    bench = Bench(SIZES[options.size], options.peers, work, results)
    failed = False
    for case in options.cases:
        print(case, file=sys.stderr)
        start = time.monotonic()
        try:
            results.record(case, medians(bench, case, peers_by_round))
        except Failure as failure:
            results.record(case, {OURS: Measurement(note=f"**failed**: {failure}")})
            failed = True
        print(f"  took {time.monotonic() - start:.0f} s", file=sys.stderr)
    small, large = Results(work, SMALL.name), Results(work, LARGE.name)
    section = figures([small, large] if options.size in (small.size, large.size) else [results], small)
    print(section + measurements(results))
    if options.write:
        replace_figures(options.write, section)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
