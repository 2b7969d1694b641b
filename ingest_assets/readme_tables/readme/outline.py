"""A README as a tree of lines, nested by heading and by indentation.

Markdown's own lists and paragraphs are not used: they would run a plain-text variable list together.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from markdown_it import MarkdownIt

_BLOCKS = MarkdownIt("zero").enable(["heading", "lheading", "fence", "hr"])
_BLOCKS.core.ruler.enableOnly(["block"])
_TEXT_FENCES = ("", "text", "txt", "plain", "plaintext", "md", "markdown")
_COMMENT = re.compile(r"^[ \t]*<!--.*?(?:-->|\Z)", re.MULTILINE | re.DOTALL)
_QUOTE = re.compile(r"^(?:> |>$)+")
_MARKER = re.compile(
    r"(?P<bullet>[-*+\u2013]\s+|[\u2022\u25e6\u25aa\u00b7]\s*|-(?=[^\W\d]))"
    r"|(?P<number>(?:\(?(?:\d{1,4}|[A-Za-z])\\?[.)]|\[\d{1,4}\])\s+"
    r"|(?i:col(?:umn)?|variable|field) (?:\d{1,4}|[A-Z]{1,2}) ?[:.=-]\s+(?=\S+ ?[-:,(=]))"
)
_RULE = re.compile(r"[-=_*~#+|:\s]{3,}")
_MAX_DEPTH = 16
_MAX_LINE = 4000
_MAX_LINES = 30_000


@dataclass(slots=True)
class Line:
    text: str
    """Without its indentation, bullet or heading marks."""
    level: int = 0
    """Of a heading; 0 for any other line."""
    indent: int = 0
    marker: str = ""
    """`bullet`, `number` or empty."""
    after_gap: bool = True
    ruled: bool = False
    """Whether a line of dashes follows, as it does a table's header."""
    children: list["Line"] = field(default_factory=list)

    def holds(self, other: "Line") -> bool:
        if self.level:
            return not other.level or other.level > self.level
        # Numbers are often aligned on the right, so one space nests nothing.
        return not other.level and other.indent > self.indent + 1 and not self.text.startswith("|")


def outline(text: str) -> list[Line]:
    top: list[Line] = []
    parents: list[Line] = []
    for line in _lines(text):
        while parents and (len(parents) >= _MAX_DEPTH or not parents[-1].holds(line)):
            parents.pop()
        (parents[-1].children if parents else top).append(line)
        parents.append(line)
    return top


def flattened(lines: list[Line]) -> Iterator[Line]:
    for line in lines:
        yield line
        yield from flattened(line.children)


def _lines(text: str) -> Iterator[Line]:
    text = _COMMENT.sub("", re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff")))
    rows = [_QUOTE.sub("", row) for row in text.split("\n", _MAX_LINES)[:_MAX_LINES]]
    headings = _take_markup(rows)
    previous: Line | None = None
    for number, row in enumerate(rows):
        content = row.strip()[:_MAX_LINE]
        if number in headings:
            previous = None
            yield headings[number]
        elif not content:
            previous = None
        elif _RULE.fullmatch(content):
            if previous:
                previous.ruled = True
        else:
            indent = len(row[: len(row) - len(row.lstrip())].expandtabs(4))
            line = Line(content, indent=indent, after_gap=previous is None)
            if marker := _MARKER.match(content):
                line.text, line.marker = content[marker.end() :], marker.lastgroup or ""
            elif content.startswith(": "):  # A definition, under its term.
                line.text, line.indent = content[2:], indent + 2
            previous = line
            yield line


def _take_markup(rows: list[str]) -> dict[int, Line]:
    """The headings by row. Blanks the rows that hold program code or a fence."""
    headings = {}
    tokens = _BLOCKS.parse("\n".join(rows))
    for index, token in enumerate(tokens):
        start, end = token.map or (0, 0)
        if token.type == "fence":
            is_text = token.info.strip().lower() in _TEXT_FENCES
            for number in range(start, end):
                if not is_text or rows[number].lstrip().startswith(token.markup):
                    rows[number] = ""
        elif token.type == "heading_open":
            title = tokens[index + 1].content
            # Dashes also close a plain list, and underline the header of a plain table.
            if token.markup.startswith("#") or not re.search(r"[\n|\t]|\S {2,}\S|^[-*+] ", title):
                headings[start] = Line(title[:_MAX_LINE], level=int(token.tag[1]))
    return headings
