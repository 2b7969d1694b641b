"""Keeping the landed copies safe. One is deleted only on the ledger's word, and a damaged one is set aside."""

import logging
import shutil
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from ingest_assets.core.fingerprints import checksum
from ingest_assets.core.phrases import listed
from ingest_assets.core.progress import Progress
from ingest_assets.landing.ledger import RESTORE, Ledger
from ingest_assets.landing.receipts import receipt_name
from ingest_assets.landing.records import Copy
from ingest_assets.sources.source import stat_of
from ingest_assets.storage.home import Home
from ingest_assets.storage.partitions import flush, move_durably, names_in

log = logging.getLogger(__name__)
FLUSHES_AT_ONCE = 16


def new_copy_names(ledger: Ledger, count: int) -> list[str]:
    """Recorded before they are written, so that what a kill leaves is known to have held nothing."""
    copies = [Copy(name=f"{uuid4().hex}.parquet", state="incoming") for _ in range(count)]
    ledger.save_copies(copies)
    return [copy.name for copy in copies]


def take_in(ledger: Ledger, staged: Path, name: str) -> None:
    """Moves a new copy into landed/. `making_durable` must follow before a version holds it, with its checksum."""
    copy, target = ledger.copies[name], ledger.home.landed / name
    copy.checksum = checksum(staged)
    target.parent.mkdir(exist_ok=True)
    shutil.move(staged, target)
    copy.stat = stat_of(target)


@contextmanager
def making_durable(ledger: Ledger, names: Iterable[str]) -> Iterator[None]:
    """Waits for the disk only at the end. The copies are flushed side by side, since it then commits many at once."""
    files = [ledger.home.landed / name for name in names if ledger.copies[name].stat]
    with ThreadPoolExecutor(FLUSHES_AT_ONCE) as pool:
        flushed = pool.map(flush, [*files, ledger.home.landed] if files else [])
        yield
        list(flushed)


def unheld_copies(ledger: Ledger) -> tuple[list[str], list[str]]:
    """Of the copies that no version holds: those that the ledger knows to be spare, and those that it doesn't know."""
    present = set(names_in(ledger.home.landed))
    spare, unknown = list[str](), list[str]()
    for name in sorted(name for name in present if name.endswith(".parquet") and not name.startswith(".")):
        state = ledger.copies[name].state if name in ledger.copies else None
        if state != "held":
            # A receipt shows that an incoming copy was accepted later than this ledger was saved.
            never_accepted = state == "incoming" and receipt_name(name) not in present
            (spare if never_accepted or ledger.is_superseded(name) else unknown).append(name)
    return spare, unknown


def unknown_copies_error(ledger: Ledger) -> str | None:
    """Says so if the ledger is older than landed/. Anything built from it would lack rows."""
    if not (unknown := unheld_copies(ledger)[1]):
        return None
    return (
        f"{ledger.file}: is empty or older than landed/, whose {listed(unknown, 3)} it doesn't know, "
        f"so nothing was changed; {RESTORE}"
    )


def spare_copies(ledger: Ledger) -> list[str]:
    """What may be deleted. While a copy is lost, the version before it may be all that is left."""
    return [] if lost_copies(ledger) else unheld_copies(ledger)[0]


def delete_spare_copies(ledger: Ledger, is_in_use: Callable[[Path], bool]) -> None:
    """`is_in_use` says whether a reader may still be reading one that was superseded."""
    for name in spare_copies(ledger):
        if not (ledger.is_superseded(name) and is_in_use(ledger.home.landed / name)):
            (ledger.home.landed / receipt_name(name)).unlink(missing_ok=True)
            (ledger.home.landed / name).unlink()
    present = set(names_in(ledger.home.landed))
    if gone := [name for name, copy in ledger.copies.items() if copy.state != "held" and name not in present]:
        for name in gone:
            (ledger.home.landed / receipt_name(name)).unlink(missing_ok=True)
        ledger.save_copies([], forget=gone)


def lost_copies(ledger: Ledger) -> dict[str, str]:
    """A message for each path whose rows should be in, and whose copy is gone."""
    home, present = ledger.home, set(names_in(ledger.home.landed))
    return {
        path: f"{path}: its landed copy {home.landed / version.copy_name} "
        + ("was damaged" if (home.set_aside / version.copy_name).exists() else "is lost")
        + f"; restore it from a backup, put {path} back in the inbox, or `retract` it"
        for path, file in ledger.files.items()
        for version in file.versions
        if version.copy_name not in present and not version.retracted
    }


def touched_copies(ledger: Ledger) -> list[str]:
    """The held copies whose size or times are not those with which their checksum was last right."""
    touched = []
    for name, copy in ledger.copies.items():
        with suppress(FileNotFoundError):
            if copy.state == "held" and stat_of(f"{ledger.home.landed}/{name}") != copy.stat:
                touched.append(name)
    return touched


def is_sound(ledger: Ledger, name: str) -> bool:
    """Whether the copy is there, with the bytes that it was written with."""
    file = ledger.home.landed / name
    return name in ledger.copies and file.exists() and checksum(file) == ledger.copies[name].checksum


def check_copies(ledger: Ledger, names: Iterable[str]) -> list[str]:
    """Sets aside those of the copies that are damaged, and returns their names. A scan then reads their files again."""
    home, sound, damaged = ledger.home, [], []
    held = {name for name, copy in ledger.copies.items() if copy.state == "held"}
    present = sorted(name for name in held.intersection(names) if (home.landed / name).exists())
    with Progress("checksums", len(present), "landed copies") as progress:
        for name in present:
            copy, file = ledger.copies[name], home.landed / name
            stat = stat_of(file)
            if checksum(file) == copy.checksum:
                copy.stat = stat
                sound.append(copy)
            else:
                log.warning("%s is damaged, and was moved to %s", file, set_aside(home, file))
                damaged.append(name)
            progress.advance()
    if sound:
        ledger.save_copies(sound)
    return damaged


def set_aside(home: Home, file: Path) -> Path:
    """Moves a file of the state to where nothing reads, overwrites or deletes it."""
    target = home.set_aside / file.name
    if target.exists():
        target = target.with_stem(f"{target.stem}-{uuid4().hex[:8]}")
    move_durably(file, target)
    return target
