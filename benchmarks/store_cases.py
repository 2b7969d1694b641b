"""The cases on object storage, against a MinIO that they start on loopback."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.equality import day_files, require_same_actions
from benchmarks.homes import Home, emptied
from benchmarks.loading_cases import SMALL_FILE_ROWS, require_rows, small_files_home
from benchmarks.measuring import Failure, measure_module, warm
from benchmarks.results import ON_DISK, OURS, Sides
from benchmarks.workload import FULL_RATE, LAST_DAY, TINY, Workload
from ingest_assets_tests import minio


@dataclass
class StoreBench:
    workload: Workload
    scratch: Path

    def load(self) -> Sides:
        """One large CSV."""
        workload = Workload(TINY if self.workload.size == TINY else FULL_RATE, self.workload.root)
        home, csv = Home.new(self.scratch / "home", LAST_DAY), workload.csv(LAST_DAY, 4)
        home.deliver("events", [csv])
        warm(csv)
        on_disk = home.run()
        with self._bucket() as bucket:
            remote = self._uploaded(home, bucket)
            ours = remote.within(_direct(bucket)).run()
        require_same_actions(day_files(remote.actions), *workload.actions([LAST_DAY]))
        return {OURS: replace(ours, note=f"{csv.stat().st_size / 1e9:.2f} GB of CSV"), ON_DISK: on_disk}

    def small_files(self) -> Sides:
        files = 50 if self.workload.size == TINY else 1_000
        home = small_files_home(self.scratch / "home", files)
        on_disk = home.run()
        with self._bucket() as bucket:
            remote = self._uploaded(home, bucket)
            ours = remote.within(_delayed(bucket)).run()
        require_rows(remote.actions, files * SMALL_FILE_ROWS)
        return {OURS: replace(ours, note=f"{files:,} objects, 20 ms away"), ON_DISK: on_disk}

    def tick(self) -> Sides:
        """Over a backlog that no run has seen."""
        files = 50 if self.workload.size == TINY else 10_000
        with self._bucket() as bucket:
            remote = self._uploaded(small_files_home(self.scratch / "home", files), bucket)
            ticks = measure_module("tick", remote.path, "backlog", settings=_delayed(bucket))
            methods = [method for method, _ in bucket.requests()]
        if set(methods) != {"LIST"}:
            raise Failure(f"a tick made {', '.join(sorted(set(methods)))} calls")
        note = f"{files:,} objects, 20 ms away; {len(methods)} list calls in 5 ticks, and no others"
        return {OURS: replace(ticks, seconds=ticks.steps.pop("tick"), note=note)}

    def publish(self, home: Home) -> Sides:
        """`home` has everything but its rankings."""
        *earlier, last = self.workload.ranking_days
        home.deliver("impressions", self.workload.impressions(earlier))
        home.run()
        with self._bucket() as bucket:
            first = home.within(_direct(bucket)).run(publish_url=bucket.url)
            first.disk_bytes = sum(file.stat().st_size for file in day_files(home.enriched))
            home.deliver("impressions", self.workload.impressions([last]))
            home.run()
            ours = home.within(_watched(bucket)).run(publish_url=bucket.url)
            written = {key.split("/")[1] for method, key in bucket.requests() if method in ("PUT", "POST")}
            reading = measure_module("loader", "ordered", bucket.url, last, settings=_direct(bucket))
        if written != {f"dt={last}", "_delta_log", "_commits"}:
            raise Failure(f"publishing one day wrote to {', '.join(sorted(written))}")
        ours.disk_bytes = sum(file.stat().st_size for file in day_files(home.enriched, [last]))
        at_home = measure_module("loader", "ordered", home.path, last)
        return {
            OURS: replace(ours, note="one new day; only it was uploaded"),
            f"the {len(earlier)} days before it": first,
            "batches of a day, from the URL": replace(reading, seconds=reading.steps.pop("reading")),
            "batches of a day, from the home": replace(at_home, seconds=at_home.steps.pop("reading")),
        }

    @contextmanager
    def _bucket(self) -> Iterator[minio.Bucket]:
        if not (program := minio.find_program()):
            raise Failure("MinIO is not installed; see .ci/run")
        server = minio.Minio(program, emptied(self.scratch / "minio"))
        server.start()
        try:
            with minio.Relay(server) as relay:
                yield minio.Bucket(relay, *server.new_bucket())
                relay.shutdown()
        finally:
            server.stop()

    def _uploaded(self, home: Home, bucket: minio.Bucket) -> Home:
        """A new home whose inbox is a copy of this one's, in the bucket."""
        files = {file.relative_to(home.inbox).as_posix(): file for file in home.inbox.rglob("*") if file.is_file()}
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(bucket.store.put, files, files.values()))
        inbox = f'csv_data_location = "{bucket.url}"\ninput_base_path = "{bucket.url}"\nsettle_seconds = 0\n'
        (emptied(remote := self.scratch / "remote") / "ingest.toml").write_text(
            (home.path / "ingest.toml").read_text() + inbox
        )
        return Home(remote)


def _direct(bucket: minio.Bucket) -> dict[str, str]:
    return minio.environment(bucket.relay.minio.port)


def _watched(bucket: minio.Bucket) -> dict[str, str]:
    """Through the relay, which notes each request and takes time of its own."""
    return minio.environment(bucket.relay.server_port)


def _delayed(bucket: minio.Bucket) -> dict[str, str]:
    bucket.relay.before = lambda method, path: time.sleep(0.02)
    return _watched(bucket)
