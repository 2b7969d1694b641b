"""Times `serve` on loopback, and fails if any request does. Arguments: `speed` or `changes`, HOME and RANKINGS; or
`floor`, HOME and PORT.
"""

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
def server(arguments: Callable[[int], list[object]], first: bytes) -> Iterator[int]:
    with subprocess.Popen([sys.executable, "-m", *map(str, arguments(port := free_port()))]) as process:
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


def add_a_busy_customer(home: Path, at: object) -> None:
    times = np.datetime64(at, "us") - np.arange(1, 10**6 + 1) * np.timedelta64(1, "s")
    columns = {"event_time": times, "event_type": ["view"] * 10**6, "product_id": np.arange(10**6) % 50_000}
    pq.write_table(pa.table(columns | {"user_id": [BUSY_CUSTOMER] * 10**6}), home / "inbox/events/busy.parquet")
    command(home, "run")


def edit_and_erase(home: Path, customer: int) -> None:
    settings = home / "ingest.toml"
    settings.write_text(settings.read_text().replace('windows = ["7d", "all"]', 'windows = ["3d", "all"]'))
    command(home, "run")
    command(home, "forget", customer)


def command(home: Path, *arguments: object) -> None:
    line = [sys.executable, "-m", "ingest_assets", "--home", home, *arguments]
    subprocess.run(list(map(str, line)), check=True, capture_output=True)


def serving(home: Path, workers: int) -> Callable[[int], list[object]]:
    return lambda port: ["ingest_assets", "--home", home, "serve", "--port", port, "--workers", workers]


def bodies_for(asked: list[dict]) -> list[bytes]:
    random = np.random.default_rng(0)
    return [
        body_of(customer, (1 + 1e6 * random.random(ITEMS) ** 3).astype(int).tolist(), at)
        for customer, at in map(dict.values, asked)
    ]


def report_during(name: str, client: Client, bodies: list[bytes], work: Callable[[], object], pause: float) -> None:
    with ThreadPoolExecutor(1) as pool:
        working = pool.submit(work)
        report(name, client.post, takewhile(lambda _: not wait([working], pause).done, cycle(bodies)))
        working.result()


def speed(home: Path, rankings: Path) -> None:
    """The requests that are timed are others than those that warm the server up."""
    bodies = bodies_for(requests(rankings, 2 * REQUESTS))
    warming, bodies = bodies[: len(bodies) // 2], bodies[len(bodies) // 2 :]
    with server(serving(home, 2), bodies[0]) as port, ThreadPoolExecutor(4) as pool:
        for each in (warming, warming, bodies):
            start, shares = time.perf_counter(), [each[client::4] for client in range(4)]
            list(pool.map(lambda share: list(map(Client(port).post, share)), shares))
        print(f"each_request: answered in {(time.perf_counter() - start) / len(bodies):.6f} s")
    with server(serving(home, 1), bodies[0]) as port:
        client = Client(port)
        report("first", client.post, iter(warming[:200]))
        answers = sorted(map(client.post, warming), key=len)
        report("ranking", client.post, iter(bodies))
        report("live", partial(post_and_ask, client), iter(bodies[:200]))
    (home / "answer.json").write_bytes(answers[len(answers) // 2])
    with server(lambda port: ["benchmarks.http_client", "floor", home, port], bodies[0]) as port:
        report("floor", Client(port).post, iter(bodies))


def changes(home: Path, rankings: Path) -> None:
    """With pauses between requests, so that the runs have the machine."""
    bodies = bodies_for(asked := requests(rankings, REQUESTS))
    customer, at = asked[0].values()
    with server(serving(home, 1), bodies[0]) as port:
        client = Client(port)
        report_during(
            "during", client, bodies, lambda: (add_a_busy_customer(home, at), edit_and_erase(home, customer)), 0.05
        )
        busy = body_of(BUSY_CUSTOMER, list(range(ITEMS)), at)
        report_during("beside", client, bodies, lambda: list(map(Client(port).post, [busy] * 100)), 0)


def floor(home: Path, port: int) -> None:
    """The same server, whose handler has its answer ready."""
    answer = json.loads((home / "answer.json").read_bytes())
    Service.ranking = lambda *_: answer
    serve(home, "127.0.0.1", port, 1, None, None)


if __name__ == "__main__":
    way, home, last = sys.argv[1:]
    if way == "floor":
        floor(Path(home), int(last))
    else:
        {"speed": speed, "changes": changes}[way](Path(home), Path(last))
