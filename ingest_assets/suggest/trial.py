"""Typing a sample as a run would. That shows whether the guesses hold, and what they give."""

from dataclasses import dataclass, field
from datetime import date

from ingest_assets.core import sql
from ingest_assets.core.actions import ACTION_TYPES, ORDER
from ingest_assets.core.datasets import Dataset
from ingest_assets.core.kinds import ATTRIBUTE_KINDS
from ingest_assets.core.paths import export_day
from ingest_assets.core.phrases import counted
from ingest_assets.core.sql import Connection
from ingest_assets.engines.engine import prepare
from ingest_assets.loading.placer import job_type_of
from ingest_assets.loading.typist import result_or_problem
from ingest_assets.storage.home import Home
from ingest_assets.storage.partitions import parts
from ingest_assets.suggest.samples import Sample


@dataclass
class Trial:
    notes: list[str]
    days: list[date] = field(default_factory=list)
    actions: set[int] = field(default_factory=set)  # the codes of those that occur
    needs_label: bool = False
    has_times: bool = False  # of its rankings


def try_out(connection: Connection, home: Home, name: str, options: Dataset, sample: Sample, path: str) -> Trial:
    """`home` is one for the trial, and `path` that of one of the files."""
    assert options.kind
    is_catalogue, section = options.kind in ATTRIBUTE_KINDS, f"[datasets.{name}]"
    # The sample has the values of the files' folders already.
    path = f"{(is_catalogue and export_day(path)) or 'sample'}.{sample.format}"
    job = job_type_of(options.kind)(
        home, "", sample.landed, name, options, path, options.kind, reshaped_copy=sample.copy
    )
    staged = home.stage()
    with connection.cursor() as cursor:
        typed = result_or_problem(lambda: job.write(prepare(cursor), staged))
    if isinstance(typed, Exception):
        return Trial([f"{section} needs another look, since its sample is refused: {typed}"])
    counts = f"{counted(typed.rows, 'row')} load, {typed.filtered:,} are filtered and {typed.dropped:,} dropped"
    trial = Trial(
        [f"{section}, tried on {'all the rows' if sample.is_whole else 'a sample'}: {counts}."], [*typed.days]
    )
    if files := parts(staged):
        measure = _measure_rankings if options.kind == "impressions" else _measure_actions
        sql.define(connection, trial_rows=sql.by_day(map(sql.exact, files)))
        found = zip(measure(connection, home, trial), ("customer", "item", "ranking", "positive"), strict=True)
        given = (counted(count, noun) for count, noun in found if not (noun == "positive" and trial.needs_label))
        trial.notes.append(f"They give {', '.join(given)}{', and no label of their own' * trial.needs_label}.")
    if typed.filtered > typed.rows:
        trial.notes.append(f"warning: `where` drops most rows of {section}; check that it should.")
    return trial


def _measure_rankings(connection: Connection, home: Home, trial: Trial) -> list[int]:
    items = "select *, unnest(impressions) as item from trial_rows"
    [(*counts, labelled, timed)] = sql.rows(
        connection,
        f"""select count(distinct customer_id), count(distinct item.item_id),
            count(distinct (dt, ranking_id, customer_id)),
            count(*) filter (item.is_order), count(item.is_order), count(shown_at) filter (shown_at <> dt)
        from ({items})""",
    )
    trial.needs_label, trial.has_times = not labelled, bool(timed)
    return counts


def _measure_actions(connection: Connection, home: Home, trial: Trial) -> list[int]:
    """Rankings are sessions, by the rule of a run, but for the few that it joins across midnight."""
    codes = ACTION_TYPES | home.settings.action_types
    sql.define(
        connection,
        trial_actions=f"""
            select *, {list(codes.values())}[list_position({sql.literals(codes)}, event_type)] as code,
                code = {ORDER} as is_order, user_id as customer_id, product_id as item_id
            from trial_rows where code is not null and user_id is not null and product_id is not null""",
        session_actions="select * replace (dt || user_session as user_session) from trial_actions",
    )
    [(customers, items, found, actions, rows)] = sql.rows(
        connection,
        "select count(distinct user_id), count(distinct product_id), list(distinct code), count(*), "
        "(select count(*) from trial_rows) from trial_actions",
    )
    sessions = sql.statement("events/list_session_items")
    [(rankings, positives)] = sql.rows(
        connection,
        f"select count(distinct (ranking_id, customer_id)), count(*) filter (is_order) from ({sessions})",
        gap=home.settings.session_gap_minutes,
    )
    trial.actions = set(found or ())
    if 2 * actions < rows:
        trial.notes.append(f"warning: only {actions:,} of them are actions; check `event_types` and the id columns.")
    return [customers, items, rankings, positives]
