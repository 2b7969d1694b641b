"""From a path in the inbox to settings: one section for each layout of log that is found there."""

import glob
import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import date
from itertools import takewhile
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from ingest_assets.core.datasets import Dataset
from ingest_assets.core.kinds import ATTRIBUTE_KINDS, BUILT_IN_DATASETS
from ingest_assets.core.locations import is_url
from ingest_assets.core.paths import comparable, folder_of, is_within
from ingest_assets.core.phrases import listed
from ingest_assets.core.settings import Settings
from ingest_assets.core.sql import Connection
from ingest_assets.engines.engine import connect
from ingest_assets.errors import IngestError, Refused, UsageError
from ingest_assets.formats import format_of
from ingest_assets.landing.inbox import scan
from ingest_assets.landing.ledger import Ledger
from ingest_assets.landing.routes import Router
from ingest_assets.sources.source import Entry
from ingest_assets.storage.home import Home
from ingest_assets.suggest.guess import Guess
from ingest_assets.suggest.samples import Key, Keys, Sample, read_sample
from ingest_assets.suggest.sections import guess_section
from ingest_assets.suggest.starters import starter_features, starter_label
from ingest_assets.suggest.trial import Trial, try_out
from ingest_assets.suggest.words import action_of, is_undoing

MOST_LAYOUTS = 12
_NUMBERS = r"[0-9a-f]*\d[0-9a-f]*(?:[-_.:T ][0-9a-f]*\d[0-9a-f]*)*(?![g-z])"
_NOT_LOGS = (".md", ".pdf", ".xls", ".png", ".jpg", ".html", ".py", ".ipynb", ".yml", ".yaml", ".crc", ".docx")


@dataclass
class Proposal:
    top_level: Keys = field(default_factory=dict)
    sections: dict[str, Keys] = field(default_factory=dict)
    declarations: dict[str, Keys] = field(default_factory=dict)  # `labels` and `features`
    notes: list[str] = field(default_factory=list)


class AlikeFiles(NamedTuple):
    """Files with one layout."""

    patterns: list[str]
    entries: list[Entry]
    sample: Sample

    @property
    def label(self) -> str:
        return listed((entry.path for entry in self.entries), 2)


def propose(home: Home, path: str) -> Proposal:
    """Raises UsageError if there is nothing at the path, and IngestError if nothing there is a log."""
    inbox = scan(Ledger(home))
    present = {name: entry for name, entry in (inbox.entries | inbox.ignored).items() if not entry.error}
    path = _within_inbox(home, path, present)
    folder = folder_of(path) if path in present else path
    wanted = [
        entry
        for name, entry in sorted(present.items())
        if is_within(name, path) and not name.lower().endswith(_NOT_LOGS)
    ]
    if not wanted:
        raise UsageError(f"{path or 'the inbox'}: holds no data file; give a file or a folder in {home.csv_inbox}")

    proposal, placed = Proposal(), []
    with TemporaryDirectory() as scratch, connect() as connection:
        groups = _groups(connection, wanted, folder, Path(scratch), proposal.notes)
        for group, guess in _logs(connection, groups, folder, Path(scratch), proposal.notes):
            # A section takes in all that is data by its name, though JSON is ignored until then.
            others = {name for name in present if name in inbox.entries or format_of(name)}
            others -= {entry.path for entry in group.entries}
            own = _own_folder(group, folder, others)
            name, place = _place(home, proposal, group, own, not own or any(is_within(name, own) for name in others))
            keys = guess.keys()
            if "keep" in keys and not _drop_kept_twice(home.settings, proposal, name, keys):
                proposal.notes.append(f"{group.label}: left out, as another dataset gives all its attributes")
                continue
            proposal.sections[name] = {"kind": keys["kind"], **place, **keys}
            _add_top_level(home.settings, proposal, guess)
            placed.append((name, group))
        # Only now is it known whether ids are text.
        trials = [_try_out(connection, home, proposal, name, group, Path(scratch)) for name, group in placed]
    if not proposal.sections:
        raise IngestError(f"{'; '.join(proposal.notes[:3])}; write its section by hand, as docs/inputs.md shows")
    _add_declarations(home.settings, proposal, trials)
    return proposal


