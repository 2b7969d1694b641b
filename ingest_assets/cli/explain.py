"""`explain`: a history, with the file and line of each action."""

import sys
from datetime import date

from ingest_assets.cli.terminal import print_rows, say_aside
from ingest_assets.core.phrases import listed
from ingest_assets.history.explanation import Action, explain
from ingest_assets.outputs import plan_of
from ingest_assets.storage.home import Home


def print_explanation(home: Home, customer: int, day: date) -> None:
    plan = plan_of(home)
    history = explain(plan, customer, day)
    if history or not sys.stdout.isatty():
        print_rows(Action._fields, (tuple(map(str, action)) for action in history))
    if not history:
        say_aside(f"The history is empty: customer {customer} has no actions in the lookback before {day}")
    if day > plan.settings.first_day and (behind := plan.loaded.datasets_behind(day)):
        say_aside(f"{day} is incomplete: the day before is not reached by {listed(behind)}")
