"""One line of a list, such as `name (type): description`, taken apart."""

import re
from dataclasses import dataclass, field

from ingest_assets.core.column_types import duckdb_type

_BRACKETS = r"[(\[{](?:[^()\[\]{}]|[(\[][^()\[\]{}]{0,40}[)\]]){0,120}[)\]}]"
_SEPARATOR = r":(?!//)|\s-{1,3}>?(?:\s|$)|-\s|\s?\u2014|\s[\u2013\u2192]|=|\t|\s\s|\s\|\s"
_BRACKETS_OR_SEPARATOR = re.compile(f"(?P<brackets>[*_`]{{0,2}}{_BRACKETS}[*_`]{{0,2}})|{_SEPARATOR}")
_LEADING_BRACKETS = re.compile(rf"[\s*_`]{{0,8}}({_BRACKETS})[*_`]{{0,2}}")
_TRAILING_BRACKETS = re.compile(rf"({_BRACKETS})[*_`.]{{0,3}}$")
_LEADING_SEPARATOR = re.compile(r"\s*(?:[:=,;|\u2013\u2014\u2192]|-+>?(?!\d)|\.(?!\d))?\s*")
_CODE = re.compile(r"(`{1,40})(?!`)(.+?)(?<!`)\1(?!`)")
_QUOTED = re.compile(
    r"(?:(\*{1,3})(.+?)\1(?!\*)|\"(.+?)\"|'(.+?)'|\u201c(.+?)\u201d|\[([^\]]+)\]\([^)]*\)|<b>(.+?)</b>)(?!\w)"
)
_FIRST_PHRASE = re.compile(rf"((?:{_BRACKETS}|[^,;:|.\t(\[]){{1,60}}?)(?:[,;:|.\t]|\s[-\u2013\u2014\s]|$)")
_STATED_TYPE = re.compile(r"(?:^|[.,;(\[]\s?)\**(?:data ?)?type\**\s?[:=]\**\s?(.{1,60})", re.IGNORECASE)
_TYPE_WORD = re.compile(r" (`[^`]{1,40}`|\w{1,20}(?=:))")
_ONE_NAME = r"[`*\"]{0,3}+\w++(?:\.\w++)*+(?: \d++)?+[`*\"]{0,3}+"
_BETWEEN_NAMES = r"(?:,? ?(?:\.{2,3}|\u2026),? ?|,? (?:to|through|thru|and|&) |, ?| ?(?:--?|[/\u2013\u2014]) ?|:(?! ))"
_NUMBERS_IN_BRACKETS = r"[(\[{]\d+(?:[-:\u2013]|\.\.)\d+[)\]}]\w*"
_SEVERAL_NAMES = re.compile(
    rf"{_ONE_NAME}(?:{_NUMBERS_IN_BRACKETS}|(?:{_BETWEEN_NAMES}{_ONE_NAME})+?)"
    r"(?=:?$|\s*[(\[{=]|:\s|\t|\s\s|\s[-\u2013\u2014]\s)"
)
_MAX_NAME = 300


@dataclass(slots=True)
class ColumnNote:
    name: str
    type: str | None = None
    description: str = ""
    other_name: str = ""
    separator: str = ""
    """What follows the name; empty if nothing does."""
    quoted: bool = False
    missing_codes: list[str] = field(default_factory=list)
    span: "ColumnNote | None" = None
    """See `Column.span`."""


def read_entry(text: str) -> ColumnNote:
    """Any line has a reading: one with no separator is all name."""
    entry = _one_column(text)
    if (names := _SEVERAL_NAMES.match(text[:_MAX_NAME])) and names[0] != entry.name:
        entry.span = _after_name(ColumnNote(names[0]), text[names.end() :])
    return entry


def _one_column(text: str) -> ColumnNote:
    if code := _CODE.match(text):
        return _after_name(ColumnNote(code[2].strip(), quoted=True), text[code.end() :])
    if quoted := _QUOTED.match(text):
        inner = quoted[quoted.lastindex or 0].strip()
        entry = read_name(inner.removesuffix(":"))
        entry.quoted = True
        return _after_name(entry, ":" * inner.endswith(":") + text[quoted.end() :])
    end = _name_end(text)
    # `name, description` and `name TYPE`, but not a sentence with a comma in it.
    word, _, rest = text[:end].partition(" ")
    if rest and word.endswith(","):
        end = len(word) - 1
    elif rest.isupper() and not word.isupper() and duckdb_type(rest):
        return _after_name(ColumnNote(word), f"({rest}){text[end:]}")
    name, unit = _without_brackets(text[:end].strip())
    return _after_name(ColumnNote(name), unit + text[end:])