def _logs(
    connection: Connection, groups: list[AlikeFiles], folder: str, scratch: Path, notes: list[str]
) -> list[tuple[AlikeFiles, Guess]]:
    """Those that are logs or catalogues. Beside one, a doubtful log is left out."""
    guesses = []
    for group in groups:
        try:
            name = group.entries[0].path.removeprefix(folder_of(folder))
            guesses.append((group, guess_section(connection, group.sample, name, scratch)))
        except Refused as refusal:
            notes.append(f"{group.label}: {refusal}")
    logs = [(group, guess) for group, guess in guesses if not guess.doubt]
    notes += [
        f"{group.label}: left out, as {guess.doubt}; if it is a log, give its own path"
        for group, guess in guesses
        if guess.doubt and logs
    ]
    return logs or guesses


def _drop_kept_twice(settings: Settings, proposal: Proposal, name: str, keys: Keys) -> bool:
    """Two datasets can't give the same attribute. Returns whether any is left."""
    others = {other: section.model_dump(include={"kind", "keep"}) for other, section in settings.sections.items()}
    others |= {other: plain_values(section) for other, section in proposal.sections.items()}
    for other, section in others.items():
        for kept in section["keep"] if other != name and section["kind"] == keys["kind"].value else ():
            keys["keep"].value.pop(kept, None)
    return bool(keys["keep"].value)


def _own_folder(group: AlikeFiles, folder: str, others: Collection[str]) -> str:
    """The folder that was asked for, or if that holds other data too, the one in it that has all these files."""
    inner = {
        entry.path.removeprefix(folder).lstrip("/").rpartition("/")[0].partition("/")[0] for entry in group.entries
    }
    name = inner.pop()
    if inner or not name or re.search(r"=|^[-\d_]+$|(?i:\.zip$)", name):
        return folder
    return f"{folder}/{name}".lstrip("/") if not folder or any(is_within(path, folder) for path in others) else folder


def _within_inbox(home: Home, path: str, present: Collection[str]) -> str:
    given = "" if path == "." else path.strip("/")
    if given and not Path(path).is_absolute() and any(is_within(name, given) for name in present):
        return given
    full = PurePosixPath(path if is_url(path) else Path(path).expanduser().resolve())
    for inbox in (home.csv_inbox, home.parquet_inbox):
        if full.is_relative_to(inbox):
            return "/".join(full.relative_to(inbox).parts)
    return given


def _groups(
    connection: Connection, entries: list[Entry], folder: str, scratch: Path, notes: list[str]
) -> list[AlikeFiles]:
    """Files whose names differ only in their numbers are taken to be alike, and so are those with equal columns."""

    def inner_folder(entry: Entry) -> str:
        """Unless it only partitions the files."""
        name = folder_of(entry.path).removeprefix(folder).lstrip("/").partition("/")[0]
        return "" if re.search(r"=|\d", name) else name

    by_pattern: dict[tuple[str, str], list[Entry]] = defaultdict(list)
    for entry in entries:
        name = glob.escape(entry.path.rpartition("/")[2])
        by_pattern[inner_folder(entry), re.sub(_NUMBERS, "*", name)].append(entry)
    if len(by_pattern) > MOST_LAYOUTS:
        by_pattern = defaultdict(list)
        for entry in entries:
            by_pattern[inner_folder(entry), f"*{Path(entry.path).suffix}"].append(entry)
    if unread := [alike[0].path for alike in list(by_pattern.values())[MOST_LAYOUTS:]]:
        notes.append(f"not looked at, as there are too many layouts: {listed(unread)}")
    by_layout: dict[object, list[tuple[tuple[str, str], Sample]]] = defaultdict(list)
    for place, alike in list(by_pattern.items())[:MOST_LAYOUTS]:
        try:
            sample = read_sample(connection, alike, scratch)
        except Refused as refusal:
            notes.append(str(refusal))
            continue
        # Without a header, or with an event in their name, files of one shape may still hold different things.
        name = "/".join(place)
        apart = name if "header" in sample.keys else (action_of(name), is_undoing(name))
        by_layout[sample.format, *sample.landed.columns, apart].append((place, sample))
    groups = []
    for found in by_layout.values():
        alike = sorted((entry for place, _ in found for entry in by_pattern[place]), key=lambda entry: entry.path)
        sample = found[0][1] if len(found) == 1 else read_sample(connection, alike, scratch)
        groups.append(AlikeFiles(sorted({pattern for (_, pattern), _ in found}), alike, sample))
    return groups


