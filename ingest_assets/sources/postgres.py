"""Connecting to PostgreSQL without ever showing the password. libpq parses the address."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote, unquote

import psycopg
from psycopg.conninfo import conninfo_to_dict

from ingest_assets.errors import IngestError, first_line

# Without these, a server that vanishes without closing its socket would hang the run.
PATIENCE = {"connect_timeout": 5, "keepalives_idle": 30, "keepalives_interval": 10, "keepalives_count": 3}
# The parts of an address that decide which rows a table's name stands for.
_IDENTIFYING = ("service", "host", "hostaddr", "port", "dbname", "user", "options")
# Digits and then a slash or a comma are a port, not the start of a password.
_PASSWORD = re.compile(r"^(\w+://[^:/@\[]*:)(?!\d+[/,?][^@]*=[^@]*@)([^@]*)(?=@)")


@contextmanager
def connected(url: str) -> Iterator[psycopg.Connection[Any]]:
    """One transaction. Whatever goes wrong in it comes out as an IngestError that holds no password."""
    parts = _parts(url)
    try:
        with psycopg.connect(**{**PATIENCE, **parts}) as connection:
            yield connection
    except (psycopg.Error, UnicodeError) as error:
        text = first_line(error)
        # An unescaped @ in a password puts the rest of it into the host.
        for secret in filter(None, (parts.get("password"), parts.get("host", "").rpartition("@")[0])):
            text = text.replace(secret, "***")
        raise IngestError(text) from None


def identity(url: str) -> list[object]:
    """The server, database and role, whatever the password and the ways of connecting."""
    parts = {"port": "5432", **_parts(url)}
    return [parts.get(name) for name in _IDENTIFYING]


def _parts(url: str) -> dict[str, Any]:
    # As SQLAlchemy spells addresses: with a driver's name, and a password whose / and % are not escaped.
    url = re.sub(r"^(\w+)\+\w+://", r"\1://", url)
    url = _PASSWORD.sub(lambda match: match[1] + quote(unquote(match[2]), safe=""), url)
    try:
        return conninfo_to_dict(url)
    except (psycopg.Error, ValueError):
        # libpq's own words would repeat the address.
        raise IngestError("the address can't be parsed; write it like postgresql://user@host/database") from None
