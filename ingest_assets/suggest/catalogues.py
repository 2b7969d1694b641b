"""Recognising a table of items or of customers, and the attributes that are worth keeping."""

import re

from ingest_assets.core.columns import name_key
from ingest_assets.core.kinds import Role
from ingest_assets.core.paths import export_day
from ingest_assets.core.sql import Connection
from ingest_assets.suggest import words
from ingest_assets.suggest.clocks import Clock, find_clock
from ingest_assets.suggest.guess import Guess
from ingest_assets.suggest.profiles import Profile
from ingest_assets.suggest.roles import Roles, named, rows_for_each
from ingest_assets.suggest.samples import Key

MOST_ATTRIBUTES = 12
_MEANINGS: dict[Role, dict[str, int]] = {"item": words.ITEM, "customer": words.CUSTOMER}


def find_subject(
    connection: Connection, roles: Roles, columns: list[Profile], name: str, files: int
) -> tuple[Role, Profile] | None:
    """Whom the rows describe, and the column of their ids. A log names both a customer and an item."""
    ids: dict[Role, Profile] = {
        role: column
        for role in _MEANINGS
        if (column := getattr(roles, role)) and role not in roles.by_order and column is not roles.session
    }
    stem = name.partition(".")[0]
    said = [role for role, meaning in _MEANINGS.items() if words.weight(stem, meaning) > 1]
    said = said or ["item"] * bool(words.weight(stem, words.CATALOGUE))
    # In a table of customers, an address is no better an id than a bare `id`.
    is_vague = all(words.weight(column.name, _MEANINGS[role]) < 2 for role, column in ids.items()) and len(ids) < 2
    if is_vague and said and (bare := next((column for column in columns if name_key(column.name) == "id"), None)):
        ids = {said[0]: bare}
    if len(ids) != 1 or words.action_of(stem.rpartition("/")[2]):
        return None
    [(role, column)] = ids.items()
    is_named = role in said or bool(named(columns, {"valid": 1, "effective": 1, "updated": 1}, lambda _: True))
    is_listed_once = rows_for_each(connection, column) <= files and (len(column.counts) > 20 or not roles.clock)
    has_events = roles.event and any(map(words.action_of, roles.event.counts))
    has_other = not {"item", "customer"}.intersection(roles.lacking)
    is_table = (is_named and not (has_other and roles.session)) or is_listed_once
    return (role, column) if is_table and not has_events else None


def find_validity(connection: Connection, columns: list[Profile]) -> Clock | None:
    def says_so(column: Profile) -> bool:
        weight = words.weight(column.name, words.VALIDITY)
        tokens = set(words.tokens(column.name))
        return not tokens & {"to", "until", "end"} and (weight > 1 or (weight == 1 and tokens <= words.VALIDITY.keys()))

    return find_clock(connection, list(filter(says_so, columns)))


def describe(guess: Guess, role: Role, others: list[Profile], has_time: bool, name: str) -> bool:
    """Returns whether any of these columns is an attribute."""
    kept = {"_".join(name_words(column.name)): type for column in others if (type := _type_of(column, role))}
    kept = {key: type for key, type in kept.items() if key not in ("", "id", "offsets")}
    guess.section["kind"] = Key(f"{role}s", f"rows describe {role}s, and name nobody else")
    guess.section["keep"] = Key(dict(list(kept.items())[:MOST_ATTRIBUTES]), f"each is an attribute, called {role}_NAME")
    if not (has_time or export_day(name)):
        question = "have these values always held? If not, put each export's date in its name, as YYYY-MM-DD"
        guess.section["static"] = Key(True, question, is_question=True)
    return bool(kept)


def name_words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name.lower())


def _type_of(column: Profile, role: Role) -> str | None:
    """None for what a model can't use as it is, such as free text, and for what names a person."""
    is_personal = role == "customer" and words.weight(column.name, words.PERSONAL)
    if not column.values or column.is_list or is_personal or words.weight(column.name, words.TIME):
        return None
    if column.mostly("(?i)true|false|yes|no"):
        return "boolean"
    is_code = words.ID.intersection(words.tokens(column.name)) or words.weight(column.name, {"zip": 1, "postal": 1})
    if len(column.numbers) == len(column.values) and not is_code:
        return "numeric"
    is_class = words.weight(column.name, words.GROUPS) or 2 * len(column.counts) <= len(column.values)
    return "text" if is_class and max(map(len, column.counts)) <= 200 else None