def _place(home: Home, proposal: Proposal, group: AlikeFiles, folder: str, needs_pattern: bool) -> tuple[str, Keys]:
    """The section's name, and the keys that say which files it has."""
    first = group.entries[0]
    existing = Router(home.settings, {}).route(first.path).dataset
    if existing and existing in home.settings.sections and existing not in proposal.sections:
        return existing, {}
    place: Keys = {}
    if needs_pattern or not (first.format or format_of(first.path)):
        start, end = _common_start(group.patterns), _common_start([each[::-1] for each in group.patterns])[::-1]
        pattern = start if len(group.patterns) == 1 else re.sub(r"\*+", "*", f"{start}*{end}")
        place["files"] = Key(pattern, "other files here are left alone")
    own = Path(first.path).name.partition(".")[0] if needs_pattern else ""
    wanted = (
        "_".join(re.findall(r"[^\W_]+", f"{folder.rpartition('/')[2]} {re.sub(r'[0-9]', '', own)}".lower())) or "log"
    )
    wanted = existing if existing and comparable(folder) == existing and not needs_pattern else wanted
    taken = {
        *home.settings.sections,
        *proposal.sections,
        *(name for name in BUILT_IN_DATASETS if name != comparable(folder)),
    }
    name = next(name for name in (wanted, *(f"{wanted}_{number}" for number in range(2, 100))) if name not in taken)
    return name, ({} if name == comparable(folder) else {"path": Key(folder or ".")}) | place


def _common_start(texts: list[str]) -> str:
    return "".join(alike[0] for alike in takewhile(lambda alike: len(set(alike)) == 1, zip(*texts, strict=False)))


def _add_top_level(settings: Settings, proposal: Proposal, guess: Guess) -> None:
    proposal.top_level |= guess.top_level
    codes = dict(proposal.top_level.get("action_types", Key(settings.action_types)).value)
    for word in (word for word in guess.new_actions if word not in codes):
        codes[word] = max(codes.values(), default=3) + 1
    if guess.new_actions:
        proposal.top_level["action_types"] = Key(codes, "signs of interest that are no click, cart or order")


def _try_out(
    connection: Connection, home: Home, proposal: Proposal, name: str, group: AlikeFiles, scratch: Path
) -> Trial:
    sample, keys = group.sample, proposal.sections[name]
    options = Dataset(**plain_values(keys))
    chosen = {"datasets": {name: options}, "tables": {}, "history_fields": [], "features": {}, "labels": {}}
    settings = home.settings.model_copy(
        update={**chosen, **plain_values(proposal.top_level), "output_base_path": Path("trial")}
    )
    trial = try_out(connection, Home(scratch, settings), name, options, sample, group.entries[0].path)
    proposal.notes += trial.notes
    if questions := [key for key in keys if keys[key].is_question]:
        proposal.notes.append(f"That was with {listed(questions)} as in its comment. Answer it, and take out the #.")
    # Times before 1980 are more likely zeros than history.
    if days := [day for day in trial.days if day.year >= 1980 and day <= home.today()]:
        first = min(days) if sample.is_whole else date((min(days) - (max(days) - min(days))).year - 1, 1, 1)
        if first < proposal.top_level.get("first_day", Key(home.settings.first_day)).value:
            why = (
                "the first day with rows"
                if sample.is_whole
                else f"well before {min(days)}, the first day in the sample"
            )
            proposal.top_level["first_day"] = Key(first, why)
    return trial


def _add_declarations(settings: Settings, proposal: Proposal, trials: list[Trial]) -> None:
    """Where the settings have none of their own."""
    sections = [plain_values(keys) for keys in proposal.sections.values()]
    attributes = [each.name for each in settings.attributes if each.role == "item"]
    attributes += [f"item_{name}" for keys in sections if keys["kind"] == "items" for name in keys["keep"]]
    is_wanted = any(keys["kind"] in ATTRIBUTE_KINDS for keys in sections) or any(each.needs_label for each in trials)
    labels = {} if settings.labels else starter_label(trials)
    features = {} if settings.features else starter_features(settings, trials, attributes, is_wanted)
    proposal.declarations = {name: keys for name, keys in (("labels", labels), ("features", features)) if keys}


def plain_values(keys: Keys) -> dict[str, Any]:
    """Without the reasons."""
    tables = ("columns", "computed")
    return {name: plain_values(key.value) if name in tables else key.value for name, key in keys.items()}