def read_name(text: str) -> ColumnNote:
    """A name that stands alone, in a cell or in bold. Brackets are part of it unless they hold a type."""
    text = text.strip()
    while marked := _CODE.match(text) or _QUOTED.match(text[:_MAX_NAME]):
        rest = text[marked.end() :]
        if marked.re is _CODE and (not rest or _LEADING_BRACKETS.fullmatch(rest)):
            return read_entry(text)
        if marked.re is _CODE or rest:
            break
        text = marked[marked.lastindex or 0].strip()
    name, brackets = _without_brackets(text)
    if type_name := bracketed_type(brackets):
        return ColumnNote(name, type_name)
    return ColumnNote(name + brackets, other_name=name if brackets else "")


def bracketed_type(brackets: str) -> str | None:
    """The type in `(numeric)`, `[numeric, kg]` or `{type: numeric}`."""
    inside = brackets.strip("*_` ")[1:-1]
    return stated_type(inside) if inside else None


def stated_type(text: str) -> str | None:
    """The type in a text that is meant to give one, perhaps beside a unit or a constraint."""
    parts = (text, *re.split(r"[;:|]|,(?! ?\d)| - | in ", text[:120]))
    return next(filter(None, map(duckdb_type, parts)), None)


def described_type(description: str) -> tuple[str | None, str]:
    """The type that a description opens or ends with (or just a word: `day: Date.`), and the rest of it."""
    if (first := _FIRST_PHRASE.match(description)) and (type_name := duckdb_type(first[1])):
        return type_name, description[first.end() :]
    last = _TRAILING_BRACKETS.search(description[-60:])
    return bracketed_type(last[1]) if last else None, description


def names_in_row(text: str) -> list[ColumnNote]:
    """The names in `id, name, price`; none if the text is anything else."""
    if "," not in text:
        return []
    names = [read_name(part.removeprefix(" and ")) for part in text.rstrip(".,").split(",")]
    are_names = all(name.name and (name.quoted or not re.search(r"[\s:=]", name.name)) for name in names)
    return names if are_names else []


def _name_end(text: str) -> int:
    """At the first separator or type. In `a - b (int): text`, the dash is part of the name."""
    marks = _BRACKETS_OR_SEPARATOR.finditer(text[:_MAX_NAME], 1)
    ends = [mark for mark in marks if not mark["brackets"] or bracketed_type(mark[0])]
    typed = next((mark for mark in ends if mark["brackets"]), None)
    if typed and typed.end() == text.find(":"):
        return typed.start()
    return ends[0].start() if ends else len(text)


def _without_brackets(text: str) -> tuple[str, str]:
    text = re.sub(r"\\([^\w\s]|_)", r"\1", text)
    last = _TRAILING_BRACKETS.search(text, max(1, len(text) - 130))
    name = text[: last.start()].rstrip() if last else text
    return name, text[len(name) :]


def _after_name(entry: ColumnNote, rest: str) -> ColumnNote:
    if entry.quoted and (word := _TYPE_WORD.match(rest)) and duckdb_type(word[1]):
        rest = f"({word[1]}){rest[word.end() :]}"
    units = ""
    while not entry.type and (brackets := _LEADING_BRACKETS.match(rest)) and len(units) < _MAX_NAME:
        entry.type = bracketed_type(brackets[1])
        if not entry.type:
            units += brackets[0]
        rest = rest[brackets.end() :]
        if entry.type and not duckdb_type(brackets[1][1:-1]):
            rest += f" {brackets[1]}"
    description = _past_separator(rest)
    entry.separator = rest[: len(rest) - len(description)].strip() or " " * bool(rest)
    if not entry.type and (brackets := _LEADING_BRACKETS.match(description)):
        entry.type = bracketed_type(brackets[1])
        if entry.type:
            description = _past_separator(description[brackets.end() :])
    if not entry.type and (stated := _STATED_TYPE.search(description)):
        entry.type = described_type(stated[1].partition(")")[0] + ")" * ("(" in stated[1]))[0]
    if units:
        entry.other_name = entry.name + units
    entry.description = f"{description} {units.strip()}".strip()
    return entry


def _past_separator(text: str) -> str:
    return _LEADING_SEPARATOR.sub("", text, count=1)
