"""`ingest-assets serve` as a process on 127.0.0.1, and a client for it."""

import http.client
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import closing, suppress

from ingest_assets.training import latest_commit
from ingest_assets_tests.postgres import free_port

JSON = {"Content-Type": "application/json"}


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


class Server:
    def __init__(self, shop, *options, prelude="pass", **environment):
        """`prelude` is Python that runs first in its process."""
        self.shop, self.port, self.log = shop, free_port(), shop.root.parent / "server.log"
        program = f"{prelude}; from ingest_assets.cli.main import main; main()"
        self._command = [
            sys.executable,
            "-c",
            program,
            "--home",
            shop.root,
            "serve",
            "--port",
            str(self.port),
            *options,
        ]
        self._environment = os.environ | environment

    def __enter__(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                self._command, stdout=log, stderr=log, env=self._environment, start_new_session=True
            )
        eventually(self._answers)
        return self

    def _answers(self):
        assert self.process.poll() is None, self.log.read_text()
        with suppress(OSError):
            return self.ask("/health")

    def __exit__(self, *_):
        self.kill()

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def ask(self, path, body=None, headers=JSON):
        """The status, and the answer as JSON or as text."""
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            sent = json.dumps(body, default=str) if isinstance(body, dict) else body
            connection.request("GET" if body is None else "POST", path, sent, headers)
            response = connection.getresponse()
            text = response.read().decode()
        return response.status, json.loads(text) if response.getheader("Content-Type") == "application/json" else text

    def ranking(self, customer, items=(1,), **more):
        status, answer = self.ask("/v1/ranking", {"customer_id": customer, "items": items, **more})
        assert status == 200, answer
        return answer

    def post(self, *actions):
        """Each is a customer and an item that is clicked now, or a mapping."""
        whole = [
            a if isinstance(a, dict) else {"customer_id": a[0], "item_id": a[1], "action": "click"} for a in actions
        ]
        return self.ask("/v1/actions", {"actions": whole})[0]

    def catch_up(self):
        eventually(lambda: self.ask("/health")[1].get("commit") == latest_commit(self.shop.root))
