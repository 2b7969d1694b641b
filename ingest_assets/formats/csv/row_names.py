"""R's `write.table` starts each row with its name, for which the header has no field."""

from collections.abc import Sequence

from ingest_assets.formats.csv.records import Record

ASSUMED = (
    "its rows have one field more than its header, and the first was taken for a row name; "
    "if another field lacks its name, set `header` to the names of all"
)


def has_row_names(width: int, rows: Sequence[Record]) -> bool:
    """Whether these rows, the first below a header of that width, start with a name."""
    rows = [row for row in rows if not row.is_open]
    longer = [row for row in rows if len(row.cells) == width + 1]
    # One row in ten may be faulty. An empty last field throughout is a trailing delimiter.
    if 10 * len(longer) < 9 * len(rows) or not any(row.cells[-1].strip() for row in longer):
        return False
    if are_quoted(longer):
        return all(row.cells[0] for row in longer)
    names = [row.cells[0] for row in longer]
    # Unquoted, a time or a measure is more likely the first column's value.
    are_names = all(name.isdecimal() or name[:1].isalpha() for name in names)
    # R numbers a row that it repeats as 1.1.
    are_names = are_names or (names[0] == "1" and all(name.replace(".", "").isdecimal() for name in names))
    return are_names and len(names) == len(set(names)) and (len(names) > 1 or names == ["1"])


def are_quoted(rows: Sequence[Record]) -> bool:
    """R quotes a row's name even where it is a number."""
    return all(row.text.startswith('"') for row in rows)


def are_surely_names(rows: Sequence[Record]) -> bool:
    """Whether they are quoted as only R does it: a writer that quotes every field shows nothing by it."""
    return are_quoted(rows) and any(row.text.count('"') < 2 * len(row.cells) for row in rows)
