"""Walks a README's outline, and gathers each list and table under the section that it belongs to."""

from ingest_assets.readme_tables.readme import captions
from ingest_assets.readme_tables.readme.entries import ColumnNote, names_in_row, read_entry
from ingest_assets.readme_tables.readme.grids import is_glossary_header, is_header, role, table_at, table_entries
from ingest_assets.readme_tables.readme.missing_codes import caption_codes, listed_codes, mentioned_codes
from ingest_assets.readme_tables.readme.nested import describe, has_columns, only_details
from ingest_assets.readme_tables.readme.outline import Line, flattened
from ingest_assets.readme_tables.readme.sections import MAX_TITLE_WORDS, Section

_MAX_NAME_WORDS = 12


def read_sections(lines: list[Line]) -> Section:
    root = Section()
    _Siblings(root).read(lines)
    return root


class _Siblings:
    """Reads the lines of one level, where a caption holds until the next caption of its rank."""

    def __init__(self, parent: Section) -> None:
        # From the widest to the narrowest: about a file, about its columns, about some of them.
        self.parent = self.topic = self.schema = self.current = parent
        self.last: ColumnNote | None = None
        self.last_marker = ""
        self.is_tight = False
        self.in_codes = False

    def read(self, lines: list[Line]) -> None:
        index = 0
        while index < len(lines):
            rows, end = table_at(lines, index)
            is_glossary = self._opens_glossary(lines[index])
            if is_glossary:
                self._glossary(lines[index])
            if rows:
                self._table(rows, lines[index].ruled or is_header(rows[0]))
            elif is_glossary:
                _Siblings(self.current).read(lines[index].children)
            else:
                self._line(lines[index], lines[index + 1] if index + 1 < len(lines) else None)
            index = max(end, index + 1)

    def _opens_glossary(self, line: Line) -> bool:
        """Whether a list of columns ends here, and one of abbreviations or codes begins."""
        entries = next(reversed(self.current.lists.values()), [])
        if line.level or line.marker or not any(entry.description for entry in entries[-2:]):
            return False
        title = captions.title_of(line.text)
        if caption_codes(line.text) is not None or captions.files_in(line.text) or captions.mentions_schema(title):
            return False
        # A lone name with its description nested below is a column.
        is_title = line.after_gap and not line.children and not read_entry(line.text).description
        return is_glossary_header(line) or (is_title and captions.is_glossary(title))

    def _glossary(self, line: Line) -> None:
        self.last, self.current = None, self.schema.child(line.text, [])
        self.current.aside, self.current.headed = True, False

    def _table(self, rows: list[list[str]], has_header: bool) -> None:
        style = "dictionary" if is_header(rows[0]) else "table"
        self.current.lists[f"{style} {len(self.current.lists)}"] = table_entries(rows, has_header)
        self.last, self.in_codes = None, False

    def _line(self, line: Line, following: Line | None) -> None:
        entry = read_entry(line.text)
        opens_list = not self.last and not line.marker
        if not entry.type and (self._missing_codes(line) or self._caption(line, entry, following)):
            self.last = None
        elif line.level:
            self._heading(line, entry)
        elif opens_list and self.current.announces and (row := names_in_row(line.text)):
            self.current.lists.setdefault("row", []).extend(row)
        elif self.last and self._continues(line, entry, self.last):
            describe(self.last, [line])
        elif opens_list and entry.name == "Description" and self.current.files and not self.current.announces:
            self.topic.prose.append(entry.description)
            self.topic.missing_codes += mentioned_codes(entry.description)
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

    def _caption(self, line: Line, entry: ColumnNote, following: Line | None) -> bool:
        """Opens the section, if the line names a file or announces columns."""
        title = captions.title_of(line.text)
        files = captions.files_in(line.text)
        if captions.is_template_field(line.text):
            self.schema = self.current = self.topic
            return True
        if captions.is_schema_title(title) and not self._is_column(line, entry, following):
            starts_list = not line.level and not files and _starts_list(entry.description)
            is_whole = bool(files) or not (starts_list or captions.is_variable_list(title))
            if files:
                self.topic = self.parent
            self.schema = self.current = self.topic.child(line.text if is_whole else "Variables", files)
            if starts_list:
                self.last = None
                self._line(Line(entry.description), None)
        elif self._is_about_file(line, entry, files):
            self.topic = self.schema = self.current = self.parent.child(line.text, files)
            self.topic.prose.append(entry.description if entry.name in files else "")
        else:
            return False
        _Siblings(self.current).read(line.children)
        if line.marker == "bullet" and files and not captions.is_file_field(title):
            self.topic = self.schema = self.current = self.parent
        return True

    def _is_about_file(self, line: Line, entry: ColumnNote, files: list[str]) -> bool:
        if captions.is_file_field(captions.title_of(line.text)):
            # A column, too, may be called `file`.
            in_schema = self._in_list(line) or (self.current.announces and not self.current.lists)
            stands_out = files and line.after_gap and not line.marker
            return bool(line.level or stands_out or (not in_schema and (files or not line.marker)))
        if not files or not (line.level or captions.files_in(entry.name)):
            return False
        has_open_caption = self.topic.files and not self.topic.has_lists and "".join(self.topic.prose)[-1:].isalnum()
        is_its_end = has_open_caption and not line.after_gap and not line.marker
        if line.level or (len(entry.name.split()) == 1 and not entry.description and not is_its_end):
            return True
        # A wrapped description, or a sentence between a file's title and its list, may mention another file.
        is_wrapped = self.last and not line.after_gap and not line.marker
        return not is_wrapped and (not self.topic.files or self.topic.has_lists)

    def _in_list(self, line: Line) -> bool:
        return self.last is not None and self.last_marker == line.marker

    def _is_column(self, line: Line, entry: ColumnNote, following: Line | None) -> bool:
        """A column, too, may be called `fields` or `schema`."""
        if line.level or captions.is_variable_list(entry.name) or line.text.rstrip("*_").endswith(":"):
            return False
        in_list = self._in_list(line)
        if not entry.description:
            return in_list and bool(line.marker) and not line.children
        is_caption = entry.other_name or names_in_row(entry.description) or _introduces(line, following)
        return (in_list and (self.current.headed or bool(line.marker))) or not is_caption

    def _heading(self, line: Line, entry: ColumnNote) -> None:
        is_column = entry.type or (not entry.description and only_details(line.children))
        if self.parent.headed and is_column and not captions.is_aside(line.text):
            describe(entry, line.children)
            self.parent.lists.setdefault("heading", []).append(entry)
        else:
            self.topic = self.schema = self.current = self.parent
            _Siblings(self.parent.child(line.text, [])).read(line.children)

    def _continues(self, line: Line, entry: ColumnNote, last: ColumnNote) -> bool:
        """Whether the line is more of the last description, although it is not indented."""
        if line.marker:
            is_detail = role(entry.name) not in (None, "name") or entry.name.isdigit()
            return not self.last_marker and not line.after_gap and is_detail
        if line.after_gap or self.last_marker:
            return not line.after_gap
        if entry.span and entry.span.separator == last.separator:
            return False
        if entry.type or entry.quoted or not last.separator:
            return False
        if entry.separator == last.separator:
            return entry.name[:1].islower() and len(entry.name.split()) > 3
        return not entry.separator or " " in entry.name or entry.name.isdigit() or entry.separator == ","

    def _is_entry(self, line: Line, entry: ColumnNote, following: Line | None) -> bool:
        words = len(entry.name.split())
        if not words or (words > _MAX_NAME_WORDS and not entry.quoted and not entry.type):
            return False
        if line.marker or entry.type:
            return True
        if entry.description:
            stands_apart = entry.quoted or (words == 1 and line.text.startswith(f"{entry.name}\t"))
            is_sentence = entry.separator in (",", " ") and not self.current.headed and not stands_apart
            is_note = line.after_gap and (
                entry.name in ("Note", "NB") or (self.is_tight and captions.is_aside(entry.name))
            )
            return not is_sentence and not is_note and words <= MAX_TITLE_WORDS
        if line.children:
            return words <= MAX_TITLE_WORDS and self.current.headed and only_details(line.children)
        if self.last and not line.after_gap:
            return True
        if self.last and self.last.description:
            return False
        # The first of a list of bare names.
        is_name = words == 1 or (words < 4 and following is not None and not following.after_gap)
        return self.current.headed and is_name and not _introduces(line, following)

    def _add(self, line: Line, entry: ColumnNote) -> None:
        is_group = not entry.type and not entry.description and has_columns(line.children)
        if is_group or (line.children and not self.current.headed and not entry.type):
            nested = self.current.child(entry.name, [])
            nested.aside = nested.aside or self.current.aside or not is_group
            _Siblings(nested).read(line.children)
        if not is_group:
            describe(entry, line.children)
            self.current.lists.setdefault(line.marker, []).append(entry)
            self.is_tight = bool(self.last) and not line.after_gap
            self.last, self.last_marker = entry, line.marker

    def _prose(self, line: Line, following: Line | None) -> None:
        self.last = None
        self.topic.missing_codes += mentioned_codes(line.text)
        is_word = " " not in line.text and not line.text.endswith((".", ":"))
        is_title = captions.is_aside(line.text) if is_word and self.current.headed else line.text.isupper()
        if is_title and line.after_gap:
            self.topic = self.schema = self.current = self.parent.child(line.text, [])
        elif _introduces(line, following):
            is_sentence = len(line.text.split()) > MAX_TITLE_WORDS or line.text.endswith(".")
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


def _starts_list(text: str) -> bool:
    """Whether what follows `Variables:` on its line is variables."""
    is_entry = read_entry(text).separator in (":", "=")
    return (is_entry or bool(names_in_row(text))) and not captions.is_schema_title(captions.title_of(text))
