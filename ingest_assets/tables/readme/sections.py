"""Walks a README's outline, and gathers each list and table under the section that it belongs to."""

from dataclasses import dataclass, field

from ingest_assets.tables.readme import captions
from ingest_assets.tables.readme.entries import Entry, read_entry, read_name
from ingest_assets.tables.readme.grids import add_detail, is_header, role, table_at, table_entries
from ingest_assets.tables.readme.missing_codes import caption_codes, listed_codes, mentioned_codes
from ingest_assets.tables.readme.outline import Line, flattened

_MAX_TITLE_WORDS = 6
_MAX_NAME_WORDS = 12


@dataclass(eq=False, slots=True)
class Section:
    """What stands under a heading, a caption or a bullet."""

    parent: "Section | None" = None
    label: str = ""
    files: list[str] = field(default_factory=list)
    announces: bool = False
    """Whether its own title says that columns follow."""
    headed: bool = False
    """Whether that, or a title above it, does."""
    aside: bool = False
    lists: dict[str, list[Entry]] = field(default_factory=dict)
    """By style: a list's marker, or `table` or `dictionary` (a table titled as one) and a number."""
    prose: list[str] = field(default_factory=list)
    missing_codes: list[str] = field(default_factory=list)
    children: list["Section"] = field(default_factory=list)

    def child(self, text: str, files: list[str]) -> "Section":
        title = captions.title_of(text)
        announces = captions.is_schema_title(title)
        aside = not announces and not files and captions.is_aside(title)
        announces = announces or (captions.mentions_schema(title) and (not aside or "following" in title))
        subject = captions.subject_of(title)
        is_short = len(subject.split()) <= _MAX_TITLE_WORDS
        # A title that ends in a file name may be a file name with spaces in it.
        if len(files) == 1 and subject.endswith(f" {files[0]}") and is_short:
            files = [*files, subject]
        label = files[0] if files else subject if is_short and not self.files else ""
        section = Section(self, label or self.label, files or self.files, announces)
        section.aside = aside and not announces
        section.headed = announces or (self.headed and not aside)
        self.children.append(section)
        return section


def read_sections(lines: list[Line]) -> Section:
    root = Section()
    _Siblings(root).read(lines)
    return root


