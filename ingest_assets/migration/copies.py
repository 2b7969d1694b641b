"""Correcting the landed copies of the first release, whose readers knew no units, row names or INT96 times.

Format 2 noted such corrections beside a copy, and applied them at each read. Here they are written into it.
"""

import re
from pathlib import Path

from ingest_assets.core import sql
from ingest_assets.core.datasets import Dataset
from ingest_assets.core.fingerprints import checksum
from ingest_assets.core.sql import Connection
from ingest_assets.formats import format_of
from ingest_assets.formats.csv import Csv, row_names, units
from ingest_assets.formats.csv.dialect import Dialect
from ingest_assets.formats.csv.landed_footer import with_footer_warning
from ingest_assets.formats.csv.records import DELIMITERS, records
from ingest_assets.formats.landed import UNITS, Landed, landed_rows, with_faults
from ingest_assets.formats.limits import HEAD_LINES
from ingest_assets.formats.parquet import decoded_rows
from ingest_assets.formats.parquet_types import with_instants
from ingest_assets.landing.copies import is_sound, new_copy_names, take_in
from ingest_assets.landing.ledger import Ledger
from ingest_assets.landing.records import FileRecord, Version
from ingest_assets.sources.source import stat_of
from ingest_assets.storage.partitions import flush

_ODD_QUOTING = r'[\r\n]|\\"'
_NOTED = ("edition", "units_line", "row_names_delimiter", "clean")


def correct_copies(ledger: Ledger, connection: Connection) -> None:
    """A file at a time, each in one transaction of the ledger."""
    _add_checksums(ledger, connection)
    for file in list(ledger.files.values()):
        if due := [version for version in file.versions if (version.landed.model_extra or {}) != {"edition": 3}]:
            for version in due:
                if is_sound(ledger, version.copy_name):
                    _correct(ledger, file, version, connection)
            ledger.save([file])


def _add_checksums(ledger: Ledger, connection: Connection) -> None:
    """A copy gets one if all its rows can be read. Any other is found to be damaged by the run."""
    rows = {version.copy_name: version.landed.rows for file in ledger.files.values() for version in file.versions}
    bare = [copy for copy in ledger.copies.values() if copy.name in rows and not copy.checksum]
    for copy in bare:
        if (file := ledger.home.landed / copy.name).exists() and decoded_rows(connection, file) == rows[copy.name]:
            copy.checksum, copy.stat = checksum(file), stat_of(file)
    ledger.save_copies(bare)


def _correct(ledger: Ledger, file: FileRecord, version: Version, connection: Connection) -> None:
    noted, copy = version.landed.model_extra or {}, ledger.home.landed / version.copy_name
    landed = Landed(**version.landed.model_dump(exclude=set(_NOTED)))
    units_line, delimiter = noted.get("units_line"), noted.get("row_names_delimiter")
    name, is_first_edition = file.path.lower(), noted.get("edition", 1) == 1
    if is_first_edition and not (name.endswith(Csv.endings) and format_of(name) != "json"):
        landed = with_instants(connection, copy, landed)
    elif is_first_edition:
        options = ledger.home.settings.section_of(version.typed.dataset if version.typed else "")
        delimiter, warnings = _row_names_delimiter(connection, copy, landed, options)
        landed = landed.model_copy(update={"is_csv": True, "warnings": [*landed.warnings, *warnings]})
        landed = with_footer_warning(connection, copy, landed)
        units_line = _units_line(connection, _rows(copy, landed, delimiter), len(landed.columns))
        is_doubtful = units_line or delimiter or _has_odd_quoting(connection, copy, landed)
        if is_doubtful and file.in_inbox and version.md5 == file.md5:
            version.reading = ""  # so that the file is read again, which does it better
    if units_line or delimiter:
        rows = _rows(copy, landed.model_copy(update={"footer_line": None}), delimiter)
        rows = with_faults(rows, len(landed.columns), f"when _line = {units_line or -1} then {sql.literal(UNITS)}")
        staged, [version.copy_name] = ledger.home.stage() / "copy.parquet", new_copy_names(ledger, 1)
        sql.write(connection, f"select * exclude (_copy) from ({rows})", staged)
        take_in(ledger, staged, version.copy_name)
        flush(ledger.home.landed / version.copy_name, ledger.home.landed)
        landed = landed.model_copy(update={"first_line": None, "has_gaps": False, "packed": []})
    version.landed = landed.model_copy(update={"edition": 3})


def _has_odd_quoting(connection: Connection, copy: Path, landed: Landed) -> bool:
    """Whether it shows signs of a stray or escaped quote. Only its file can tell."""
    texts = [f"c{index}" for index in range(len(landed.columns)) if index not in landed.packed]
    found = " or ".join(f"regexp_matches({text}, $signs)" for text in [*texts, "_text"])
    query = f"select 1 from ({landed_rows([copy], landed)}) where {found} limit 1"
    return landed.first_line is None and bool(sql.rows(connection, query, signs=_ODD_QUOTING))


def _units_line(connection: Connection, rows: str, width: int) -> int | None:
    head = sql.rows(connection, f"from ({rows}) where _fault is null or _short limit {units.ROWS_COMPARED + 1}")
    cells = [[cell or "" for cell in row[:width]] for row in head]
    return head[0][width] if head and units.is_units_row(cells[0], cells[1:]) else None


def _row_names_delimiter(
    connection: Connection, copy: Path, landed: Landed, options: Dataset
) -> tuple[str | None, list[str]]:
    """The delimiter, if the rows with one field too many start with a name; and the warnings that go with that."""
    if landed.first_line is not None or options.header:
        return None, []
    head = sql.rows(connection, f"select _text from ({landed_rows([copy], landed)}) limit {HEAD_LINES}")
    texts = [text for (text,) in head if text and "\n" not in text and text.count('"') % 2 == 0]
    for delimiter in [options.delimiter] if options.delimiter else DELIMITERS:
        rows = [record for text in texts for record in records([text], Dialect(delimiter))]
        if 10 * len(texts) >= 9 * len(head) and row_names.has_row_names(len(landed.columns), rows):
            return delimiter, [] if row_names.are_surely_names(rows) else [row_names.ASSUMED]
    return None, []


def _rows(copy: Path, landed: Landed, delimiter: str | None) -> str:
    """Without row names: each cell moves one place to the left, and the last comes from the row as written."""
    rows, width = landed_rows([copy], landed), len(landed.columns)
    if not delimiter:
        return rows
    is_named = f"stored._fault = 'too many fields: {width + 1}, not {width}'"
    end = re.escape(delimiter)
    field = f'"(?:[^"]|"")*"|[^{end}]*'
    written = f"regexp_extract(stored._text, {sql.literal(f'^(?:(?:{field}){end})*({field})$')}, 1)"
    last = rf"""nullif(replace(regexp_replace({written}, '(?s)^"(.*)"$', '\1'), '""', '"'), '')"""
    moved = [*(f"stored.c{index}" for index in range(1, width)), last]
    changed = {f"c{index}": cell for index, cell in enumerate(moved)} | {"_fault": "null", "_text": "null"}
    cells = (f"case when {is_named} then {new} else stored.{name} end as {name}" for name, new in changed.items())
    return f"select * replace ({', '.join(cells)}) from ({rows}) as stored"
