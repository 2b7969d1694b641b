"""Times `serve` on loopback, and fails if any request does. Arguments: HOME RANKINGS; or `floor HOME PORT`."""

import http.client
import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from datetime import timedelta
from functools import partial
from itertools import cycle, takewhile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.serving import requests
from ingest_assets.serving.server import serve
from ingest_assets.serving.service import Service
from ingest_assets_tests.postgres import free_port

REQUESTS, ITEMS, BUSY_CUSTOMER = 2000, 100, 10**9


class Client:
    def __init__(self, port: int) -> None:
        self.connection = http.client.HTTPConnection("127.0.0.1", port)

    def post(self, body: bytes, path: str = "/v1/ranking") -> bytes:
        self.connection.request("POST", path, body, {"Content-Type": "application/json"})
        answer = (response := self.connection.getresponse()).read()
        if response.status != 200:
            sys.exit(f"{path} gave {response.status}: {answer!r}")
        return answer


@contextmanager
def server(command: Callable[[int], list[object]], first: bytes) -> Iterator[int]:
    with subprocess.Popen([sys.executable, "-m", *map(str, command(port := free_port()))]) as process:
        try:
            while process.poll() is None:
                try:
                    Client(port).post(first)
                    break
                except ConnectionError:
                    time.sleep(0.1)
            yield port
        finally:
            process.terminate()


def report(name: str, ask: Callable[[bytes], object], bodies: Iterator[bytes]) -> None:
    seconds = []
    for body in bodies:
        start = time.perf_counter()
        ask(body)
        seconds.append(time.perf_counter() - start)
    for figure, taken in (("median", np.median(seconds)), ("p99", np.percentile(seconds, 99))):
        print(f"{name}_{figure}: answered in {taken:.6f} s")


def body_of(customer: int, items: list[int], at: object) -> bytes:
    return json.dumps({"customer_id": customer, "items": items, "at": str(at)}).encode()


def post_and_ask(client: Client, body: bytes) -> None:
    """A click of the next day, which no file has."""
    asked = json.loads(body)
    time = np.datetime64(asked["at"]).item() + timedelta(days=1)
    click = {"customer_id": asked["customer_id"], "item_id": 10**7, "action": "click", "action_time": str(time)}
    client.post(json.dumps({"actions": [click]}).encode(), "/v1/actions")
    if b'"actions":[10000000' not in client.post(
        body_of(asked["customer_id"], asked["items"], time + timedelta(seconds=1))
    ):
        sys.exit("An answer lacks the action that was just posted.")


def change_the_home(home: Path, customer: int, at: object) -> None:
    """Loads a customer with a million actions, erases another, and edits a setting."""
    times = np.datetime64(at, "us") - np.arange(1, 10**6 + 1) * np.timedelta64(1, "s")
    columns = {"event_time": times, "event_type": ["view"] * 10**6, "product_id": np.arange(10**6) % 50_000}
    pq.write_table(pa.table(columns | {"user_id": [BUSY_CUSTOMER] * 10**6}), home / "inbox/events/busy.parquet")
    program, settings = [sys.executable, "-m", "ingest_assets", "--home", str(home)], home / "ingest.toml"
    settings.write_text(settings.read_text().replace('windows = ["7d", "all"]', 'windows = ["3d", "all"]'))
    for command in (["run"], ["forget", str(customer)]):
        subprocess.run([*program, *command], check=True, capture_output=True)


def main(home: Path, rankings: Path) -> None:
    asked, random = requests(rankings, REQUESTS), np.random.default_rng(0)
    bodies = [
        body_of(customer, (1 + 1e6 * random.random(ITEMS) ** 3).astype(int).tolist(), at)
        for customer, at in map(dict.values, asked)
    ]

    def command(workers: int) -> Callable[[int], list[object]]:
        return lambda port: ["ingest_assets", "--home", home, "serve", "--port", port, "--workers", workers]

    with server(command(2), bodies[0]) as port, ThreadPoolExecutor(4) as pool:
        for _ in range(2):
            start = time.perf_counter()
            list(
                pool.map(lambda client: [client.post(body) for body in bodies[:500]], [Client(port) for _ in range(4)])
            )
        print(f"each_request: answered in {(time.perf_counter() - start) / (4 * len(bodies[:500])):.6f} s")
    with server(command(1), bodies[0]) as port, ThreadPoolExecutor(1) as pool:
        client = Client(port)
        answers = sorted(map(client.post, bodies), key=len)
        report("ranking", client.post, iter(bodies))
        (home / "answer.json").write_bytes(answers[len(answers) // 2])
        with server(lambda port: ["benchmarks.http_client", "floor", home, port], bodies[0]) as floor_port:
            report("floor", Client(floor_port).post, iter(bodies))
        report("live", partial(post_and_ask, client := Client(port)), iter(bodies[:200]))

        changing = pool.submit(change_the_home, home, *asked[0].values())
        # With pauses, so that the run has the machine.
        report(
            "during",
            client.post,
            (body for body in takewhile(lambda _: not wait([changing], 0.05).done, cycle(bodies))),
        )
        changing.result()
        busy, other = body_of(BUSY_CUSTOMER, list(range(ITEMS)), asked[0]["shown_at"]), Client(port)
        asking = pool.submit(lambda: [other.post(busy) for _ in range(100)])
        report("beside", client.post, takewhile(lambda _: not asking.done(), cycle(bodies)))
        asking.result()


def floor(home: Path, port: int) -> None:
    """The same server, whose handler has its answer ready."""
    answer = json.loads((home / "answer.json").read_bytes())
    Service.ranking = lambda *_: answer
    serve(home, "127.0.0.1", port, 1, None, None)


if __name__ == "__main__":
    if sys.argv[1] == "floor":
        floor(Path(sys.argv[2]), int(sys.argv[3]))
    else:
        main(*map(Path, sys.argv[1:]))
