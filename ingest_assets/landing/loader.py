"""One scan's work: read what changed, type it, and record the outcome, a batch of files at a time."""

import hashlib
import logging
import shutil
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from uuid import uuid4

import duckdb

from ingest_assets.errors import IngestError, Refused, first_line
from ingest_assets.intake import reading
from ingest_assets.intake.ledger import Ledger
from ingest_assets.intake.records import Attempt, FileRecord, Typed, Version
from ingest_assets.intake.routing import folder_day, reading_of
from ingest_assets.intake.scanning import Entry, stat_of
from ingest_assets.intake.sources import Loaded, content_key
from ingest_assets.intake.typing_job import TypingJob
from ingest_assets.landing import rules
from ingest_assets.landing.attempts import attempt_of, now
from ingest_assets.landing.placing import Placement, Placer, Waiting
from ingest_assets.landing.survey import Survey
from ingest_assets.warehouse.engine import Engine
from ingest_assets.warehouse.home import Home
from ingest_assets.warehouse.progress import Progress
from ingest_assets.warehouse.publishing import move_durably, publish, read_manifest
from ingest_assets.warehouse.sql import Connection

log = logging.getLogger(__name__)
BATCH_FILES, BATCH_BYTES = 64, 1 << 28
# Faults of the machine, not of the file: the file is tried again.
FAILURES = (OSError, MemoryError, duckdb.IOException, duckdb.OutOfMemoryException)


@dataclass
class Candidate:
    """A content on its way in."""

    file: FileRecord
    entry: Entry
    md5: str | None = None
    version: Version | None = None
    placement: Placement | None = None
    problem: Exception | None = None


def type_copy(job: TypingJob, connection: Connection) -> tuple[Typed, Path] | Exception:
    try:
        staged = job.home.stage()
        return job.write(connection, staged), staged
    except (Refused, *FAILURES) as error:
        return error
    except duckdb.Error as error:
        return Refused(f"its values can't be read: {first_line(error)}")


