"""Names for README tables, which are also folder names and partition keys."""

import itertools
import re
import unicodedata
from collections.abc import Iterator
from pathlib import PurePosixPath

_GENERIC_WORDS = {
    "data",
    "dataset",
    "datasets",
    "raw",
    "clean",
    "cleaned",
    "processed",
    "csv",
    "csvs",
    "files",
}
_EXTENSIONS = re.compile(r"(?:\.(?:csv|tsv|txt|tab|dat|xlsx?|parquet|gz|zip)){1,3}$")
# Up to two digits, or three with a leading zero, count a folder. `538_` and `2024_` are part of its name.
_NUMBERING = re.compile(r"^(?:[(\[]?(?:0\d\d|\d\d?)(?:\.\d\d?)*(?:[a-z]?[.)\]]|[\s_-])[\s_-]*|\d+[.)]\s+)+")
# PostgreSQL's limit, in bytes. A folder name may be four times as long.
_MAX_PART_BYTES = 63
_MAX_PREFIXES = 2


def table_names(readme_folder: str, label: str, file_name: str) -> Iterator[str]:
    """Endless names for a table, best first: by its folder, then with parent folders, then numbered."""
    slugs = [_slug(part) for part in PurePosixPath(readme_folder).parts]
    folders = [slug for slug in slugs if slug and not set(slug.split("_")) <= _GENERIC_WORDS]
    own = [part for part in (*folders[-1:], _slug(label)) if part]
    name = "__".join(own) or _slug(PurePosixPath(file_name).name) or "table"
    yield name
    prefixed = name
    for parent in folders[-2::-1][:_MAX_PREFIXES]:
        prefixed = _cut(f"{parent}_{prefixed}", 3 * _MAX_PART_BYTES)
        yield prefixed
    for number in itertools.count(2):
        yield f"{name}_{number}"


def file_stem(name: str) -> str:
    """In lower case, and without the extensions of data files and archives."""
    return _EXTENSIONS.sub("", unicodedata.normalize("NFKC", name).lower().strip())


def _slug(text: str) -> str:
    stem = file_stem(text)
    unnumbered = _NUMBERING.sub("", stem)
    if any(character.isalpha() for character in unnumbered):
        stem = unnumbered
    # Marks stay, as scripts such as Devanagari write their vowels with them.
    words = "".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in stem).split()
    return _cut("_".join(words), _MAX_PART_BYTES)


def _cut(name: str, size: int) -> str:
    return name.encode()[:size].decode(errors="ignore").rstrip("_")
