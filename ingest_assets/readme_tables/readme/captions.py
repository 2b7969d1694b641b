"""What a heading, or a line that introduces a list, says about the list."""

import re

_SCHEMA_WORDS = (
    r"schema|(?:table|data|file|dataset|csv) (?:structure|layout)|data dictionary|dictionary|code ?book"
    r"|(?:columns?|fields?|variables?|attributes?) (?:definitions?|descriptions?|list|names?|information"
    r"|details|headings|headers|reference)|columns|fields|variables|attributes"
)
_SCHEMA_TITLE = re.compile(
    r"(?:(?:the|data|dataset|table|csv|file|(?:list|descriptions?|definitions?|explanation) of) ){0,3}"
    rf"(?:{_SCHEMA_WORDS})(?: (?:and|&) \w+)?(?:$| ?[(\[:,]| [-\u2013\u2014] | (?:of|for|in) )",
    re.IGNORECASE,
)
_SCHEMA_MENTION = re.compile(rf"\b(?:{_SCHEMA_WORDS}|following structure)\b", re.IGNORECASE)
_ASIDE = re.compile(
    r"\b(?:authors?|investigators?|contacts?|contributors?|credits?|acknowledge?ments?|licen[sc]es?"
    r"|citations?|references?|sources?|funding|codes|values|levels|flags|abbreviations|glossary|notes?"
    r"|change ?log|versions?|history|install\w*|usage|requirements|software|methods?|methodological"
    r"|examples?|contents|(?:general|access) information|file (?:list|overview))\b",
    re.IGNORECASE,
)
_GLOSSARY = re.compile(
    r"(?:\w+ ){0,3}(?:abbreviations?|abbrev\.?|abbr\.?|acronyms?|codes?|symbols?|legend|glossary|key|terms?)"
    r"(?: (?:used|for|in|of|to|and)\b.{0,60})?",
    re.IGNORECASE,
)
_TEMPLATE_FIELD = re.compile(
    r"[*_]{0,2}(?:number of (?:variables|columns|cases|rows)(?:/\w+)?"
    r"|speciali[sz]ed formats[\w ]{0,40})[*_]{0,2}:",
    re.IGNORECASE,
)
_FILE_FIELD = re.compile(
    r"(?:data[- ]specific information(?: for)?:?|file ?(?:name|\d+)? ?:|(?:table|sheet) ?:) ?(.*)",
    re.IGNORECASE,
)
_EXTENSION = r"\.(?:csv|tsv|txt|tab|dat|parquet|xlsx?)(?:\.gz)?\b"
_HAS_FILE = re.compile(_EXTENSION, re.IGNORECASE)
_FILE = re.compile(
    rf"[`\"]([^`\"]{{1,150}}{_EXTENSION})[`\"]|(?<![^\s(\[,;:'\"`])([^\s(\[,;:'\"`]{{1,150}}{_EXTENSION})",
    re.IGNORECASE,
)
_DECORATION = re.compile(r"^[\W_]*(?:(?:\d{1,2}(?:\.\d{1,2})*[.)]?|[IVX]{1,4}\.) )?[\s*_]*")


def title_of(text: str) -> str:
    """A caption without its numbering, emphasis and closing colon."""
    return _DECORATION.sub("", re.sub(r"\*\*|[`\\]", "", text[:300])).rstrip(" \t:*_=#-")


def is_schema_title(title: str) -> bool:
    """`Schema`, `Schema (any text)`, `Columns Definition`, `Variable List` and the like."""
    return bool(_SCHEMA_TITLE.match(title))


def mentions_schema(title: str) -> bool:
    """`Orders schema`, `The file has the following columns`."""
    return bool(_SCHEMA_MENTION.search(title))


def is_variable_list(title: str) -> bool:
    """The templates' own caption, which is often followed by their instructions or the first variable."""
    return title.lower().startswith("variable list")


def is_aside(title: str) -> bool:
    return bool(_ASIDE.search(title))


def is_glossary(title: str) -> bool:
    """`Abbreviations`, `Species codes`, `Key to the symbols`: what follows explains values."""
    return bool(_GLOSSARY.fullmatch(title))


def is_template_field(text: str) -> bool:
    """The lines that stand around the variable list in the Cornell and Dryad templates."""
    return bool(_TEMPLATE_FIELD.match(text))


def subject_of(title: str) -> str:
    """What is left of a title to name a table by: `orders` of `Schema (orders)` or `Orders table`."""
    if field := _FILE_FIELD.match(title):
        return field[1].strip(" []")
    if schema := _SCHEMA_TITLE.match(title):
        return title[schema.end() :].strip(" ()[]:")
    return re.sub(rf" (?:{_SCHEMA_WORDS}|table)$", "", title, flags=re.IGNORECASE)


def is_file_field(title: str) -> bool:
    """`DATA-SPECIFIC INFORMATION FOR: x`, `File: x`."""
    return bool(_FILE_FIELD.match(title))


def files_in(text: str) -> list[str]:
    """The names of the data files in a text, without their folders."""
    if not _HAS_FILE.search(text):
        return []
    paths = (quoted or bare for quoted, bare in _FILE.findall(re.sub(r"\*\*|\\(?=_)", "", text[:1000])))
    names = (re.split(r"[/\\]", path)[-1] for path in paths)
    return list(dict.fromkeys(name for name in names if "readme" not in name.lower()))
