"""A sample's dataset section, and the top-level keys that it needs."""

import re
from pathlib import Path

from ingest_assets.core import sql
from ingest_assets.core.actions import ACTION_TYPES
from ingest_assets.core.kinds import Role
from ingest_assets.core.paths import export_day
from ingest_assets.core.phrases import listed
from ingest_assets.core.sql import Connection
from ingest_assets.errors import Refused
from ingest_assets.suggest import catalogues, words
from ingest_assets.suggest.clocks import Clock
from ingest_assets.suggest.guess import Guess
from ingest_assets.suggest.lists import Shown, Unnester, shown_items
from ingest_assets.suggest.profiles import Profile, means_nothing, profiles
from ingest_assets.suggest.roles import Roles, find_roles, named, rows_for_each
from ingest_assets.suggest.samples import Key, Sample

SESSION_GAP_MINUTES = 30


def guess_section(connection: Connection, sample: Sample, name: str, scratch: Path) -> Guess:
    """`name` is that of the files, which may say what they hold. Raises Refused if they are no log or catalogue."""
    guess, columns = Guess({"kind": Key("events"), **sample.keys}), profiles(connection, sample.copy, sample.landed)
    shown, roles = shown_items(columns), find_roles(connection, columns)
    has_lists = any(column.is_list and words.weight(column.name, words.LISTED) for column in columns)
    subject = None if shown or has_lists else catalogues.find_subject(connection, roles, columns, name, sample.files)
    if subject:
        _as_catalogue(connection, guess, *subject, columns, name)
        return guess
    unnester = Unnester(connection, sample, scratch, guess)
    is_item_doubtful = not roles.item or len(roles.item.counts) < 2 or words.weight(roles.item.name, words.ITEM) < 2
    if not shown and (roles.lacking or is_item_doubtful):
        columns, roles = unnester.to_items(columns) or (columns, roles)
    elif not shown and roles.item and roles.item.filled < 1:
        columns, roles = unnester.beside(columns, roles.item) or (columns, roles)
    # With no names, a log of rankings starts with their ids, which never repeat.
    first = roles.customer if shown and roles.item and {"customer", "item"} <= set(roles.by_order) else None
    if first and len(first.counts) == len(first.values):
        roles.ranking, roles.customer = first, roles.item
    if lacking := [role for role in roles.lacking if not (shown and role == "item")]:
        names = listed((column.name for column in columns), 15)
        raise Refused(f"no column looks like the {' or the '.join(lacking)}, among {names}")
    if shown or _are_rankings(connection, roles, columns, name):
        _as_impressions(connection, guess, roles, columns, shown)
    else:
        _as_events(connection, guess, roles, columns, name)
    return guess


def _are_rankings(connection: Connection, roles: Roles, columns: list[Profile], name: str) -> bool:
    """Of a log with a row an item. One with no label could be clicks, so something must say that it is not."""
    if roles.event and len(roles.event.counts) > 1:
        return False
    if roles.label and roles.ranking:
        return True
    if roles.label or (roles.event and any(map(words.action_of, roles.event.counts))):
        return False
    if words.weight(name, words.SHOWN | {"impression": 1, "ranking": 1, "recommendation": 1}):
        return not words.action_of(name.rpartition("/")[2])
    assert roles.clock and roles.customer
    together = [[roles.customer, roles.clock.column], *([[roles.ranking]] if roles.ranking else [])]
    is_ranked = named(columns, words.POSITION) and not words.action_of(name)
    return bool(is_ranked) and any(rows_for_each(connection, *keys) >= 2 for keys in together)


def _as_catalogue(
    connection: Connection, guess: Guess, role: Role, id_column: Profile, columns: list[Profile], name: str
) -> None:
    clock = None if export_day(name) else catalogues.find_validity(connection, columns)
    others = [column for column in columns if column is not id_column and not (clock and column is clock.column)]
    if not catalogues.describe(guess, role, others, bool(clock), name):
        raise Refused(f"describes {role}s, but no column looks like an attribute")
    _map_id(connection, guess, Roles(None), role, f"{role}_id", id_column)
    if clock:
        _map_clock(guess, clock, "valid_from")


