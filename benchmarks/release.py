"""The release that `Histories.get` is measured against, in an environment and with a home of its own."""

import subprocess
import sys
from pathlib import Path

from benchmarks.homes import emptied
from benchmarks.measuring import Measurement, measure
from benchmarks.workload import Workload

COMMIT = "bfb7746"


def serving_in_release(work: Path, workload: Workload, rankings: Path) -> Measurement:
    folder, size = work / "release", workload.size.name
    if not (folder / ".bench").exists():
        archive = subprocess.run(["git", "archive", COMMIT], check=True, stdout=subprocess.PIPE).stdout
        subprocess.run(["tar", "-x"], input=archive, cwd=emptied(folder), check=True)
        (emptied(folder / ".bench") / "workload").symlink_to(workload.root)
    module = [Path(sys.executable).with_name("uv"), "run", "--frozen", "--directory", folder, "python", "-m"]
    if not (mark := folder / ".bench" / "prepared" / f"{size}-timed.done").exists():
        measure([*module, "benchmarks", "--size", size, "--cases", "serving"])
    return measure([*module, "benchmarks.serving", mark.with_suffix(""), rankings])
