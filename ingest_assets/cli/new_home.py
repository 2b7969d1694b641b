"""`init`: a new home. It never overwrites a file."""

import shlex
from datetime import timedelta
from importlib.resources import files
from pathlib import Path

from ingest_assets.cli import sample
from ingest_assets.errors import UsageError
from ingest_assets.storage.home import Home, locate


def make_home(root: Path, with_sample: bool, with_mess: bool = False) -> list[str]:
    """Returns the lines to print."""
    if root.is_file():
        raise UsageError(f"{root}: is a file; give --home a folder")
    root.mkdir(parents=True, exist_ok=True)
    home = Home.open(root)
    inbox, settings = home.csv_inbox, root / "ingest.toml"
    if not isinstance(inbox, Path):
        if with_sample:
            raise UsageError(f"{inbox}: the sample is written only to a folder; give --home a new one")
        return [f"{root} is a home. Put your files in {inbox}, and then `run`."]
    # A new sample ends today. One that is there keeps its dates, so that the messy files can join it later.
    is_there = (inbox / sample.README).exists() and "first_day" in home.settings.model_fields_set
    first_day = home.settings.first_day if is_there else home.today() - timedelta(days=sample.DAYS - 1)
    contents, mess = (sample.sample_files(first_day), sample.messy_files(first_day)) if with_sample else ({}, {})
    present = {file.relative_to(inbox).as_posix() for file in inbox.rglob("*") if file.is_file()}
    if with_sample and present - contents.keys() - mess.keys():
        raise UsageError(f"{inbox}: already holds files, which the sample would mix with; give --home a new folder")
    contents |= mess if with_mess else {}

    existed = settings.exists()
    if existed and "products" not in home.settings.datasets:
        contents = {path: text for path, text in contents.items() if not path.startswith("products/")}
    if not existed:
        text = files("ingest_assets.cli").joinpath("ingest.toml").read_text(encoding="utf-8")
        if with_sample:
            text = text.replace("# first_day = 2015-01-01", f"first_day = {first_day}  ")
            text = text.replace("# previews = false", "previews = true   ") + sample.SETTINGS
        settings.write_text(text, encoding="utf-8")
    inbox.mkdir(parents=True, exist_ok=True)
    for path in contents.keys() - present:
        (inbox / path).parent.mkdir(parents=True, exist_ok=True)
        (inbox / path).write_text(contents[path], encoding="utf-8", newline="")

    command = "ingest-assets" if root == locate() else f"ingest-assets --home {shlex.quote(str(root))}"
    made = f"{root} is already a home, and its settings are kept." if existed else f"Made a home in {root}."
    return [made, f"{'The sample is' if with_sample else 'Put your files'} in {inbox}. Next: {command} run"]
