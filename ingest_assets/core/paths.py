"""Paths of files in the inbox, and of the days of warehouse tables. They use `/`, and have no leading one."""

import re
import unicodedata
from collections.abc import Mapping
from contextlib import suppress
from datetime import date
from functools import lru_cache
from urllib.parse import quote, unquote

# Ends the path of a warehouse table's day. No data file in the inbox ends so.
TABLE_ENDING = ".table"
# Stands for the day of a warehouse table's rows that have none.
UNDATED = "undated"
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def folder_of(path: str) -> str:
    return path.rpartition("/")[0]


def is_within(path: str, folder: str) -> bool:
    return not folder or path == folder or path.startswith(folder + "/")


def comparable(path: str) -> str:
    """A path as file systems that ignore case and Unicode form see it."""
    return unicodedata.normalize("NFC", "" if path == "." else path).casefold()


@lru_cache(maxsize=4096)
def dated_folder(folder: str) -> tuple[str, date] | None:
    """The innermost `dt=YYYY-MM-DD` folder on a path, and its day."""
    for match in reversed(list(re.finditer(r"(?<![^/])dt=(\d{4}-\d\d-\d\d)(?![^/])", folder))):
        try:
            return folder[: match.end()], date.fromisoformat(match[1])
        except ValueError:
            continue
    return None


def folder_day(path: str) -> date | None:
    dated = dated_folder(folder_of(path))
    return dated[1] if dated else None


def export_day(path: str) -> date | None:
    """Of its `dt=` folder, else the last ISO date in its name, which may lack its dashes."""
    name = re.sub(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", "", path.rpartition("/")[2])  # a writer's UUID is none
    for text in reversed(re.findall(r"(?<!\d)\d{4}-\d\d-\d\d(?!\d)|(?<![^\W_])20\d{6}(?![^\W_T])", name)):
        with suppress(ValueError):
            return folder_day(path) or date.fromisoformat(text)
    return folder_day(path)


def table_path(table: str, day: str) -> str:
    return f"{table}/{day}{TABLE_ENDING}"


def table_day(path: str) -> tuple[str, str] | None:
    """The warehouse table and the day that a path stands for."""
    table, _, day = path.removesuffix(TABLE_ENDING).rpartition("/")
    return (table, day) if path.endswith(TABLE_ENDING) else None


@lru_cache(maxsize=4096)
def _folder_values(folder: str) -> tuple[tuple[str, str | None], ...]:
    pairs = (part.partition("=") for part in folder.split("/"))
    return tuple(
        (unquote(key), None if value == _HIVE_NULL else unquote(value) or None)
        for key, mark, value in pairs
        if key and mark
    )


def folder_values(path: str) -> dict[str, str | None]:
    """The columns that `key=value` folders give a file. Of two folders with one key, the inner wins."""
    return dict(_folder_values(folder_of(path)))


def as_folders(values: Mapping[str, str | None]) -> str:
    """The folders that give these values, each with its closing slash."""
    return "".join(f"{quote(key, '')}={quote(value, '') if value else _HIVE_NULL}/" for key, value in values.items())