class Loader:
    def __init__(self, home: Home, ledger: Ledger, survey: Survey, engine: Engine) -> None:
        self.home, self.ledger, self.survey, self.engine = home, ledger, survey, engine
        self.placer = Placer(home, ledger, survey.router, survey.inbox.readmes)
        self.loaded_before = Loaded(home, ledger)
        self.scan = ledger.begin_scan(self.loaded_before.watermarks)
        self.attempts: list[Attempt] = []
        self.by_md5: dict[str, list[Version]] = defaultdict(list)
        self.departed: dict[str, list[FileRecord]] = defaultdict(list)

    def load(self, reload: Collection[str] = ()) -> list[Attempt]:
        self._note_presence()
        to_read = sorted({*self.survey.to_read, *reload} & self.survey.inbox.entries.keys())
        self.retype()
        for file in self.ledger.files.values():
            for version in file.versions:
                self.by_md5[version.md5].append(version)
            if not file.in_inbox:
                self.departed[file.versions[-1].md5].append(file)

        entries = [self.survey.inbox.entries[path] for path in to_read]
        with Progress("landed_files", sum(entry.stat[0] for entry in entries) / 1e6, "MB") as progress:
            for batch in _batches(entries):
                self._load_batch(batch, reload)
                progress.advance(sum(entry.stat[0] for entry in batch) / 1e6)

        changed, replaced = rules.settle_rewrites(self.ledger.files.values(), self.survey.success_marker)
        notes = [attempt_of(old, "replaced", "its dt= folder was rewritten") for old in replaced]
        self._save(changed, [old.path for old in replaced], notes)
        return self.attempts

    def _save(self, files: list[FileRecord], forget: list[str], attempts: list[Attempt]) -> None:
        self.ledger.save(files, forget, attempts)
        self.attempts += attempts

    def _note_presence(self) -> None:
        """Records new paths first of all, so that a crash can't make files of one scan late to each other."""
        noted, forgotten = [], []
        for path in sorted({*self.survey.to_note, *self.survey.to_read}):
            file = self.ledger.files.get(path) or FileRecord(path=path, found=self.scan)
            file.in_inbox = self.survey.is_present(file)
            if file.in_inbox:
                file.success_marker = self.survey.success_marker(path)
            elif not file.versions:
                forgotten.append(path)
                continue
            elif file.status in ("refused", "waiting"):
                file.status = "retracted" if file.versions[-1].retracted else "accepted"
                file.stat, file.md5, file.message = None, file.versions[-1].md5, ""
            noted.append(file)
        self.ledger.save(noted, forgotten)

    def _type(self, jobs: list[TypingJob]) -> list[Typed | Exception]:
        """Types each job whose rows aren't in the warehouse already."""
        results: dict[str, Typed | Exception] = {}
        for job in jobs:
            if manifest := read_manifest(self.home.typed / job.key):
                results[job.key] = Typed.model_validate(manifest.facts["typed"])
        fresh = {job.key: job for job in jobs if job.key not in results}
        units = [partial(type_copy, job) for job in fresh.values()]
        for key, result in zip(fresh, self.engine.map(units), strict=True):
            if isinstance(result, Exception):
                results[key] = result
            else:
                results[key], staged = result
                publish(self.home, staged, self.home.typed / key, key, result[0].rows, typed=result[0])
        return [results[job.key] for job in jobs]

    def retype(self) -> None:
        self.ledger.save(documents=self.survey.inbox.changed_documents)
        files = [self.ledger.files[path] for path in self.survey.to_retype]
        with Progress("landed_files", len(files), "files") as progress:
            for start in range(0, len(files), BATCH_FILES):
                batch = files[start : start + BATCH_FILES]
                self._save(batch, [], self._retype_versions(batch))
                progress.advance(len(batch))

    def _retype_versions(self, files: list[FileRecord]) -> list[Attempt]:
        """Types the files' landed copies under today's settings and READMEs."""
        placed: list[tuple[FileRecord, Version, Placement, TypingJob]] = []
        attempts = []
        for file in files:
            for version in (version for version in file.versions if not version.retracted):
                try:
                    header = partial(_landed_header, version)
                    placement = self.placer.place(file.path, header, version)
                    placed.append((file, version, placement, placement.job(version.copy_name, version.landed)))
                except (Refused, Waiting) as problem:
                    attempts += self._retyped(file, version, problem)
        for (file, version, placement, _), typed in zip(placed, self._type([p[3] for p in placed]), strict=True):
            version.readmes = placement.readmes
            attempts += self._retyped(file, version, typed)
            if version.typed and version.reading != reading_of(placement.options):
                version.note = "encoding, delimiter and header need the file itself, so its rows are as first read"
        return attempts

    def _retyped(self, file: FileRecord, version: Version, outcome: Typed | Exception) -> list[Attempt]:
        if not isinstance(outcome, Typed | IngestError):
            return [attempt_of(file, "failed", first_line(outcome))]
        before = version.typed, version.note
        version.context = self.survey.router.route(file.path).context
        version.typed, version.note = (outcome, "") if isinstance(outcome, Typed) else (None, str(outcome))
        if (version.typed, version.note) == before or (version.typed and version.typed == before[0]):
            return []
        file.processed_at = now()
        return [attempt_of(file, "loaded" if version.typed else "refused", version.note, version.typed)]

    def _load_batch(self, entries: list[Entry], reload: Collection[str]) -> None:
        candidates = [Candidate(self.ledger.files[entry.path], entry) for entry in entries]
        jobs: list[tuple[Candidate, TypingJob]] = []
        for candidate in candidates:
            try:
                if job := self._read(candidate, candidate.entry.path in reload):
                    jobs.append((candidate, job))
            except (IngestError, *FAILURES) as problem:
                candidate.problem = problem
        # Checked before typing, which reads only the landed copy, and after a refusal, which it may explain.
        moving = {candidate.entry.path for candidate in candidates if _has_changed(candidate.entry)}
        jobs = [(candidate, job) for candidate, job in jobs if candidate.entry.path not in moving]
        for (candidate, _), typed in zip(jobs, self._type([job for _, job in jobs]), strict=True):
            if isinstance(typed, Exception):
                candidate.problem = typed
            elif candidate.version:
                candidate.version.typed = typed

        forget: list[str] = []
        attempts: list[Attempt] = []
        for candidate in candidates:
            if candidate.entry.path in moving:
                log.warning("%s: changed while it was being read, so it is left for the next run", candidate.file.path)
            else:
                attempts += self._conclude(candidate, candidate.entry.path in reload, forget)
        self._save([candidate.file for candidate in candidates], forget, attempts)

    def _read(self, candidate: Candidate, reload: bool) -> TypingJob | None:
        """Lands the file, unless the ledger holds this content, read in this way, already."""
        file, entry = candidate.file, candidate.entry
        if entry.error:
            raise Refused(entry.error)
        source, context = Path(entry.location), self.survey.router.route(file.path).context
        md5 = candidate.md5 = file.md5 if file.md5 and file.stat == entry.stat and not reload else _md5(entry)
        latest = file.versions[-1] if file.versions else None
        if md5 == file.md5 and not reload:
            is_current = latest and latest.md5 == md5 and latest.typed and not latest.note
            if file.status == "retracted" or (file.context == context and file.status != "waiting"):
                return None
            if file.status == "accepted" and is_current:
                return None

        moved = self._moved_from(file, md5)
        header = partial(reading.peek_header, source, entry.member)
        placement = self.placer.place(file.path, header, moved.versions[-1] if moved else latest)
        how = reading_of(placement.options)
        same = [v for v in self.by_md5[md5] if (v.reading, v.context) == (how, context) and not reload]
        if same and (self.home.landed / same[0].copy_name).exists():
            copy_name, landed = same[0].copy_name, same[0].landed
        else:
            copy_name, scratch = f"{md5}-{uuid4().hex[:8]}.parquet", self.home.stage()
            copy = self.home.stage() / copy_name
            try:
                landed = reading.land(
                    self.engine.connection,
                    source,
                    entry.member,
                    copy,
                    placement.options,
                    placement.expected,
                    scratch,
                )
            finally:
                shutil.rmtree(scratch)
            move_durably(copy, self.home.landed / copy_name)
        candidate.placement = placement
        candidate.version = Version(
            md5=md5,
            copy_name=copy_name,
            landed=landed,
            reading=how,
            arrival=self.scan,
            found=file.found,
            context=context,
            readmes=placement.readmes,
        )
        return placement.job(copy_name, landed)

    def _moved_from(self, file: FileRecord, md5: str) -> FileRecord | None:
        departed = [] if file.versions else self.departed[md5]
        # Of several, the one in the same dt= folder is the likeliest, and then one whose rows are in.
        here = folder_day(file.path)
        return min(departed, key=lambda d: (folder_day(d.path) != here, d.versions[-1].retracted), default=None)

    def _conclude(self, candidate: Candidate, reload: bool, forget: list[str]) -> list[Attempt]:
        file, problem = candidate.file, candidate.problem
        if candidate.version and not problem:
            try:
                self._accept(candidate, candidate.version, reload, forget)
            except Refused as refusal:
                problem = refusal
        if problem and not isinstance(problem, IngestError):
            # Its times stay unrecorded, so the next scan tries it again.
            if file.stat is None:
                file.message = f"will be tried again: {first_line(problem)}"
            return [attempt_of(file, "failed", first_line(problem))]
        file.stat, file.md5 = candidate.entry.stat, candidate.md5
        file.context = self.survey.router.route(file.path).context
        if not (problem or candidate.version):
            return []
        file.processed_at = now()
        if problem:
            file.status, file.message = "waiting" if isinstance(problem, Waiting) else "refused", str(problem)
            return [attempt_of(file, file.status, file.message)]
        version = file.versions[-1]
        assert version.typed
        original = self.loaded_before.by_content.get(content_key(file.path, version, version.typed))
        others = [v for v in self.by_md5[version.md5] if v is not version]
        is_copy = bool(original and others and original.path not in (file.path, *forget))
        status = "retracted" if version.retracted else "duplicate" if is_copy else "loaded"
        return [attempt_of(file, status, file.message, version.typed if status == "loaded" else None)]

    def _accept(self, candidate: Candidate, version: Version, reload: bool, forget: list[str]) -> None:
        assert version.typed and candidate.placement
        file = candidate.file
        append = candidate.placement.options.on_change == "append"
        latest = file.versions[-1] if file.versions else None
        if latest and latest.md5 == version.md5:
            version.arrival, version.found = latest.arrival, latest.found
        elif latest and append:
            version.found = self.scan
        elif latest:
            version.found = latest.found
            if not (reload or latest.retracted):
                rules.check_not_rolling(latest, version, self.home.settings.first_day)
        file.status, file.message = "accepted", ""

        content = content_key(file.path, version, version.typed)
        if moved := self._moved_from(file, version.md5):
            self.departed[version.md5].remove(moved)
            forget.append(moved.path)
            *file.versions, last = moved.versions
            self._retype_versions([file])
            file.found, file.message, append = moved.found, f"moved from {moved.path}", True
            if last.typed and content_key(moved.path, last, last.typed) == content:
                version.arrival, version.found, version.retracted = last.arrival, last.found, last.retracted
                file.status = "retracted" if last.retracted else "accepted"
        elif original := self.loaded_before.by_content.get(content):
            version.arrival, version.found = original.version.arrival, original.version.found
        rules.add_version(file, version, append)
        self.by_md5[version.md5].append(version)


def _batches(entries: list[Entry]) -> Iterator[list[Entry]]:
    batch: list[Entry] = []
    for entry in entries:
        batch.append(entry)
        if len(batch) == BATCH_FILES or sum(entry.stat[0] for entry in batch) > BATCH_BYTES:
            yield batch
            batch = []
    if batch:
        yield batch


def _landed_header(version: Version, *_: object) -> list[str]:
    return version.landed.columns


def _md5(entry: Entry) -> str:
    digest = hashlib.md5(usedforsecurity=False)
    try:
        with reading.open_delivered(Path(entry.location), entry.member) as stream:
            while block := stream.read(1 << 20):
                digest.update(block)
    except PermissionError:
        raise Refused("can't be opened; give this user permission to read it") from None
    return digest.hexdigest()


def _has_changed(entry: Entry) -> bool:
    try:
        return stat_of(entry.location) != entry.stat
    except OSError:
        return True
