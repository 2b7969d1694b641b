"""The lists in a log's rows: those to unnest, and those that are rankings."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from ingest_assets.core import sql
from ingest_assets.core.datasets import Dataset
from ingest_assets.core.sql import Connection
from ingest_assets.formats.reshaping import RESHAPED, Reshaper
from ingest_assets.suggest import words
from ingest_assets.suggest.guess import Guess
from ingest_assets.suggest.profiles import Profile, profiles
from ingest_assets.suggest.roles import Roles, find_roles, named
from ingest_assets.suggest.samples import Key, Sample

MOST_TRIES = 8
# Items with their labels in one cell: `a-1 b-0`.
_LABELLED_ITEMS = r"([^\s,;|]+[-:][01][ ,;|])+[^\s,;|]+[-:][01]"
# SQL for a row's list of shown items with their labels, unless it is as we take it; and its column.
Shown = tuple[Key | None, Profile]


@dataclass(frozen=True)
class Unnester:
    """Its methods return the columns and roles after unnesting, and leave `sample_rows` as those describe."""

    connection: Connection
    sample: Sample
    scratch: Path
    guess: Guess

    def to_items(self, columns: list[Profile]) -> tuple[list[Profile], Roles] | None:
        """Unnests the lists that give a log: the first whose items are named so, or else the first at all."""
        chosen: list[Profile] = []
        for lists, roles in islice(self._tries(columns, []), MOST_TRIES):
            if not roles.lacking and roles.item and roles.item.name.startswith(tuple(c.name for c in lists)):
                chosen = lists if not chosen or "item" not in roles.by_order else chosen
                if "item" not in roles.by_order:
                    break
        if not chosen:
            profiles(self.connection, self.sample.copy, self.sample.landed)
            return None
        columns, roles = self._after(chosen)
        self._add_keys(chosen)
        if roles.item and any(0 in column.lengths for column in chosen):
            self.guess.conditions.append(Key(f"{roles.item.reference} is not null", "some lists are empty"))
        return columns, roles

    def beside(self, columns: list[Profile], item: Profile) -> tuple[list[Profile], Roles] | None:
        """For a log in which a record names either one item, or several in a list of objects."""
        field = item.name.rpartition(".")[2]
        holder = next((c for c in columns if c.is_list and any(f'"{field}"' in value for value in c.values)), None)
        if not holder:
            return None
        either = f"coalesce({sql.identifier(f'{holder.name}.{field}')}, {item.reference})"
        columns, roles = self._after([holder], computed={"product_id": either})
        roles.item = next(column for column in columns if column.name == "product_id")
        self._add_keys([holder])
        self.guess.computed["product_id"] = Key(either, "a record has a list of items, or just one")
        self.guess.conditions.append(Key(f"{either} is not null", "some records are about no item"))
        return columns, roles

    def _tries(self, columns: list[Profile], outer: list[Profile]) -> Iterator[tuple[list[Profile], Roles]]:
        """Each list, with those that are always as long as it is, and then the lists within it."""
        within = f"{outer[-1].name}." if outer else ""
        lists = [c for c in columns if c.is_list and any(c.lengths) and c.name.startswith(within)]
        for column in sorted(lists, key=lambda column: -words.weight(column.name[len(within) :], words.LISTED)):
            alike = [other for other in lists if other.lengths == column.lengths and not other.holds_objects]
            tried = [*outer, *(alike if column in alike else [column])]
            inner, roles = self._after(tried)
            yield tried, roles
            if column.holds_objects:
                yield from self._tries(inner, tried)

    def _after(self, lists: Sequence[Profile], **keys: Any) -> tuple[list[Profile], Roles]:
        options = Dataset(unnest=[column.name for column in lists], list_delimiter=_delimiter(lists), **keys)
        reshaper = Reshaper(self.connection, options, "", may_lack_columns=True)
        reshaped = reshaper.write(self.sample.copy, self.sample.landed, {}, self.scratch)
        columns = profiles(self.connection, self.scratch / RESHAPED, reshaped.landed)
        return columns, find_roles(self.connection, columns)

    def _add_keys(self, lists: Sequence[Profile]) -> None:
        names = [column.name for column in lists]
        self.guess.section["unnest"] = Key(names[0] if len(names) == 1 else names, "one row for each element")
        if delimiter := _delimiter(lists):
            self.guess.section["list_delimiter"] = Key(delimiter)


def _delimiter(lists: Sequence[Profile]) -> str | None:
    return next((column.delimiter for column in lists if column.delimiter), None)


def shown_items(columns: list[Profile]) -> Shown | None:
    for column in columns:
        is_labelled = column.mostly(r"\[\]|(?=.*is_order).*") or words.weight(column.name, words.SHOWN)
        if is_labelled and column.mostly(r"\[\]|(?=.*item_id)\[\{.*") and any(column.lengths):
            return None, column
        if column.mostly(_LABELLED_ITEMS):
            items = f"regexp_split_to_array({column.reference}, '[ ,;|]')"
            labelled = f"list_transform({items}, lambda x: {{item_id: x[:-3], is_order: x[-1] = '1'}})"
            return Key(labelled, "each item ends in its label, 0 or 1"), column
    lists = [column for column in columns if column.is_list and not column.holds_objects]
    shown = named(lists, words.SHOWN, lambda _: True) or named(lists, words.ITEM, lambda c: min(c.lengths) > 1)
    if not shown:
        return None
    others = [column for column in columns if column is not shown]
    if chosen := named(others, words.LABEL, lambda column: _are_labels(column, shown)):
        label = f"({_texts(chosen)})[i]::boolean"
    elif chosen := named(others, words.LABEL, lambda column: _are_among(column, shown)):
        label = f"coalesce(list_contains({_texts(chosen)}, x), false)"
    elif words.weight(shown.name, words.SHOWN) or named(
        others, {"request": 1, "ranking": 1, "impression": 1, "slate": 1}, bool
    ):
        return Key(f"list_transform({_texts(shown)}, lambda x: {{item_id: x}})", f"the items of {shown.name}"), shown
    else:
        return None
    labelled = f"list_transform({_texts(shown)}, lambda x, i: {{item_id: x, is_order: {label}}})"
    return Key(labelled, f"the items of {shown.name}, labelled by {chosen.name}"), shown


def _texts(column: Profile) -> str:
    """SQL for a column as a list of texts."""
    if column.delimiter:
        return f"string_split({column.reference}, {sql.literal(column.delimiter)})"
    return f"{column.reference}::varchar[]" if column.is_list else f"[{column.reference}::varchar]"


def _are_labels(column: Profile, shown: Profile) -> bool:
    flags = {element.lower() for row in column.elements for element in row}
    return column.is_list and column.lengths == shown.lengths and flags <= {"0", "1", "true", "false"}


def _are_among(column: Profile, shown: Profile) -> bool:
    found = [set(own) <= set(items) for own, items in zip(column.elements, shown.elements, strict=True) if own]
    return bool(found) and 2 * sum(found) > len(found)
