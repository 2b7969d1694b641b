"""Copying the ledger's attempts to an audit table in PostgreSQL, each exactly once."""

from ingest_assets.intake.ledger import Ledger
from ingest_assets.phrases import counted
from ingest_assets.warehouse.home import Home
from ingest_assets.warehouse.publishing import fingerprint

TABLE = "ingestion_audit"
LOCK_WAIT = "5s"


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
    import sqlalchemy as sa
    from sqlalchemy.dialects.postgresql import insert

    from ingest_assets.integrations import postgres

    url = home.settings.audit_url.get_secret_value()
    copied = ledger.fact(_cursor_name(url)) or 0
    attempts = ledger.attempts(after=copied - 1)
    last_copied = attempts.pop(copied, None)
    table = sa.Table(
        TABLE,
        sa.MetaData(),
        sa.Column("id", sa.Uuid(as_uuid=False), primary_key=True),
        *(sa.Column(name, sa.Text) for name in ("home", "path", "md5", "table_name", "status", "message")),
        *(sa.Column(name, sa.BigInteger) for name in ("size", "rows_appended", "rows_skipped")),
        sa.Column("processed_at", sa.DateTime),
    )
    try:
        with postgres.engine(url, "audit_url").begin() as database:
            database.execute(sa.select(sa.func.set_config("lock_timeout", LOCK_WAIT, True)))
            # Two homes may both find the table missing.
            database.execute(sa.select(sa.func.pg_advisory_xact_lock(sa.func.hashtext(TABLE))))
            table.create(database, checkfirst=True)
            # A table that was dropped, or restored from an older backup, is filled again.
            if last_copied and not database.scalar(sa.select(table.c.id).where(table.c.id == last_copied.id)):
                attempts = ledger.attempts()
            rows = [
                {**attempt.model_dump(), "home": str(home.root), "message": attempt.message.replace("\0", "")}
                for attempt in attempts.values()
            ]
            # A crash before the cursor moves sends rows again, and their ids keep them out.
            database.execute(insert(table).on_conflict_do_nothing(), rows)
    except sa.exc.SQLAlchemyError as error:
        behind = counted(len(attempts), "attempt")
        return f"the audit table is {behind} behind, and will catch up: {postgres.cause(error, url)}"
    ledger.set_fact(_cursor_name(url), max(attempts))
    return None