class _Siblings:
    """Reads the lines of one level, where a caption holds until the next caption of its rank."""

    def __init__(self, parent: Section) -> None:
        # From the widest to the narrowest: about a file, about its columns, about some of them.
        self.parent = self.topic = self.schema = self.current = parent
        self.last: Entry | None = None
        self.last_marker = ""
        self.in_codes = False

    def read(self, lines: list[Line]) -> None:
        index = 0
        while index < len(lines):
            rows, end = table_at(lines, index)
            if rows:
                self._table(rows, lines[index].ruled or is_header(rows[0]))
            else:
                self._line(lines[index], lines[index + 1] if index + 1 < len(lines) else None)
            index = max(end, index + 1)

    def _table(self, rows: list[list[str]], has_header: bool) -> None:
        style = "dictionary" if is_header(rows[0]) else "table"
        self.current.lists[f"{style} {len(self.current.lists)}"] = table_entries(rows, has_header)
        self.last, self.in_codes = None, False

    def _line(self, line: Line, following: Line | None) -> None:
        entry = read_entry(line.text)
        if not entry.type and (self._missing_codes(line) or self._caption(line, entry, following)):
            self.last = None
        elif line.level:
            self._heading(line, entry)
        elif self.last and self._continues(line, entry, self.last):
            _describe(self.last, [line])
        elif self._is_entry(line, entry, following):
            self._add(line, entry)
        else:
            self._prose(line, following)

    def _missing_codes(self, line: Line) -> bool:
        codes = caption_codes(captions.title_of(line.text) if line.level else line.text)
        if codes is None:
            codes = listed_codes(line.text) if self.in_codes and not line.level else []
            self.in_codes = bool(codes)
            if not codes:
                return False
        else:
            self.in_codes = not codes and not line.children
            self.schema = self.current = self.topic
        for child in flattened(line.children):
            codes += listed_codes(child.text.lstrip("| ").replace("|", "=")) + mentioned_codes(child.text)
        self.topic.missing_codes += codes
        return True

    def _caption(self, line: Line, entry: Entry, following: Line | None) -> bool:
        """Opens the section, if the line names a file or announces columns."""
        title = captions.title_of(line.text)
        files = captions.files_in(line.text)
        in_list = bool(self.last and self.last_marker == line.marker and self.current.headed)
        if captions.is_template_field(line.text):
            self.schema = self.current = self.topic
            return True
        if captions.is_schema_title(title) and not (in_list and entry.description):
            if not line.level and entry.description and not files and not _introduces(line, following):
                return self._names_in_line(entry)
            if files or captions.subject_of(title):
                self.topic = self.parent
            self.schema = self.current = self.topic.child(line.text, files)
        elif (
            captions.is_file_field(title) and (files or not line.marker) and not (in_list and not files)
        ) or (files and (line.level or captions.files_in(entry.name)) and self._changes_file(line, entry)):
            self.topic = self.schema = self.current = self.parent.child(line.text, files)
            self.topic.prose.append(entry.description if entry.name in files else "")
        else:
            return False
        _Siblings(self.current).read(line.children)
        if line.marker == "bullet" and files and not captions.is_file_field(title):
            self.topic = self.schema = self.current = self.parent
        return True

    def _changes_file(self, line: Line, entry: Entry) -> bool:
        """A sentence under one file's title may mention another."""
        is_title = bool(line.level) or (len(entry.name.split()) == 1 and not entry.description)
        if self.last and not line.after_gap and not line.marker and not is_title:
            return False
        return is_title or not self.topic.files or any(self.schema.lists) or any(self.current.lists)

    def _names_in_line(self, entry: Entry) -> bool:
        """`Columns: id, name, price`."""
        names = entry.description.rstrip(".").split(",")
        if len(names) > 1:
            self.topic.child(entry.name, []).lists["names"] = [read_name(name) for name in names]
        return True

    def _heading(self, line: Line, entry: Entry) -> None:
        is_column = entry.type or (not entry.description and _only_details(line.children))
        if self.parent.headed and is_column and not captions.is_aside(line.text):
            _describe(entry, line.children)
            self.parent.lists.setdefault("heading", []).append(entry)
        else:
            self.topic = self.schema = self.current = self.parent
            _Siblings(self.parent.child(line.text, [])).read(line.children)

    def _continues(self, line: Line, entry: Entry, last: Entry) -> bool:
        """Whether the line is more of the last description, although it is not indented."""
        if line.marker:
            is_detail = role(entry.name) not in (None, "name") or entry.name.isdigit()
            return not self.last_marker and not line.after_gap and is_detail
        if line.after_gap or self.last_marker:
            return not line.after_gap
        if entry.type or entry.quoted or not last.separator:
            return False
        if entry.separator == last.separator:
            return entry.name[:1].islower() and len(entry.name.split()) > 3
        return not entry.separator or " " in entry.name or entry.name.isdigit() or entry.separator == ","

    def _is_entry(self, line: Line, entry: Entry, following: Line | None) -> bool:
        words = len(entry.name.split())
        if not words or (words > _MAX_NAME_WORDS and not entry.quoted and not entry.type):
            return False
        if line.marker or entry.type:
            return True
        if entry.description:
            is_sentence = entry.separator in (",", " ") and not self.current.headed and not entry.quoted
            is_note = entry.name in ("Note", "NB") and line.after_gap
            return not is_sentence and not is_note and words <= _MAX_TITLE_WORDS
        if line.children:
            return words <= _MAX_TITLE_WORDS and self.current.headed and _only_details(line.children)
        is_between = bool(self.last and not line.after_gap)
        return is_between or (self.current.headed and words == 1 and not _introduces(line, following))

    def _add(self, line: Line, entry: Entry) -> None:
        is_group = not entry.type and not entry.description and _has_columns(line.children)
        if is_group or (line.children and not self.current.headed and not entry.type):
            nested = self.current.child(entry.name, [])
            nested.aside = nested.aside or self.current.aside or not is_group
            _Siblings(nested).read(line.children)
        if not is_group:
            _describe(entry, line.children)
            self.current.lists.setdefault(line.marker, []).append(entry)
            self.last, self.last_marker = entry, line.marker

    def _prose(self, line: Line, following: Line | None) -> None:
        self.last = None
        self.topic.missing_codes += mentioned_codes(line.text)
        if line.text.isupper() and line.after_gap and not (self.current.headed and " " not in line.text):
            self.topic = self.schema = self.current = self.parent.child(line.text, [])
        elif _introduces(line, following):
            is_sentence = len(line.text.split()) > _MAX_TITLE_WORDS or line.text.endswith(".")
            # The sentence between a heading and its first list is no title.
            if not (is_sentence and self.current.announces and not self.current.lists):
                self.current = self.schema.child(line.text, [])
            self.topic.prose.append(line.text if line.text.endswith(".") else "")
        else:
            self.current.prose.append(line.text)
        _Siblings(self.current).read(line.children)


def _introduces(line: Line, following: Line | None) -> bool:
    if line.children or line.text.rstrip("*_").endswith(":"):
        return True
    return bool(following and (following.marker not in ("", line.marker) or following.text.startswith("|")))


def _only_details(lines: list[Line]) -> bool:
    """Whether the lines could all be about one column."""
    entries = ((line, read_entry(line.text)) for line in lines[:50])
    listed = [e for line, e in entries if line.marker or line.level or e.type or e.separator == ":"]
    is_table = any(line.text.startswith("|") or line.ruled for line in lines[:50])
    return (
        bool(lines)
        and not is_table
        and all(role(e.name) not in (None, "name") or e.name.isdigit() for e in listed)
    )


def _has_columns(lines: list[Line]) -> bool:
    """Whether the lines under a bare name are columns, and not its details or its value codes."""
    if not lines or _only_details(lines):
        return False
    entries = [read_entry(line.text) for line in lines[:50]]
    if any(role(entry.name) in ("type", "description") and not entry.type for entry in entries[:1]):
        return False
    names = [
        e
        for e in entries
        if e.type or (e.description and len(e.name) > 1 and not e.name.lstrip("-").isdigit())
    ]
    return 2 * len(names) > len(entries) or bool(table_at(lines, 0)[0])


def _describe(entry: Entry, lines: list[Line]) -> None:
    for line in flattened(lines):
        detail = read_entry(line.text)
        kind = role(detail.name) if detail.description else None
        if kind in (None, "name", "notes"):
            add_detail(entry, None, line.text)
        else:
            add_detail(entry, kind, detail.description)
