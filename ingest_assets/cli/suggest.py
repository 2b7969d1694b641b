"""`suggest`: the settings for a log, printed and perhaps written."""

from ingest_assets.cli.terminal import say, say_aside
from ingest_assets.core.phrases import listed
from ingest_assets.storage.home import Home
from ingest_assets.suggest.document import as_toml, merge_into
from ingest_assets.suggest.proposal import propose


def print_suggestion(home: Home, path: str, write: bool) -> None:
    proposal, file = propose(home, path), home.root / "ingest.toml"
    for line in as_toml(proposal).splitlines():
        say(line)
    if not write:
        say_aside(f"Nothing was written. With --write, this is merged into {file}.")
        return
    if kept := merge_into(file, proposal):
        say_aside(f"warning: left as they are set already: {listed(kept, 20)}")
    say_aside(f"Merged into {file}. Check the guesses there, and then `run`.")
