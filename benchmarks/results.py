"""The latest measurements of each case at one size, kept as JSON in the work folder."""

import json
from dataclasses import asdict
from pathlib import Path

from benchmarks.measuring import Measurement

OURS = "ingest-assets"
FLOOR = "floor"
IN_A_ROW = "ingest-assets, days in a row"
INTEGER_IDS = "ingest-assets, integer ids"
ONE_CUSTOMER = "ingest-assets, one busy customer"
CLEAN_BUILD = "ingest-assets, a clean build"
ON_DISK = "ingest-assets, from disk"
IMPORT = "import dagster"
SHUFFLED = "ingest-assets, shuffled"
PADDED = "ingest-assets, batches"
STORED = "ingest-assets, stored histories"
NARROWER = "ingest-assets, 200 columns"
IN_GROUPS = "ingest-assets, ordinary row groups"
A_TENTH = "ingest-assets, a tenth as many"
RELEASE = "the release"
EXPLODED = "PyArrow, exploded rows"
FIRST_ANSWERS = "a server's first 200 answers"
POST_TO_ANSWER = "from a post to the first answer that holds it"
FOUR_CLIENTS = "two workers and four clients"
BESIDE_BUSY = "beside a customer with a million actions"

# One case's measurements, by who was measured.
Sides = dict[str, Measurement]


class Results:
    def __init__(self, work: Path, size: str) -> None:
        self.size = size
        self._file = work / f"results-{size}.json"
        saved = json.loads(self._file.read_text()) if self._file.exists() else {}
        self.cases: dict[str, Sides] = {
            case: {side: Measurement(**values) for side, values in sides.items()} for case, sides in saved.items()
        }

    def record(self, case: str, sides: Sides) -> None:
        self.cases[case] = sides
        self._file.write_text(json.dumps(self.cases, default=asdict, indent=1))

    def get(self, case: str, side: str = OURS) -> Measurement:
        return self.cases.get(case, {}).get(side, Measurement())
