"""The ids of a request: from the command line, from a plain list, or from a file of an erasures dataset."""

import csv
from collections.abc import Iterable
from pathlib import Path

from ingest_assets.core import sql
from ingest_assets.core.columns import name_key
from ingest_assets.core.ids import source_id
from ingest_assets.core.kinds import CUSTOMER_COLUMNS
from ingest_assets.core.settings import Settings
from ingest_assets.core.sql import Connection
from ingest_assets.errors import Refused, UsageError
from ingest_assets.events.erasures_job import ErasuresJob
from ingest_assets.events.text_ids import id_text
from ingest_assets.formats.csv.records import DELIMITERS
from ingest_assets.formats.delivered import Delivered
from ingest_assets.formats.landed import DECLARED_FOOTER
from ingest_assets.formats.text import Text
from ingest_assets.formats.values import ValueReader

_HEADINGS = {name_key(name) for name in CUSTOMER_COLUMNS}


def requested_ids(settings: Settings, given: Iterable[str], file: Path | None) -> set[str]:
    """Raises UsageError unless all are valid. Its message gives the id's place, since it may reach a log."""
    written = [(f"customer {number} of those given", text) for number, text in enumerate(given, 1)]
    written += _listed_in(file) if file else []
    if not written:
        raise UsageError(f"{file}: holds no id" if file else "give the customers' ids, or --from-file")
    try:
        return _valid(settings, written)
    except Refused as refusal:
        raise UsageError(str(refusal)) from None


def delivered_ids(job: ErasuresJob, connection: Connection) -> set[str]:
    """Raises Refused unless every row holds a valid id, or is empty."""
    job.define_rows(connection)
    cell, reader = job.customer_cell(), ValueReader(connection, "usable_rows", job.options, "UTC")
    text = f"coalesce({id_text(reader, cell, job.options)}, {reader.text(cell)})"
    cells = ", ".join(f"c{index}::varchar" for index in range(len(job.landed.columns)))
    is_filled = f"trim(concat({cells})) <> '' or _fault is not null"
    is_data = f"_fault is distinct from {sql.literal(DECLARED_FOOTER)}"
    rows = sql.rows(connection, f"select _line, _fault, {text} from landed_rows where {is_data} and ({is_filled})")
    for line, fault, written in rows:
        if fault or not written:
            raise Refused(f"line {line}: {fault or 'has no id'}; nobody was erased, so correct the file")
    return _valid(job.home.settings, [(f"line {line}", written) for line, _, written in rows])


def _valid(settings: Settings, written: Iterable[tuple[str, str]]) -> set[str]:
    ids = set()
    for place, text in written:
        if (customer := source_id(text, settings.customer_ids)) is None:
            wanted = "an id" if settings.customer_ids == "text" else 'a whole number, and `customer_ids` is not "text"'
            raise Refused(f"{place}: is not {wanted}; nobody was erased")
        ids.add(customer)
    return ids


def _listed_in(file: Path) -> list[tuple[str, str]]:
    """One id a line, with or without a heading."""
    try:
        lines = [line.removeprefix("\ufeff") for line in Text(Delivered(file), None).lines()]
        first = next(filter(str.strip, lines), "")
        marks = (mark for mark in DELIMITERS if not _HEADINGS.isdisjoint(map(name_key, first.split(mark))))
        records = csv.reader(lines, delimiter=next(marks, ","), strict=True)
        rows = [(number, row) for number, row in enumerate(records, 1) if "".join(row).strip()]
    except (OSError, Refused, csv.Error) as error:
        raise UsageError(f"{file}: can't be read: {getattr(error, 'strerror', None) or error}") from None
    headings = [name_key(cell) in _HEADINGS for cell in rows[0][1]] if rows else []
    width, column = (len(headings), headings.index(True)) if any(headings) else (1, 0)
    for number, row in rows:
        if len(row) != width:
            raise UsageError(f"{file}, line {number}: has {len(row)} fields; write one id a line, in quotes if need be")
    return [(f"{file}, line {number}", row[column]) for number, row in rows[any(headings) :]]
