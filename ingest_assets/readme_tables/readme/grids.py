"""Tables whose cells are set apart by pipes, tabs or runs of spaces.

Rows are split here, as many real tables break Markdown's rules: no row of dashes, or one of another width.
"""

import re

from ingest_assets.core.column_types import duckdb_type
from ingest_assets.core.columns import name_key
from ingest_assets.readme_tables.readme.captions import is_glossary, title_of
from ingest_assets.readme_tables.readme.entries import ColumnNote, read_name, stated_type
from ingest_assets.readme_tables.readme.missing_codes import listed_codes
from ingest_assets.readme_tables.readme.outline import Line, flattened

_SUBJECT = "(?:csv|data)?(?:column|col|field|variable|var|attribute|feature|header|property|parameter)s?"
_ROLES = {
    "name": re.compile(f"{_SUBJECT}(?:names?|header|heading)?|names?"),
    "type": re.compile(f"(?:{_SUBJECT}|data|sql|storage|value)?(?:d?type|class)s?"),
    "description": re.compile(
        f"(?:{_SUBJECT}|short|long)?(?:desc.*|definition.*|meaning|explanation|details?|label|contents?)"
    ),
    "unit": re.compile("units?(?:ofmeasure.*)?"),
    "missing": re.compile("(?:missing|null|na|nodata)(?:data|value)?(?:codes?|values?)|missing"),
    "notes": re.compile("notes?|comments?|format|examples?|values|range|levels|nullable|required"),
}
_SPELLED_OUT = re.compile(r"(?:full|long|common) (?:name|form|term|text)|stands for|term|value|expansion", re.I)
_PIPE = re.compile(r"(?<!\\)\|")
_SPACES = re.compile(r"\s{2,}|\t")


def role(title: str) -> str | None:
    """What a table's column, or a line like `Units: kg`, tells of a variable."""
    key = name_key(title[:60])
    return next((name for name, pattern in _ROLES.items() if pattern.fullmatch(key)), None)


def table_at(lines: list[Line], start: int) -> tuple[list[list[str]], int]:
    """The rows of the table that starts at this line, if one does, and the index of the line after it."""
    first = lines[start]
    if first.marker or first.level or not ("|" in first.text or _SPACES.search(first.text)):
        return [], start
    piped = "|" in first.text
    header = _cells(first.text, piped)
    if not (is_header(header) or (piped and (first.ruled or first.text.startswith("|")))):
        return [], start
    end = start + 1
    while end < len(lines) and not lines[end].level:
        line = lines[end]
        is_row = "|" in line.text if piped else _SPACES.search(line.text)
        cells = _cells(line.text, piped)
        is_titled = line.ruled or is_header(cells) or (len(cells) > 1 and cells[1:] == header[1:])
        if not is_row or (line.after_gap and is_titled) or is_glossary_header(line):
            break
        end += 1
    rows = [header]
    for line in flattened([*first.children, *lines[start + 1 : end]]):
        if piped or line.indent <= first.indent + 3:
            rows.append(_cells(line.text, piped))
        else:
            rows[-1][-1] += f" {line.text}"
    return rows, end


def is_header(cells: list[str]) -> bool:
    roles = set(map(role, cells[:20]))
    return "name" in roles and bool(roles & {"type", "description", "unit"}) and not any(map(duckdb_type, cells))


def is_glossary_header(line: Line) -> bool:
    """`Abbreviation  Meaning`. With no gap above, `code  Description` may as well be a column."""
    first, *others = _cells(line.text, "|" in line.text)
    is_title = is_glossary(title_of(first)) and (line.after_gap or first.endswith("s"))
    return is_title and bool(others) and all(role(cell) or _SPELLED_OUT.fullmatch(cell) for cell in others)


def table_entries(rows: list[list[str]], has_header: bool) -> list[ColumnNote]:
    body = rows[has_header:]
    places = _places(rows[0] if has_header else [], body, min(len(rows[0]), 20))
    entries: list[ColumnNote] = []
    for row in body:
        cells = {name: row[place] for name, place in places.items() if place < len(row)}
        name = cells.pop("name", "")
        # A row that is only a name in bold is the title of a group.
        if name and not (name.startswith("**") and len(rows[0]) > 1 and sum(map(bool, row)) == 1):
            entries.append(read_name(name))
        for detail, value in cells.items():
            if entries and (name or detail == "description"):
                add_detail(entries[-1], detail, value)
    return entries


def add_detail(entry: ColumnNote, detail: str | None, value: str) -> None:
    """Adds a value by its `role`."""
    if entry.span:
        add_detail(entry.span, detail, value)
    if detail == "type":
        entry.type = entry.type or stated_type(value)
    elif detail == "missing":
        entry.missing_codes += listed_codes(value)
    elif value.strip(" .-\u2013\u2014") and len(entry.description) < 4000:
        entry.description += f" ({value})" if detail == "unit" else f" {value}"


def _cells(text: str, piped: bool) -> list[str]:
    cells = _PIPE.split(text.removeprefix("|")) if piped else _SPACES.split(text)
    if len(cells) > 1 and not cells[-1]:
        cells.pop()
    return [cell.strip().replace("\\|", "|") for cell in cells]


def _places(header: list[str], body: list[list[str]], width: int) -> dict[str, int]:
    """Where each role is: by its title, else by what the cells hold."""
    places: dict[str, int] = {}
    columns = [[row[place] for row in body[:50] if place < len(row) and row[place]] for place in range(width)]
    # A column of row numbers may be titled `Column`, too.
    free = [place for place, cells in enumerate(columns) if not all(cell.isdigit() for cell in cells)]
    titles = {place: role(header[place]) for place in free if header}
    for place, title in titles.items():
        if title and title != "notes" and title not in places:
            places[title] = place
            free.remove(place)
    if "name" not in places and free:
        places["name"] = free.pop(0)
    typed = [p for p in free if 2 * sum(bool(duckdb_type(cell)) for cell in columns[p]) > len(columns[p])]
    if "type" not in places and typed:
        places["type"] = typed[0]
        free.remove(typed[0])
    if "description" not in places and free:
        places["description"] = max(free, key=lambda place: sum(map(len, columns[place])))
    return dict(sorted(places.items()))
