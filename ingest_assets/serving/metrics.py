"""Prometheus metrics. Each worker counts in a file of its own, and whichever is asked adds them all up."""

import os
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

PATHS = ("/v1/ranking", "/v1/actions", "/health", "/metrics", "/openapi.json", "other")
STATUSES = (200, 400, 401, 403, 404, 405, 413, 415, 422, 429, 500, 503, 507)
BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)
# A path's row has a count for each status, one for each bucket and for those past the last, and the seconds in all.
_SHAPE = len(PATHS), len(STATUSES) + len(BUCKETS) + 2


class Metrics:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._counts = np.asarray(np.memmap(folder / str(os.getpid()), np.float64, "w+", shape=_SHAPE))

    def count(self, path: str, status: int, seconds: float) -> None:
        row = self._counts[PATHS.index(path) if path in PATHS else -1]
        row[STATUSES.index(status)] += 1
        row[len(STATUSES) + bisect_left(BUCKETS, seconds)] += 1
        row[-1] += seconds

    def text(self, gauges: Mapping[str, float | None]) -> str:
        of_workers = (np.fromfile(file) for file in self._folder.iterdir())
        counts = np.sum([each for each in of_workers if each.size == self._counts.size], axis=0).reshape(_SHAPE)
        return "".join(f"{line}\n" for line in _lines(counts.tolist(), gauges))


def _lines(counts: list[list[float]], gauges: Mapping[str, float | None]) -> Iterator[str]:
    yield "# TYPE ingest_assets_requests_total counter"
    for path, row in zip(PATHS, counts, strict=True):
        for status, count in zip(STATUSES, row, strict=False):
            if count or status == 200:
                yield f'ingest_assets_requests_total{{path="{path}",status="{status}"}} {count:.0f}'
    yield "# TYPE ingest_assets_request_seconds histogram"
    for path, row in zip(PATHS, counts, strict=True):
        sums = np.cumsum(row[len(STATUSES) : -1])
        for edge, count in zip((*BUCKETS, "+Inf"), sums, strict=True):
            yield f'ingest_assets_request_seconds_bucket{{path="{path}",le="{edge}"}} {count:.0f}'
        yield f'ingest_assets_request_seconds_sum{{path="{path}"}} {row[-1]}'
        yield f'ingest_assets_request_seconds_count{{path="{path}"}} {sums[-1]:.0f}'
    for name, value in gauges.items():
        if value is not None:
            yield from (f"# TYPE ingest_assets_{name} gauge", f"ingest_assets_{name} {value}")
