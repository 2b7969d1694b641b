"""Which columns are the customer, the item, the event type and so on: by their names, and else by their values."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from ingest_assets.core import sql
from ingest_assets.core.sql import Connection
from ingest_assets.suggest import words
from ingest_assets.suggest.clocks import Clock, find_clock
from ingest_assets.suggest.profiles import Profile


@dataclass
class Roles:
    clock: Clock | None
    customer: Profile | None = None
    item: Profile | None = None
    session: Profile | None = None
    event: Profile | None = None
    label: Profile | None = None
    ranking: Profile | None = None
    by_order: list[str] = field(default_factory=list)  # the roles for which no name spoke

    @property
    def lacking(self) -> list[str]:
        found = {"time": self.clock, "customer": self.customer, "item": self.item}
        return [role for role, column in found.items() if not column]


def find_roles(connection: Connection, columns: Sequence[Profile]) -> Roles:
    columns = [column for column in columns if not column.is_list]
    roles = Roles(find_clock(connection, columns))
    timing = (roles.clock.column, *roles.clock.others) if roles.clock else ()
    left = [column for column in columns if column not in timing]

    def take(column: Profile | None) -> Profile | None:
        left[:] = [other for other in left if other is not column]
        return column

    roles.event = take(_event_column(left))
    roles.label = take(
        named(left, words.LABEL, lambda column: column.is_flag and "id" not in words.tokens(column.name))
    )
    roles.session = take(_id_column(left, words.SESSION))
    # An anonymous log's sessions are the nearest thing that it has to customers.
    roles.customer = take(_id_column(left, words.CUSTOMER, filled_weight=5)) or roles.session
    roles.item = take(_id_column(left, words.ITEM))
    roles.ranking = take(_id_column(left, words.RANKING)) or (roles.session if named(left, words.POSITION) else None)
    roles.customer = roles.customer or (roles.ranking if roles.label else None)
    roles.item = roles.item or take(named(left, words.ITEM, _describes_items))
    for role in ("customer", "item"):
        if not getattr(roles, role) and (column := _unnamed_id(left)):
            setattr(roles, role, take(column))
            roles.by_order.append(role)
    if not (roles.session or roles.event or roles.ranking):
        roles.session = take(_basket(connection, left))
    return roles


def _basket(connection: Connection, columns: Sequence[Profile]) -> Profile | None:
    """In a log of order lines, what the lines of one purchase share."""
    column = _id_column([column for column in columns if column.filled > 0.9], words.BASKET)
    return column if column and rows_for_each(connection, column) > 1 else None


def rows_for_each(connection: Connection, *columns: Profile) -> float:
    """How many of the sample's rows share their values in these columns, on average."""
    names = ", ".join(column.cell.column for column in columns)
    groups = f"select count(*) as rows from sample_rows where {columns[0].cell.column} is not null group by {names}"
    return float(sql.rows(connection, f"select coalesce(avg(rows), 0) from ({groups})")[0][0])


def named(
    columns: Sequence[Profile], meaning: Mapping[str, int], fits: Callable[[Profile], object] = lambda c: c.numbers
) -> Profile | None:
    """The column whose name says this best, of those whose values fit."""
    found = [column for column in columns if words.weight(column.name, meaning) and fits(column)]
    return max(found, key=lambda c: (words.weight(c.name, meaning), -len(words.tokens(c.name))), default=None)


def _describes_items(column: Profile) -> bool:
    """Where a log has no id for its items, their names serve."""
    return not column.numbers and bool({"description", "desc", "text"}.intersection(words.tokens(column.name)))


def _id_column(columns: Sequence[Profile], meaning: Mapping[str, int], filled_weight: int = 1) -> Profile | None:
    def score(column: Profile) -> float:
        tokens, own = words.tokens(column.name), words.tokens(column.name.rpartition(".")[2])
        # In `items.affiliation` the word for an item is the list's, and says nothing of this field.
        says_it, weight = any(token in meaning for token in own), words.weight(column.name, meaning)
        if not (column.could_be_id and weight and (says_it or set(own) <= {*words.ID, "name"})):
            return 0
        # In `line_items`, `id` is the line's if there is a `product_id` too.
        weight += says_it and column.name.count(".") > 0 and words.weight(column.name.rpartition(".")[2], meaning) > 2
        if any(token in words.ATTRIBUTES for token in own) and not set(own) & {"title"}:
            return 0
        is_id, is_text = bool(words.ID.intersection(tokens)), "name" in own or "title" in own
        filled = filled_weight * min(column.filled / 0.6, 1)
        return weight + 2 * is_id - 2 * is_text + filled - len(tokens) / 10 + min(len(column.counts) - 1, 10) / 3

    best = max(columns, key=score, default=None)
    return best if best and score(best) > 0 else None


def _event_column(columns: Sequence[Profile]) -> Profile | None:
    def score(column: Profile) -> float:
        if not column.values or len(column.counts) > 60 or column.is_list or max(map(len, column.counts)) > 60:
            return 0
        # Every row of a log has its event. A column with gaps is a status, such as only an order's first line has.
        if column.filled < 0.9 and words.weight(column.name, words.EVENT) < 2:
            return 0
        actions = {words.action_of(value) for value in column.counts} - {None}
        share = sum(n for value, n in column.counts.items() if words.action_of(value)) / len(column.values)
        weight, tokens = words.weight(column.name, words.EVENT), words.tokens(column.name)
        if actions and (weight or share > 0.5):
            return len(actions) + share + weight
        is_code = (
            (weight > 1 or tokens == ["type"])
            and 1 < len(column.counts) <= 12
            and not {"id", "time", "date", "value"} & set(tokens)
        )
        return 1 if is_code else 0

    best = max(columns, key=score, default=None)
    return best if best and score(best) else None


def _unnamed_id(columns: Sequence[Profile]) -> Profile | None:
    """The first column that looks like ids, and whose name says so, or at least says nothing else."""

    def is_candidate(column: Profile) -> bool:
        tokens = words.tokens(column.name)
        meanings = (words.ATTRIBUTES, words.TIME, words.EVENT, words.ORDER_LINE, words.POSITION)
        says_otherwise = any(words.weight(column.name, meaning) for meaning in meanings)
        is_row_number = set(tokens) <= {*words.ID, "unnamed"} and len(column.counts) == len(column.values) > 20
        return (
            column.could_be_id
            and column.mostly(r"\S+")
            and column.filled > 0.5
            and not (says_otherwise or is_row_number)
        )

    found = sorted(filter(is_candidate, columns), key=lambda column: words.ID.isdisjoint(words.tokens(column.name)))
    # Ratings and flags have few values, though so has every column of a very small file.
    return next((column for column in found if len(column.counts) > min(10, len(column.values) / 20)), None)
