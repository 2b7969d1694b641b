"""A README's title, and the paragraph that says what the data is."""

import itertools
import re

from ingest_assets.readme_tables.readme import captions
from ingest_assets.readme_tables.readme.entries import read_entry
from ingest_assets.readme_tables.readme.outline import Line, flattened

_TITLE_FIELD = re.compile(r"(?:data ?set )?title(?: of (?:the )?data ?set)?", re.IGNORECASE)
_DESCRIPTION_FIELD = re.compile(
    r"(?:data ?set )?(?:description|abstract|summary|overview|about)(?: of the data.*)?", re.IGNORECASE
)
_NOT_PROSE = re.compile(r"\||\[?!\[|<|https?://\S+$|\[[^\]]*\][:(]\s?\S+$|this .{0,80}was generated on", re.IGNORECASE)
_MAX_LINES = 200
_MAX_TITLE = 200
_MAX_DESCRIPTION = 2000


def title_and_description(outline: list[Line]) -> tuple[str, str]:
    lines = list(itertools.islice(flattened(outline), _MAX_LINES))
    # Both come before the columns, which may be called `title` and `description` too.
    opening = list(itertools.takewhile(lambda line: not _opens_table(line), lines))
    heading = min((line for line in opening if line.level), key=lambda line: line.level, default=None)
    start = next((index for index, line in enumerate(opening) if line is heading), 0)
    if opening and (not heading or (heading.level > 1 and start)) and _is_plain_title(opening[0]):
        heading, start = opening[0], 0
    title = _field(opening, _TITLE_FIELD) or (heading.text if heading else "")
    description = _field(opening, _DESCRIPTION_FIELD) or _paragraph(opening[start + bool(heading) :])
    return title[:_MAX_TITLE].strip('"'), description[:_MAX_DESCRIPTION]


def _opens_table(line: Line) -> bool:
    title = captions.title_of(line.text)
    is_file_heading = bool(line.level > 1 and captions.files_in(title))
    return is_file_heading or captions.is_file_field(title) or captions.is_schema_title(title)


def _is_plain_title(line: Line) -> bool:
    is_sentence = line.text.endswith((".", ":")) or len(line.text) > _MAX_TITLE
    return not (line.marker or is_sentence or _NOT_PROSE.match(line.text))


def _field(lines: list[Line], name: re.Pattern[str]) -> str:
    """The value of `Name: value`, or the paragraph under `Name`."""
    for index, line in enumerate(lines):
        entry = read_entry(line.text)
        is_column = entry.type or (line.marker == "bullet" and " " not in entry.name)
        if name.fullmatch(captions.title_of(entry.name)) and not is_column:
            if not entry.description:
                return _paragraph(lines[index + 1 :])
            wrapped = itertools.takewhile(_is_wrapped, lines[index + 1 :])
            return " ".join([entry.description, *(more.text for more in wrapped if ":" not in more.text)])
    return ""


def _paragraph(lines: list[Line]) -> str:
    for index, line in enumerate(lines):
        if line.marker or (line.level and index):
            break
        if not (line.level or line.text.isupper() or _NOT_PROSE.match(line.text)):
            return " ".join(more.text for more in (line, *itertools.takewhile(_is_wrapped, lines[index + 1 :])))
    return ""


def _is_wrapped(line: Line) -> bool:
    return not (line.after_gap or line.marker or line.text.startswith("|"))