def _as_impressions(
    connection: Connection, guess: Guess, roles: Roles, columns: list[Profile], shown: Shown | None
) -> None:
    assert roles.clock and roles.customer
    guess.section["kind"] = Key("impressions", "rows list what was shown; histories need a log of actions too")
    _map_clock(guess, roles.clock, "shown_at")
    _map_id(connection, guess, roles, "customer", "customer_id", roles.customer)
    ranking, clock, position = roles.ranking, roles.clock.column, named(columns, words.POSITION)
    time, places = f"{clock.reference}::varchar", [roles.customer, *filter(None, (ranking, position))]
    if not ranking:
        guess.computed["ranking_id"] = Key(time, "no column is one, so its time is")
    elif (
        not shown and rows_for_each(connection, ranking) == 1 and rows_for_each(connection, roles.customer, clock) >= 2
    ):
        guess.computed["ranking_id"] = Key(
            time, f"each row has its own {ranking.name}, so the time tells rankings apart"
        )
    elif not shown and position and rows_for_each(connection, *places) > rows_for_each(connection, *places, clock):
        why = f"positions repeat within a {ranking.name}, at different times"
        guess.computed["ranking_id"] = Key(f"{ranking.reference}::varchar || ' ' || {time}", why)
    else:
        guess.columns["ranking_id"] = Key(ranking.name)
    if shown:
        expression, column = shown
        (guess.computed if expression else guess.columns)["impressions"] = expression or Key(column.name)
        ids = re.sub(
            r"""["']?(item_id|is_order|position)["']?|(?i:true|false)|[-:][01]\b""", "", " ".join(column.values)
        )
        if re.search(r"[^\W\d]|\b0\d", ids):
            guess.top_level["item_ids"] = Key("text", f"{column.name} holds ids that are no integers")
        return
    assert roles.item
    _map_id(connection, guess, roles, "item", "item_id", roles.item)
    if roles.label:
        guess.columns["is_order"] = Key(roles.label.name, "true or false, so it is taken for the label")
    if position:
        guess.columns["position"] = Key(position.name)


def _as_events(connection: Connection, guess: Guess, roles: Roles, columns: list[Profile], name: str) -> None:
    assert roles.clock and roles.customer and roles.item
    _map_clock(guess, roles.clock, "event_time")
    _map_id(connection, guess, roles, "customer", "user_id", roles.customer)
    _map_id(connection, guess, roles, "item", "product_id", roles.item)
    if roles.event:
        _map_events(connection, guess, roles.event)
    else:
        guess.computed["event_type"] = _implied_event_type(roles, columns, name)
        guess.doubt = "" if words.action_of(name) else _doubt(connection, roles)
    session = roles.session if roles.session is not roles.customer else None
    if session:
        guess.columns["user_session"] = Key(session.name)
    if not session or session.filled < 1:
        guess.top_level["session_gap_minutes"] = Key(SESSION_GAP_MINUTES, "rankings are sessions, cut at such gaps")
    if price := named(columns, words.PRICE):
        guess.columns["price"] = Key(price.name)
    if brand := named(columns, {"brand": 1}, lambda c: c.values and not c.mostly(r"[\[{].*")):
        guess.columns["brand"] = Key(brand.name)
    if category := named(columns, {"category": 1}, lambda c: c.values and not c.mostly(r"[\[{].*")):
        guess.columns["category_id" if category.mostly(r"\d{1,18}") else "category_code"] = Key(category.name)

    if roles.item.filled < 0.8 and not guess.conditions:
        guess.conditions.append(Key(f"{roles.item.reference} is not null", "many rows are about no item"))
    if roles.customer.filled < 0.5:
        guess.conditions.append(Key(f"{roles.customer.reference} is not null", "most rows have no customer"))
    status = named(
        columns, {"status": 1, "state": 1}, lambda c: c is not roles.event and any(map(words.is_undoing, c.counts))
    )
    if status and not roles.event:
        undone = ", ".join(sql.literal(value) for value in sorted(status.counts) if words.is_undoing(value))
        guess.conditions.append(
            Key(f"coalesce({status.reference} not in ({undone}), true)", "those lines were taken back")
        )
    quantity = named(columns, words.QUANTITY)
    if quantity and sql.rows(
        connection, f"from sample_rows where try_cast({quantity.cell.column} as double) < 0 limit 1"
    ):
        condition = f"coalesce(try_cast({quantity.reference} as double), 1) > 0"
        guess.conditions.append(Key(condition, f"a negative {quantity.name} is a return or a cancellation"))


def _doubt(connection: Connection, roles: Roles) -> str:
    """In a log, items repeat, and so do customers."""
    for column in filter(None, (roles.item, roles.customer if roles.by_order else None)):
        [(rows, distinct)] = sql.rows(
            connection, f"select count(*), count(distinct {column.cell.column}) from sample_rows"
        )
        if rows == distinct > 20:
            return f"no {column.name} comes twice"
    return ""


