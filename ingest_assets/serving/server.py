"""`serve`: starting uvicorn, whose workers each open the home for themselves."""

import gc
import logging
import os
import signal
import socket
import sqlite3
import sys
import threading
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import uvicorn
from uvicorn.supervisors import Multiprocess

from ingest_assets.errors import StaleDayError, UsageError
from ingest_assets.serving.app import TOKEN_VARIABLE, App, is_loopback
from ingest_assets.serving.metrics import Metrics
from ingest_assets.serving.service import Service
from ingest_assets.storage.home import STATE
from ingest_assets.storage.live import LIVE, LiveActions
from ingest_assets.training.vocabulary import Vocabulary

log = logging.getLogger(__name__)
SECONDS_TO_STOP, MOST_CONNECTIONS = 10, 1000


@dataclass(frozen=True)
class Worker:
    """Is sent to each worker's process, where a call makes the app."""

    root: Path
    live_folder: Path
    vocabulary: Path | None
    metrics_folder: Path
    parent: int | None

    def service(self) -> Service:
        return Service(self.root, self.live_folder, Vocabulary.load(self.vocabulary) if self.vocabulary else None)

    def __call__(self) -> App:
        service = self.service()
        threading.Thread(target=service.keep_tidy, args=[self.parent], daemon=True).start()
        # A request that waits for the interpreter gets it soon, and none pays for a search of what was imported.
        sys.setswitchinterval(0.001)
        gc.freeze()
        return App(service, Metrics(self.metrics_folder), os.environ.get(TOKEN_VARIABLE, ""))


def serve(root: Path, host: str, port: int, workers: int, vocabulary: Path | None, live_folder: Path | None) -> None:
    if not (is_loopback(host) or os.environ.get(TOKEN_VARIABLE)):
        raise UsageError(
            f"--host {host}: other machines could read every history; set {TOKEN_VARIABLE} to a long secret"
        )
    with TemporaryDirectory() as metrics:
        parent = os.getpid() if workers > 1 else None
        worker = Worker(root, live_folder or root / STATE / LIVE, vocabulary, Path(metrics), parent)
        _prepare(worker)
        config = uvicorn.Config(
            worker,
            factory=True,
            interface="asgi3",
            workers=workers,
            lifespan="off",
            ws="none",
            access_log=False,
            log_level="warning",
            server_header=False,
            proxy_headers=False,
            limit_concurrency=MOST_CONNECTIONS,
            timeout_graceful_shutdown=SECONDS_TO_STOP,
            timeout_worker_healthcheck=60,
        )
        with _listening(host, port) as listener:
            log.info(
                "Serving %s on http://%s:%d, and Ctrl-C stops it.", root, f"[{host}]" if ":" in host else host, port
            )
            if workers > 1:
                Multiprocess(config, sockets=[listener]).run()
                return
            # Once it has stopped, uvicorn raises the signal again.
            signal.signal(signal.SIGTERM, signal.default_int_handler)
            with suppress(KeyboardInterrupt):
                uvicorn.Server(config).run([listener])


def _prepare(worker: Worker) -> None:
    """Finds what would stop every worker, and drops what has grown too old since the last server."""
    service = worker.service()
    try:
        with closing(LiveActions(worker.live_folder)) as live:
            live.create()
        with suppress(StaleDayError):
            service.tidy()
    except (sqlite3.Error, OSError) as error:
        raise UsageError(
            f"{worker.live_folder}: can't hold live actions: {error}; give --live a local folder"
        ) from None


def _listening(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except OSError as error:
        raise UsageError(f"{host}:{port} can't be used ({error.strerror}); choose another with --port") from None
