"""`ui`: this process becomes `dagster dev`, which stops its own children on Ctrl-C."""

import os
import socket
import sys
from pathlib import Path

from ingest_assets.cli.terminal import say_aside
from ingest_assets.defs.reloading import ADDRESS_VARIABLE
from ingest_assets.errors import UsageError
from ingest_assets.reporting.own_instance import instance_folder
from ingest_assets.storage.home import Home

HOST = "127.0.0.1"


def serve(home: Home, port: int) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        raise UsageError(
            f"port {port} can't be used ({os.strerror(error.errno or 0)}); choose another with --port"
        ) from None
    environment = {
        **os.environ,
        "INGEST_ASSETS_HOME": str(home.root),
        ADDRESS_VARIABLE: f"http://{HOST}:{port}",
        "DAGSTER_HOME": str(instance_folder(home)),
        "PATH": os.pathsep.join((str(Path(sys.executable).parent), os.environ.get("PATH", ""))),
    }
    say_aside(f"Watching {home.csv_inbox}. The UI will be at http://{HOST}:{port}, and Ctrl-C stops it.")
    command = [
        "dagster",
        "dev",
        "-m",
        "ingest_assets.definitions",
        "--host",
        HOST,
        "--port",
        str(port),
        "--log-level",
        "warning",
    ]
    os.execve(sys.executable, [sys.executable, "-W", "ignore:Function `dev_command`", "-m", *command], environment)
