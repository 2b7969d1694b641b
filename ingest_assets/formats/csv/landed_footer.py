"""Applying `footer_rows` to a landed copy, so that changing it needs no file. The copy's bytes stay as they are."""

from pathlib import Path

from ingest_assets.core import sql
from ingest_assets.formats.csv import footer
from ingest_assets.formats.landed import A_NOTE, A_TOTAL, Landed, landed_rows


def with_footer_rows(connection: sql.Connection, copy: Path, landed: Landed, footer_rows: int | None) -> Landed:
    """The copy with that many rows as its footer, or with the footer that it was read with."""
    line = None
    if footer_rows is not None and footer_rows != landed.footer_rows:
        last = f"select _line from ({landed_rows([copy], landed)}) order by _line desc limit {footer_rows or 1}"
        [(first,)] = sql.rows(connection, f"select min(_line) from ({last})")
        line = (first or 0) + (footer_rows == 0)
    if line == landed.footer_line:
        return landed
    return with_footer_warning(connection, copy, landed.model_copy(update={"footer_line": line}))


def with_footer_warning(connection: sql.Connection, copy: Path, landed: Landed) -> Landed:
    def guessed(footer_line: int | None) -> list[str]:
        rows = landed_rows([copy], landed.model_copy(update={"footer_line": footer_line}))
        query = f"select _line from ({rows}) where list_contains($guessed, _fault) order by _line"
        return footer.warnings([line for (line,) in sql.rows(connection, query, guessed=[A_NOTE, A_TOTAL])])

    as_read = guessed(None)
    others = [warning for warning in landed.warnings if warning not in as_read]
    return landed.model_copy(update={"warnings": [*others, *guessed(landed.footer_line)]})
