"""A real PostgreSQL of the tests' own, on loopback, which a test may stop and start."""

import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path
from uuid import uuid4

import psycopg


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def find_programs():
    """The folder of the server's programs. Debian keeps them off the PATH."""
    found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True), shutil.which("initdb")]
    return Path(found[0]).parent if found[0] else None


class Postgres:
    PASSWORD = "not-for-the-logs"

    def __init__(self, programs):
        self.programs, self.port = programs, free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="postgres-"))
        # PostgreSQL refuses to run as root.
        self.user = "nobody" if os.geteuid() == 0 else None
        if self.user:
            shutil.chown(self.folder, self.user)
        self._run("initdb", "--username=ingest", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync")
        self.running = False

    def _run(self, program, *arguments):
        command = [self.programs / program, "-D", self.folder / "data", *arguments]
        subprocess.run(command, user=self.user, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)

    def start(self):
        if not self.running:
            options = f"-h 127.0.0.1 -p {self.port} -k {self.folder} -c fsync=off"
            self._run("pg_ctl", "-l", self.folder / "log", "-o", options, "--wait", "start")
            self.running = True

    def stop(self):
        if self.running:
            self._run("pg_ctl", "--mode=immediate", "--wait", "stop")
            self.running = False

    def url(self, database):
        return f"postgresql://ingest:{self.PASSWORD}@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        """The URL of an empty database."""
        name = f"test_{uuid4().hex}"
        self.execute(self.url("postgres"), f"create database {name}")
        return self.url(name)

    def execute(self, url, statement):
        with psycopg.connect(url, autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None
