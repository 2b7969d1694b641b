"""The lines nested under a name: more about that column, or columns of their own."""

from ingest_assets.readme_tables.readme.entries import ColumnNote, read_entry
from ingest_assets.readme_tables.readme.grids import add_detail, role, table_at
from ingest_assets.readme_tables.readme.outline import Line, flattened


def only_details(lines: list[Line]) -> bool:
    """Whether the lines could all be about one column."""
    entries = ((line, read_entry(line.text)) for line in lines[:50])
    listed = [e for line, e in entries if line.marker or line.level or e.type or e.separator in (":", "=")]
    is_table = any(line.text.startswith("|") or line.ruled for line in lines[:50])
    return bool(lines) and not is_table and all(role(e.name) not in (None, "name") or e.name.isdigit() for e in listed)


def has_columns(lines: list[Line]) -> bool:
    """Whether the lines under a bare name are columns, and not its details or its value codes."""
    if not lines or only_details(lines):
        return False
    entries = [read_entry(line.text) for line in lines[:50]]
    if any(role(entry.name) in ("type", "description") and not entry.type for entry in entries[:1]):
        return False
    names = [e for e in entries if e.type or (e.description and len(e.name) > 1 and not e.name.lstrip("-").isdigit())]
    return 2 * len(names) > len(entries) or bool(table_at(lines, 0)[0])


def describe(entry: ColumnNote, lines: list[Line]) -> None:
    for line in flattened(lines):
        detail = read_entry(line.text)
        kind = role(detail.name) if detail.description else None
        if kind in (None, "name", "notes"):
            add_detail(entry, None, line.text)
        else:
            add_detail(entry, kind, detail.description)
