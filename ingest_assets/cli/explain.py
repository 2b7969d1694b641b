"""`explain`: a history, with the file and line of each action."""

import sys
from datetime import date

from ingest_assets.cli.querying import print_rows
from ingest_assets.phrases import listed
from ingest_assets.planning.plan import Plan
from ingest_assets.reporting.explaining import Action, explain
from ingest_assets.warehouse.home import Home


def print_explanation(home: Home, customer: int, day: date) -> None:
    plan = Plan(home)
    history = explain(plan, customer, day)
    if history or not sys.stdout.isatty():
        print_rows(Action._fields, (tuple(map(str, action)) for action in history))
    if not history:
        print(f"The history is empty: customer {customer} has no actions in the lookback before {day}", file=sys.stderr)
    if day > plan.settings.first_day and (behind := plan.datasets_behind(day)):
        print(f"{day} is incomplete: the day before is not reached by {listed(behind)}", file=sys.stderr)
