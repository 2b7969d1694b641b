"""Reading a file of the inbox into a landed copy, unless the ledger holds its content already."""

import shutil
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path

from ingest_assets.core.paths import folder_values
from ingest_assets.engines.engine import Engine
from ingest_assets.errors import Refused
from ingest_assets.formats import FORMATS
from ingest_assets.formats.delivered import Delivered
from ingest_assets.formats.format import Format
from ingest_assets.formats.landed import Landed
from ingest_assets.formats.reading_options import reading_of
from ingest_assets.landing.contents import Contents
from ingest_assets.landing.copies import is_sound, take_in
from ingest_assets.landing.hashing import md5_of
from ingest_assets.landing.ledger import Ledger
from ingest_assets.landing.records import FileRecord, Version
from ingest_assets.landing.retractions import Retraction
from ingest_assets.landing.typing_job import TypingJob
from ingest_assets.loading.placer import Placement, Placer
from ingest_assets.loading.typist import result_or_problem
from ingest_assets.sources.source import Entry
from ingest_assets.storage.partitions import names_in

LARGE_BYTES = 1 << 20  # from which a file is worth a thread to hash it


@dataclass
class Candidate:
    """A content on its way in. With neither a version nor a problem, it is unchanged."""

    file: FileRecord
    entry: Entry
    reload: bool
    copy_name: str  # for its landed copy, if it needs a new one
    context: str = ""
    md5: str | None = None
    version: Version | None = None
    placement: Placement | None = None
    jobs: list[TypingJob] = field(default_factory=list)
    retraction: Retraction | None = None  # that the content has brought along
    problem: Exception | None = None

    def has_changed(self) -> bool:
        try:
            return not self.entry.error and self.entry.source.stat(self.entry) != self.entry.stat
        except OSError:
            return True


@dataclass(frozen=True)
class CandidateReader:
    ledger: Ledger
    placer: Placer
    contents: Contents
    engine: Engine
    scan: int
    entries: Mapping[str, Entry]

    def read(self, candidate: Candidate) -> None:
        """Gives the candidate a version and the job that types it, or a problem."""
        candidate.context = self.placer.router.route(candidate.file.path).context
        candidate.problem = result_or_problem(partial(self._read, candidate))

    def _read(self, candidate: Candidate) -> None:
        file, entry = candidate.file, candidate.entry
        if entry.error:
            raise Refused(entry.error)
        if file.md5 and file.stat == entry.stat and not candidate.reload:
            candidate.md5 = file.md5
            if self._is_unchanged(candidate):
                return
        with entry.source.open(entry) as location:
            self._read_file(candidate, Delivered(location, entry.member))

    def _read_file(self, candidate: Candidate, delivered: Delivered) -> None:
        file, format = candidate.file, FORMATS[candidate.entry.format]
        header = partial(format.header, delivered)
        if self._is_surely_new(candidate):
            # It can be no duplicate or move, so it is hashed and copied at the same time.
            with ThreadPoolExecutor(1) as pool:
                hashing = pool.submit(md5_of, delivered)
                try:
                    placement = self.placer.place(file.path, header, None)
                    copy_name, landed = self._new_copy(candidate, format, delivered, placement)
                finally:
                    md5 = candidate.md5 = hashing.result()
        else:
            md5 = candidate.md5 = candidate.md5 or md5_of(delivered)
            if self._is_unchanged(candidate):
                return
            candidate.retraction = self._retraction(candidate, md5)
            if candidate.retraction and candidate.retraction.is_purged:
                return
            versions = (self.contents.moved_from(file, md5, candidate.entry.part) or file).versions
            placement = self.placer.place(file.path, header, versions[-1] if versions else None)
            known = self._known_copy(candidate, md5, placement)
            copy_name, landed = known or self._new_copy(candidate, format, delivered, placement)

        candidate.placement, candidate.jobs = placement, placement.jobs(copy_name, landed)
        candidate.version = Version(
            md5=md5,
            copy_name=copy_name,
            landed=landed,
            reading=reading_of(placement.options),
            arrival=self.scan,
            found=file.found,
            context=candidate.context,
            readmes=placement.readmes,
            part=candidate.entry.part,
        )

    def _is_surely_new(self, candidate: Candidate) -> bool:
        size = candidate.entry.stat[0]
        if size < LARGE_BYTES or candidate.file.md5 or candidate.entry.member or self.ledger.retractions.all:
            return False
        return not any(file.md5 and (not file.stat or file.stat[0] == size) for file in self.ledger.files.values())

    def _is_unchanged(self, candidate: Candidate) -> bool:
        """Whether this content has been read before, and reading it again would end the same way."""
        file = candidate.file
        if candidate.reload or candidate.md5 != file.md5:
            return False
        if file.status == "accepted" and file.versions[-1].part != candidate.entry.part:
            return False
        if file.status == "accepted" and not (self.ledger.home.landed / file.versions[-1].copy_name).exists():
            return False
        if file.status == "retracted" or (file.context == candidate.context and file.status != "waiting"):
            return True
        current = [version for version in file.versions[-1:] if version.md5 == file.md5 and version.typed]
        return file.status == "accepted" and bool(current) and not current[0].problem

    def _retraction(self, candidate: Candidate, md5: str) -> Retraction | None:
        """The one that holds for this content here. It follows a rename, but not a copy or a move elsewhere."""
        file, retractions = candidate.file, self.ledger.retractions
        for retraction in () if candidate.reload else retractions.of(md5):
            if retraction.path == file.path:
                if file.md5 in (None, md5):
                    return retraction
                retractions.lift([file.path])  # it was changed, and has been changed back
            elif self._place(retraction.path) == self._place(file.path) and not self._holds(retraction.path, md5):
                retractions.move(retraction, file.path)
                return retraction
        return None

    def _place(self, path: str) -> object:
        return self.placer.router.route(path).datasets, folder_values(path)

    def _holds(self, path: str, md5: str) -> bool:
        if not (entry := self.entries.get(path)) or entry.error:
            return False
        if (file := self.ledger.files.get(path)) and file.stat == entry.stat:
            return file.md5 == md5
        with entry.source.open(entry) as location:
            return md5_of(Delivered(location, entry.member)) == md5

    def _known_copy(self, candidate: Candidate, md5: str, placement: Placement) -> tuple[str, Landed] | None:
        wanted = reading_of(placement.options), candidate.context, candidate.entry.part
        for version in () if candidate.reload else self.contents.landed(md5):
            copy = version.fullest
            if (version.reading, version.context, version.part) == wanted and is_sound(self.ledger, copy.copy_name):
                return copy.copy_name, copy.landed
        return None

    @cached_property
    def _folder(self) -> Path:
        """One for all files, since making and removing a folder costs as much as reading a small file."""
        return self.ledger.home.stage()

    def _new_copy(
        self, candidate: Candidate, format: Format, delivered: Delivered, placement: Placement
    ) -> tuple[str, Landed]:
        connection, copy, scratch = self.engine.connection, self._folder / candidate.copy_name, self._folder / "scratch"
        scratch.mkdir(exist_ok=True)
        try:
            landed = format.copy(connection, delivered, placement.options, placement.expected, copy, scratch)
        finally:
            if names_in(scratch):
                shutil.rmtree(scratch)
        take_in(self.ledger, copy, candidate.copy_name)
        return candidate.copy_name, landed
