"""Reading a file of the inbox into a landed copy, unless the ledger holds its content already."""

import hashlib
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from uuid import uuid4

from ingest_assets.errors import Refused
from ingest_assets.intake import reading
from ingest_assets.intake.landed import Landed
from ingest_assets.intake.records import FileRecord, Version
from ingest_assets.intake.routing import reading_of
from ingest_assets.intake.scanning import Entry, stat_of
from ingest_assets.intake.typing_job import TypingJob
from ingest_assets.landing.contents import Contents
from ingest_assets.landing.placing import Placement, Placer
from ingest_assets.landing.typist import result_or_problem
from ingest_assets.warehouse.engine import Engine
from ingest_assets.warehouse.home import Home
from ingest_assets.warehouse.publishing import move_durably

LARGE_BYTES = 1 << 26


@dataclass
class Candidate:
    """A content on its way in. With neither a version nor a problem, it is unchanged."""

    file: FileRecord
    entry: Entry
    reload: bool
    context: str = ""
    md5: str | None = None
    version: Version | None = None
    job: TypingJob | None = None
    problem: Exception | None = None

    def has_changed(self) -> bool:
        try:
            return stat_of(self.entry.location) != self.entry.stat
        except OSError:
            return True


@dataclass(frozen=True)
class CandidateReader:
    home: Home
    placer: Placer
    contents: Contents
    engine: Engine
    scan: int

    def read(self, candidate: Candidate) -> None:
        candidate.context = self.placer.router.route(candidate.file.path).context
        candidate.problem = result_or_problem(partial(self._read, candidate))

    def _read(self, candidate: Candidate) -> None:
        file, entry, reload = candidate.file, candidate.entry, candidate.reload
        if entry.error:
            raise Refused(entry.error)
        header = partial(reading.peek_header, Path(entry.location), entry.member)
        if self._is_surely_new(candidate):
            # Nothing hangs on its MD5 yet, and hashing takes one core as long as landing takes several.
            with ThreadPoolExecutor(1) as pool:
                hashing = pool.submit(md5_of, entry)
                try:
                    placement = self.placer.place(file.path, header, None)
                    copy_name, landed = self._land(entry, placement)
                finally:
                    md5 = candidate.md5 = hashing.result()
        else:
            md5 = candidate.md5 = file.md5 if file.md5 and file.stat == entry.stat and not reload else md5_of(entry)
            if md5 == file.md5 and not reload and _is_settled(file, candidate.context):
                return
            versions = (self.contents.moved_from(file, md5) or file).versions
            placement = self.placer.place(file.path, header, versions[-1] if versions else None)
            copy_name, landed = self._known_copy(candidate, md5, placement) or self._land(entry, placement)

        candidate.job = placement.job(copy_name, landed)
        candidate.version = Version(
            md5=md5,
            copy_name=copy_name,
            landed=landed,
            reading=reading_of(placement.options),
            arrival=self.scan,
            found=file.found,
            context=candidate.context,
            readmes=placement.readmes,
        )

    def _is_surely_new(self, candidate: Candidate) -> bool:
        size = candidate.entry.stat[0]
        if size < LARGE_BYTES or candidate.file.md5 or candidate.entry.member:
            return False
        return not any(
            file.md5 and (not file.stat or file.stat[0] == size) for file in self.contents.ledger.files.values()
        )

    def _known_copy(self, candidate: Candidate, md5: str, placement: Placement) -> tuple[str, Landed] | None:
        wanted = reading_of(placement.options), candidate.context
        for version in () if candidate.reload else self.contents.landed(md5):
            if (version.reading, version.context) == wanted and (self.home.landed / version.copy_name).exists():
                return version.copy_name, version.landed
        return None

    def _land(self, entry: Entry, placement: Placement) -> tuple[str, Landed]:
        connection, source, copy_name = self.engine.connection, Path(entry.location), f"{uuid4().hex}.parquet"
        copy, scratch = self.home.stage() / copy_name, self.home.stage()
        try:
            landed = reading.land(
                connection, source, entry.member, copy, placement.options, placement.expected, scratch
            )
        finally:
            shutil.rmtree(scratch)
        move_durably(copy, self.home.landed / copy_name)
        return copy_name, landed


def _is_settled(file: FileRecord, context: str) -> bool:
    """Whether reading the same content again would end the same way."""
    if file.status == "retracted" or (file.context == context and file.status != "waiting"):
        return True
    current = [version for version in file.versions[-1:] if version.md5 == file.md5 and version.typed]
    return file.status == "accepted" and bool(current) and not current[0].note


def md5_of(entry: Entry) -> str:
    digest = hashlib.md5(usedforsecurity=False)
    try:
        with reading.open_delivered(Path(entry.location), entry.member) as stream:
            while block := stream.read(1 << 20):
                digest.update(block)
    except PermissionError:
        raise Refused("can't be opened; give this user permission to read it") from None
    return digest.hexdigest()
