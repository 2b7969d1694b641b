"""Copying the ledger's attempts to an audit table in PostgreSQL, each exactly once."""

from ingest_assets.core.fingerprints import fingerprint
from ingest_assets.core.phrases import counted
from ingest_assets.errors import IngestError, in_full
from ingest_assets.landing.ledger import Ledger
from ingest_assets.storage.home import Home

TABLE = "ingestion_audit"
LOCK_WAIT = "5s"
_COLUMNS = {
    "id": "uuid primary key",
    **dict.fromkeys(("home", "path", "md5", "table_name", "status", "message"), "text"),
    **dict.fromkeys(("size", "rows_appended", "rows_skipped"), "bigint"),
    "processed_at": "timestamp",
}


def _cursor_name(url: str) -> str:
    """Another address starts from the first attempt. The ledger never holds the address itself."""
    return f"audited {fingerprint(url.rpartition('@')[2].partition('?')[0])}"


def is_behind(home: Home, ledger: Ledger) -> bool:
    url = home.settings.audit_url
    return url is not None and (ledger.fact(_cursor_name(url.get_secret_value())) or 0) < ledger.last_attempt()


def catch_up(home: Home, ledger: Ledger) -> str | None:
    """Returns a warning if the copy is still behind."""
    if not (home.settings.audit_url and is_behind(home, ledger)):
        return None
    from ingest_assets.sources import postgres

    url = home.settings.audit_url.get_secret_value()
    copied = ledger.fact(_cursor_name(url)) or 0
    attempts = ledger.attempts(after=copied - 1)
    last_copied = attempts.pop(copied, None)
    try:
        with postgres.connected(url) as database:
            database.execute("select set_config('lock_timeout', %s, true)", [LOCK_WAIT])
            # Two homes may both find the table missing.
            database.execute("select pg_advisory_xact_lock(hashtext(%s))", [TABLE])
            # Not `if not exists`, which needs the right to create tables even when this one is there.
            if database.execute("select 1 where to_regclass(%s) is null", [TABLE]).fetchone():
                database.execute(f"create table {TABLE} ({', '.join(map(' '.join, _COLUMNS.items()))})")
            # A table that was dropped, or restored from an older backup, is filled again.
            if (
                last_copied
                and not database.execute(f"select 1 from {TABLE} where id = %s", [last_copied.id]).fetchone()
            ):
                attempts = ledger.attempts()
            rows = [
                attempt.model_dump()
                | {"home": str(home.root), "message": in_full(attempt.problem or attempt.message).replace("\0", "")}
                for attempt in attempts.values()
            ]
            # A crash before the cursor moves sends rows again, and their ids keep them out.
            values = ", ".join(f"%({name})s" for name in _COLUMNS)
            insert = f"insert into {TABLE} ({', '.join(_COLUMNS)}) values ({values}) on conflict do nothing"
            database.cursor().executemany(insert, rows)
    except IngestError as error:
        return f"the audit table is {counted(len(attempts), 'attempt')} behind, and will catch up: {error}"
    ledger.set_fact(_cursor_name(url), max(attempts))
    return None
