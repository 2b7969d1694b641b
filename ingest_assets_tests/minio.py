"""A real MinIO of the tests' own, on loopback, and a relay in front of it, where a test watches or interferes."""

import http.client
import os
import shutil
import subprocess
import threading
import time
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote
from uuid import uuid4

from obstore.store import S3Store

from ingest_assets_tests.postgres import free_port

INSTALLED_BY_CI = Path(__file__).parent.parent / ".venv" / "minio" / "bin"
KEY, SECRET = "key-not-for-the-logs", "secret-not-for-the-logs"


def find_program():
    return shutil.which("minio") or shutil.which("minio", path=INSTALLED_BY_CI)


def environment(port):
    """With an endpoint and keys, no client asks any other address."""
    return {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }


class Minio:
    def __init__(self, program, folder):
        self.program, self.folder, self.port, self.process = program, folder, free_port(), None

    def start(self):
        if self.process:
            return
        settings = {"MINIO_ROOT_USER": KEY, "MINIO_ROOT_PASSWORD": SECRET, "MINIO_UPDATE": "off"}
        settings |= {"MINIO_BROWSER": "off", "HOME": str(self.folder), "PATH": os.environ["PATH"]}
        command = [self.program, "server", "--quiet", "--address", f"127.0.0.1:{self.port}", self.folder / "data"]
        self.process = subprocess.Popen(command, env=settings, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        while not self._is_ready():
            assert self.process.poll() is None, "MinIO did not start"
            time.sleep(0.05)

    def _is_ready(self):
        with suppress(OSError), closing(http.client.HTTPConnection("127.0.0.1", self.port)) as connection:
            connection.request("GET", "/minio/health/cluster")
            return connection.getresponse().status == 200
        return False

    def stop(self):
        if process := self.process:
            process.kill()
            process.wait()
            self.process = None

    def new_bucket(self):
        """The name of an empty bucket, and a client for it. To MinIO, each folder of its drive is one."""
        name = f"test-{uuid4().hex}"
        (self.folder / "data" / name).mkdir()
        config = {key.lower(): value for key, value in environment(self.port).items() if "EC2" not in key}
        return name, S3Store(name, config=config, client_options={"allow_http": True})


class Relay(ThreadingHTTPServer):
    """Notes each request, and calls `before` with its method and path. That may give a status and a code to answer."""

    request_queue_size = 64

    def __init__(self, minio):
        super().__init__(("127.0.0.1", 0), _Forwarder)
        self.minio, self.requests, self.before = minio, [], lambda method, path: None
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, request, client_address):
        """The client sees a dropped connection, as it would without the relay."""


class _Forwarder(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def _forward(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.command, self.path))
        if refusal := self.server.before(self.command, self.path):
            status, code = refusal
            content = f"<Error><Code>{code}</Code></Error>".encode() * (self.command != "HEAD")
            self.send_response_only(status)
            self.send_header("Content-Length", len(content))
            self.end_headers()
            self.wfile.write(content)
            return
        with closing(http.client.HTTPConnection("127.0.0.1", self.server.minio.port)) as connection:
            connection.request(self.command, self.path, body, dict(self.headers))
            response = connection.getresponse()
            content = response.read()
        self.send_response_only(response.status)
        headers = {name: value for name, value in response.getheaders() if name != "Transfer-Encoding"}
        for name, value in ({"Content-Length": len(content)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = _forward


class Bucket:
    """The test's own requests go straight to MinIO, so `relay.requests` are the product's."""

    def __init__(self, relay, name, store):
        self.relay, self.name, self.store, self.url = relay, name, store, f"s3://{name}"

    def put(self, key, *lines):
        self.store.put(key, "".join(f"{line}\n" for line in lines).encode())

    def names(self, prefix=None):
        return sorted(found["path"] for found in self.store.list(prefix).collect())

    def requests(self):
        """Those since the last call, each as a method and a key. A listing's method is LIST."""
        seen, self.relay.requests = self.relay.requests, []
        return [
            ("LIST" if "list-type" in path else method, unquote(path.partition("?")[0]).partition(f"{self.name}/")[2])
            for method, path in seen
        ]

    def once_before(self, method, text, action):
        """Calls `action` before the first request of this method whose path holds the text."""

        def before(seen, path):
            if seen == method and text in unquote(path):
                self.relay.before = lambda method, path: None
                action()

        self.relay.before = before
