"""`verify`: what it found."""

from ingest_assets.build.update import updating
from ingest_assets.build.verify import verify
from ingest_assets.cli.terminal import say, say_aside
from ingest_assets.core.phrases import counted
from ingest_assets.errors import framed
from ingest_assets.storage.home import Home


def print_verdict(home: Home) -> bool:
    """Returns whether anything was damaged."""
    with updating(home) as update:
        verdict = verify(update)
    for line in [*(f"{what} is damaged" for what in verdict.damaged), *update.report.errors]:
        say_aside(framed("error: ", line))
    say(f"Checked {verdict.checked:,} landed copies and folders: {len(verdict.damaged) or 'none'} damaged.")
    if verdict.damaged:
        dependants = f", as are {counted(verdict.dependants, 'more partition')} built from them" * bool(
            verdict.dependants
        )
        say(f"Those are now stale{dependants}. `ingest-assets run` reads and builds them again.")
    return bool(verdict.damaged or update.report.errors)
