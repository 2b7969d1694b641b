"""Times the sensor's tick on a home with nothing new, or with a backlog. Arguments: HOME [backlog]"""

import statistics
import sys
import time
from pathlib import Path

import dagster as dg

from ingest_assets.defs.definitions import build_definitions


def main(home: Path, has_backlog: bool) -> None:
    definitions = build_definitions(home)
    inbox_sensor = definitions.resolve_sensor_def("inbox_sensor")
    times = []
    with dg.DagsterInstance.ephemeral() as instance:
        for _ in range(5):
            with dg.build_sensor_context(instance=instance, definitions=definitions) as context:
                start = time.perf_counter()
                tick = inbox_sensor.evaluate_tick(context)
                times.append(time.perf_counter() - start)
            if bool(tick.run_requests) != has_backlog:
                sys.exit("The sensor must ask for a run just if there is a backlog.")
    print(f"first_tick: in {times[0]:.4f} s\ntick: median in {statistics.median(times):.4f} s")


if __name__ == "__main__":
    main(Path(sys.argv[1]), "backlog" in sys.argv[2:])
