"""The `ingest-assets` command. Heavy imports wait until a command needs them."""

import logging
import os
import signal
import sys
import warnings
from collections.abc import Callable
from datetime import date, datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ingest_assets.cli import process
from ingest_assets.cli.recorder import Recorder
from ingest_assets.cli.terminal import AsideHandler, say, say_aside
from ingest_assets.core.phrases import counted
from ingest_assets.errors import IngestError, UsageError, framed

if TYPE_CHECKING:
    from ingest_assets.build.update import Update
    from ingest_assets.planning.selection import Selection
    from ingest_assets.storage.home import Home

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)

DAY = ["%Y-%m-%d"]
From = Annotated[
    datetime | None, typer.Option("--from", formats=DAY, metavar="DAY", help="The first day, as YYYY-MM-DD.")
]
To = Annotated[datetime | None, typer.Option("--to", formats=DAY, metavar="DAY", help="The last day.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Give the counts, and change nothing.")]
FilePath = Annotated[str, typer.Argument(metavar="PATH", help="As in the `files` view: relative to the inbox.")]


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(version("ingest-assets"))
        raise typer.Exit


@app.callback()
def choose_home(
    context: typer.Context,
    home: Annotated[Path | None, typer.Option(metavar="DIR", help="Else INGEST_ASSETS_HOME, else ./data.")] = None,
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    """Loads the files in a folder, cleans them, and keeps a training set current."""
    if context.invoked_subcommand == "run":
        # Before the imports and the scan, or a daily run would wait that much longer for Dagster at its end.
        context.meta["recorder"] = context.with_resource(Recorder())
    from ingest_assets.storage.home import locate

    context.obj = locate(home)


@app.command()
def init(
    context: typer.Context,
    sample: Annotated[bool, typer.Option("--sample", help="Add generated data, up to today.")] = False,
    messy: Annotated[bool, typer.Option("--messy", help="Add the sample, and files with common faults.")] = False,
) -> None:
    """Make a home, with a commented ingest.toml."""
    from ingest_assets.cli.new_home import make_home

    for line in make_home(context.obj, sample or messy, messy):
        say(line)


@app.command()
def suggest(
    context: typer.Context,
    path: Annotated[str, typer.Argument(metavar="PATH", help="A file or a folder in the inbox.")],
    write: Annotated[bool, typer.Option("--write", help="Merge them into ingest.toml.")] = False,
) -> None:
    """Print the settings that would turn a log into a training set."""
    from ingest_assets.cli.suggest import print_suggestion

    print_suggestion(_open(context), path, write)


@app.command()
def run(
    context: typer.Context,
    first: From = None,
    last: To = None,
    force: Annotated[bool, typer.Option("--force", help="Rebuild the days even if they are current.")] = False,
) -> None:
    """Bring everything up to date."""
    from ingest_assets.planning.selection import Selection

    _catch_up(_open(context), Selection(*_day_range(first, last), force), recorder=context.meta["recorder"])


@app.command()
def ui(context: typer.Context, port: Annotated[int, typer.Option(min=1, max=65535, metavar="N")] = 3000) -> None:
    """Start the Dagster UI and daemon on 127.0.0.1, with the sensor on."""
    from ingest_assets.cli.ui import serve

    serve(_open(context), port)


@app.command()
def status(
    context: typer.Context,
    json: Annotated[bool, typer.Option("--json", help="For programs.")] = False,
    check: Annotated[bool, typer.Option("--check", help="Exit with 1 if anything needs attention.")] = False,
) -> None:
    """Show files by status, watermarks, stale days and warnings."""
    from ingest_assets.cli.status import print_status

    needs_attention = print_status(_open(context), json)
    raise typer.Exit(check and needs_attention)


@app.command()
def query(
    context: typer.Context,
    sql: Annotated[str, typer.Argument(metavar="SQL")],
    raw: Annotated[bool, typer.Option("--raw", help="Put no ' before text that looks like a formula.")] = False,
) -> None:
    """Run SQL on the catalog: a table on a terminal, CSV in a pipe."""
    from ingest_assets.cli.query import print_query

    print_query(_open(context), sql, raw)


@app.command()
def reload(context: typer.Context, path: FilePath) -> None:
    """Read a file again although it is unchanged, and update the outputs."""
    from ingest_assets.build import files

    _catch_up(_open(context), change=partial(files.reload, path=path))


@app.command()
def retract(
    context: typer.Context,
    path: FilePath,
    purge: Annotated[bool, typer.Option("--purge", help="Delete its landed copy too.")] = False,
) -> None:
    """Take a file's rows out, until its content changes or it is reloaded."""
    from ingest_assets.build import files

    _catch_up(_open(context), change=partial(files.retract, path=path, purge=purge))


@app.command()
def forget(
    context: typer.Context,
    customers: Annotated[list[str] | None, typer.Argument(metavar="CUSTOMER...")] = None,
    from_file: Annotated[Path | None, typer.Option(metavar="F", help="A file with one id a line.")] = None,
    dry_run: DryRun = False,
) -> None:
    """Erase customers for good, and update the outputs."""
    from ingest_assets.build import erasing
    from ingest_assets.cli.erasing import print_forecast
    from ingest_assets.erasure.requests import requested_ids

    home = _open(context)
    ids = requested_ids(home.settings, customers or (), from_file)
    if dry_run:
        raise typer.Exit(print_forecast(home, partial(erasing.forgetting, customers=ids)))
    recorded = f"Recorded {counted(len(ids), 'customer')} to stay out."
    _catch_up(home, change=partial(erasing.forget, customers=ids), then=lambda _: say(recorded))


@app.command()
def expire(context: typer.Context, dry_run: DryRun = False) -> None:
    """Delete the rows that are older than retention_days for good, and update the outputs."""
    from ingest_assets.build import erasing
    from ingest_assets.cli.erasing import print_expired, print_forecast

    erasing.first_kept_day(home := _open(context))
    if dry_run:
        raise typer.Exit(print_forecast(home, erasing.expiring))
    _catch_up(home, change=erasing.expire, then=print_expired)


@app.command()
def verify(context: typer.Context) -> None:
    """Check every landed copy, output and cache against its checksum, and mark damaged ones stale."""
    from ingest_assets.cli.verify import print_verdict

    raise typer.Exit(print_verdict(_open(context)))


@app.command()
def repair(context: typer.Context) -> None:
    """Rebuild a lost, damaged or outdated ledger from the landed copies, and update the outputs."""
    from ingest_assets.landing.repair import repair_ledger

    home = _open(context)
    for line in repair_ledger(home):
        say(line)
    _catch_up(home)


@app.command()
def explain(
    context: typer.Context,
    customer: Annotated[str, typer.Argument(metavar="CUSTOMER")],
    when: Annotated[str, typer.Argument(metavar="WHEN", help="A day, or a time in UTC, such as 2025-03-31T18:00:00.")],
    item: Annotated[
        str | None, typer.Option(metavar="ID", help="Show its labels, attributes and features instead.")
    ] = None,
) -> None:
    """Show a customer's history for a day or a time, with the file and line of each action."""
    from ingest_assets.cli.explain import parse_when, print_explanation

    print_explanation(_open(context), customer, parse_when(when), item)


@app.command()
def snapshot(
    context: typer.Context, name: Annotated[str, typer.Argument(metavar="NAME")], first: From = None, last: To = None
) -> None:
    """Freeze enriched days, with a manifest of their inputs and settings."""
    from ingest_assets.build.snapshot import make_snapshot

    say(make_snapshot(_open(context), name, *_day_range(first, last)))


@app.command()
def export(
    context: typer.Context,
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new folder.")],
    split: Annotated[
        str, typer.Option(metavar="DAY[,DAY]", help="The first test day, or the first validation day and that.")
    ],
    negatives: Annotated[int, typer.Option(min=0, max=10_000, metavar="N", help="Sampled items for each ranking.")] = 0,
    seed: Annotated[int, typer.Option(min=0, metavar="S")] = 0,
    histories: Annotated[bool, typer.Option("--histories", help="Add the lists to every row.")] = False,
) -> None:
    """Write flat Parquet for a tree model, split by time."""
    from ingest_assets.training.arguments import as_day
    from ingest_assets.training.export import export

    days = [as_day("--split", day.strip()) for day in split.split(",")]
    warnings.showwarning = lambda message, *_, **__: say_aside(f"warning: {message}")
    described = export(context.obj, folder.absolute(), days, negatives, seed, histories)
    for name, part in described["parts"].items():
        rows = f"{counted(part['rows'], 'row')} of {counted(part['rankings'], 'ranking')}"
        say(f"{folder / name}: {rows}, {part['days'][0]} to {part['days'][-1]}")


@app.command()
def serve(
    context: typer.Context,
    port: Annotated[int, typer.Option(min=1, max=65535, metavar="N")] = 8000,
    host: Annotated[str, typer.Option(help="Any but loopback needs INGEST_ASSETS_SERVE_TOKEN.")] = "127.0.0.1",
    workers: Annotated[int, typer.Option(min=1, max=256, metavar="N", help="Processes, which share the store.")] = 1,
    vocabulary: Annotated[Path | None, typer.Option(metavar="F", help="Answer with its indexes.")] = None,
    live: Annotated[
        Path | None, typer.Option(metavar="DIR", help="For live actions, if the home is on a network.")
    ] = None,
) -> None:
    """Serve a ranking's inputs over HTTP, and take live actions."""
    from ingest_assets.serving.server import serve
    from ingest_assets.storage.home import existing

    serve(existing(context.obj), host, port, workers, vocabulary, live)


@app.command()
def sync_datahub(
    context: typer.Context,
    to_file: Annotated[Path | None, typer.Option(metavar="F", help="Write a DataHub metadata file instead.")] = None,
) -> None:
    """Send the catalog's metadata to DataHub."""
    from ingest_assets.exports.datahub import sync_command

    say(sync_command(_open(context), to_file))


def _day_range(first: datetime | None, last: datetime | None) -> tuple[date, date]:
    if first and last and first > last:
        raise UsageError(f"--from {first:%Y-%m-%d} is after --to {last:%Y-%m-%d}")
    return first.date() if first else date.min, last.date() if last else date.max


def _open(context: typer.Context) -> "Home":
    from ingest_assets.outputs import open_home

    return open_home(context.obj)


def _catch_up(
    home: "Home",
    selection: "Selection | None" = None,
    change: Callable[["Update"], object] | None = None,
    then: Callable[["Update"], None] | None = None,
    recorder: Recorder | None = None,
) -> None:
    from ingest_assets.build.erasing import summary_of
    from ingest_assets.cli.run import bring_up_to_date
    from ingest_assets.cli.summary import print_summary
    from ingest_assets.planning.selection import Selection

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    update = bring_up_to_date(home, selection or Selection(), change, recorder)
    print_summary(update.plan, update.report)
    if then:
        then(update)
    for line in summary_of(update):
        say(line)
    has_bad_expression = any(each.problem and each.problem.kind == "setting" for each in update.report.attempts)
    raise typer.Exit(2 if has_bad_expression else update.report.failed)


def main() -> None:
    if sys.getfilesystemencoding() == "ascii":
        # No argument, file name or value beyond ASCII could be read or printed, and only a new start changes that.
        os.execve(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]], os.environ | {"PYTHONUTF8": "1"})
    os.environ.setdefault("DAGSTER_DISABLE_TELEMETRY", "1")
    # A script's background job starts with SIGINT ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    process.tune()
    log = logging.getLogger("ingest_assets")
    log.handlers = [AsideHandler()]
    log.setLevel(logging.INFO)
    try:
        app(prog_name="ingest-assets")
    except (IngestError, OSError) as error:
        say_aside(framed("error: ", error.problem if isinstance(error, IngestError) else str(error)))
        sys.exit(2 if isinstance(error, UsageError) else 1)
    except UnicodeEncodeError as error:
        if error.encoding == "utf-8":
            raise
        sys.exit(f"error: this locale can't spell {error.object[:200]!a}; set PYTHONUTF8=1, and run again")
