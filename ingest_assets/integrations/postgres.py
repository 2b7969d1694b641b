"""Connecting to PostgreSQL without ever showing the password."""

from typing import Any

import psycopg
import sqlalchemy as sa

from ingest_assets.errors import UsageError, first_line

# Without these, a server that vanishes without closing its socket would hang the run.
PATIENCE = {"connect_timeout": 5, "keepalives_idle": 30, "keepalives_interval": 10, "keepalives_count": 3}


def _address(url: str, setting: str) -> sa.URL:
    try:
        address = sa.make_url(url)
    except (sa.exc.ArgumentError, ValueError):
        address = None
    if not address or address.get_backend_name() not in ("postgres", "postgresql"):
        raise UsageError(f"{setting}: must look like postgresql://user@host/database")
    return address.set(drivername="postgresql+psycopg")


def engine(url: str, setting: str) -> sa.Engine:
    return sa.create_engine(_address(url, setting), poolclass=sa.NullPool, connect_args=PATIENCE)


def connect(url: str, setting: str) -> psycopg.Connection[Any]:
    address = _address(url, setting)
    parts = address.translate_connect_args(username="user", database="dbname")
    return psycopg.connect(**{**PATIENCE, **parts, **address.query})


def cause(error: Exception, url: str) -> str:
    text = first_line(getattr(error, "orig", None) or error)
    address = sa.make_url(url)
    # An unescaped @ in a password puts the rest of it into the host.
    secrets = [address.password, address.query.get("password"), (address.host or "").rpartition("@")[0]]
    for secret in filter(None, secrets):
        text = text.replace(str(secret), "***")
    return text