def _map_clock(guess: Guess, clock: Clock, name: str) -> None:
    choice = f"chosen over {listed(clock.rivals, 4)}, which could be the time too" if clock.rivals else "holds times"
    if clock.expression:
        guess.computed[name] = clock.expression
    else:
        is_local = not (clock.time_format or "").startswith("epoch")
        guess.columns[name] = Key(clock.column.name, choice + "; set time_zone if they are local" * is_local)
    if clock.time_format:
        example = clock.column.values[0]
        first = "day" if clock.time_format.startswith("%d") else "month"
        why = f"does {example} start with the {first}? If not, swap %d and %m"
        guess.section["time_format"] = Key(
            clock.time_format, why if clock.is_ambiguous else f"times like {example}", clock.is_ambiguous
        )


def _map_id(connection: Connection, guess: Guess, roles: Roles, role: str, name: str, column: Profile) -> None:
    why = "no name says which it is, so this is guessed from the order of the columns" if role in roles.by_order else ""
    is_stand_in = column is roles.session or column is roles.ranking
    if name not in guess.computed:
        guess.columns[name] = Key(column.name, "no column names the customer" if is_stand_in else why)
    text = column.cell.trimmed
    is_integer = rf"regexp_full_match({text}, '-?(0|[1-9]\d*)(\.0)?') and try_cast({text} as bigint) is not null"
    others = f"select distinct {text} as id from sample_rows where id is not null and not ({is_integer})"
    odd = [id for (id,) in sql.rows(connection, f"{others} order by strlen(id), id limit 100")]
    if example := next((id for id in reversed(odd) if not means_nothing(id)), None):
        like = f" like {example[:40]}" if role == "item" else " that are no integers"
        guess.top_level[f"{role}_ids"] = Key("text", f"{column.name} holds ids{like}")
    guess.null_values.update(
        id for id in odd if means_nothing(id) and (example or id.lower() in ("(not set)", "undefined"))
    )


def _map_events(connection: Connection, guess: Guess, column: Profile) -> None:
    guess.columns["event_type"] = Key(column.name)
    counted_words = f"select {column.cell.trimmed} as word from sample_rows where word is not null group by 1"
    found = [word for (word,) in sql.rows(connection, f"{counted_words} order by count(*) desc, 1 limit 200")]
    actions: dict[str, str | None] = {word.lower(): words.action_of(word) for word in found}
    if not any(actions.values()):
        actions = {**dict.fromkeys(actions, "cart"), found[-1].lower(): "order", found[0].lower(): "click"}
        question = "what does each code mean? Here the commonest is taken for a click, and the rarest for an order"
        guess.section["event_types"] = Key("", question, is_question=True)
    elif "click" not in actions.values() and not (
        actions[commonest := found[0].lower()] or words.is_no_action(commonest)
    ):
        actions[commonest] = "click"
        guess.section["event_types"] = Key("", f"by their words; {commonest} is the commonest, so taken for a click")
    if others := [word for word, action in actions.items() if not action]:
        guess.columns["event_type"] = Key(column.name, f"taken for no action: {listed(others, 8)}")
    for word, action in actions.items():
        if action == "new":
            guess.new_actions.append(word)
        elif action and word not in ACTION_TYPES:
            guess.event_types[word] = action


def _implied_event_type(roles: Roles, columns: list[Profile], name: str) -> Key:
    unnamed = [c for c in columns if c.name.startswith("column_") and c not in (roles.customer, roles.item)]
    # People rate in steps. A score that takes any value is a model's, and says nothing of what they did.
    rating = named(columns, words.RATING, lambda c: len(set(c.numbers)) > 1 and c.mostly(r"\d+(\.[05]0*)?"))
    rating = rating or next((c for c in unnamed if 2 < len(c.counts) <= 10 and c.mostly(r"[0-5](\.[05])?")), None)
    if roles.label and not (rating and words.weight(rating.name, words.RATING) > 1):
        is_set = f"lower({roles.label.reference}::varchar) in ('1', '1.0', 'true', 't', 'yes', 'y')"
        return Key(f"if({is_set}, 'order', 'click')", f"no column names the event; {roles.label.name} marks success")
    if rating:
        good = 0.8 * rating.numbers[-1]
        why = f"no column names the event; a {rating.name} of {good:g} or more is taken for success"
        return Key(f"if(try_cast({rating.reference} as double) >= {good:g}, 'order', 'click')", why)
    if words.is_undoing(name):
        raise Refused("its name says that its rows take actions back")
    if (action := words.action_of(name)) in ("click", "cart", "order"):
        return Key(f"'{action}'", "no column names the event, but the files' name does")
    if hints := [column.name for column in columns if words.weight(column.name, words.ORDER_LINE | words.PRICE)]:
        return Key("'order'", f"no column names the event, and {listed(hints, 3)} suggest order lines")
    return Key("'click'", "no column names the event")
