"""One scan's work: read what changed, type it, and record the outcome, a batch of files at a time."""

import logging
from collections.abc import Collection, Iterator

from ingest_assets.core.progress import Progress
from ingest_assets.landing import delta_rules, rules
from ingest_assets.landing.attempts import attempt_of
from ingest_assets.landing.contents import Contents
from ingest_assets.landing.copies import making_durable, new_copy_names
from ingest_assets.landing.loaded import Loaded
from ingest_assets.landing.receipts import write_receipts
from ingest_assets.landing.records import Attempt, FileRecord
from ingest_assets.landing.routes import TYPING_VERSION
from ingest_assets.landing.survey import Survey
from ingest_assets.landing.sweeping import unswept_paths
from ingest_assets.loading.candidates import Candidate, CandidateReader
from ingest_assets.loading.outcomes import OutcomeRecorder
from ingest_assets.loading.sweeper import Sweeper
from ingest_assets.sources.bucket import fetched
from ingest_assets.sources.source import Entry

log = logging.getLogger(__name__)
BATCH_FILES, BATCH_BYTES = 256, 1 << 27


class Loader:
    def __init__(self, survey: Survey, sweeper: Sweeper) -> None:
        self.survey = survey
        self.sweeper = sweeper
        self.typist = sweeper.typist
        self.ledger = (ledger := sweeper.ledger)
        self.placer, self.engine = self.typist.placer, self.typist.engine
        self.loaded_before = Loaded(ledger)
        self.scan = ledger.begin_scan(self.loaded_before.watermarks)
        self.attempts: list[Attempt] = []

    def load(self, reload: Collection[str] = ()) -> list[Attempt]:
        """Does all that the survey found, and reads the paths in `reload` even if they are unchanged."""
        self._note_presence()
        to_read = {*self.survey.to_read, *reload} & self.survey.inbox.entries.keys()
        # Requests come first, so that no other file of this scan is loaded with their customers.
        if requests := {path for path in to_read if self.survey.router.is_erasures(path)}:
            self._read(requests, reload, {})
        self._read(to_read - requests, reload, self._retype(to_read - requests))
        self._hand_over()
        return self.attempts

    def _read(self, to_read: Collection[str], reload: Collection[str], postponed: dict[str, list[Attempt]]) -> None:
        contents = Contents(self.ledger)
        reader = CandidateReader(self.ledger, self.placer, contents, self.engine, self.scan, self.survey.inbox.entries)
        recorder = OutcomeRecorder(self.typist, contents, self.loaded_before, self.scan)

        # New paths come first, since one may hold the rows that a known path is about to lose.
        paths = sorted(to_read, key=lambda path: (bool(self.ledger.files[path].versions), path))
        entries = [self.survey.inbox.entries[path] for path in paths]
        with Progress("landed_files", _size(entries) / 1e6, "MB") as progress:
            for batch in _batches(entries):
                named = zip(batch, new_copy_names(self.ledger, len(batch)), strict=True)
                candidates = [Candidate(self.ledger.files[e.path], e, e.path in reload, name) for e, name in named]
                with fetched(each.entry for each in candidates if each.reload or each.file.stat != each.entry.stat):
                    for candidate in candidates:
                        progress.doing = f"reading {candidate.file.path}"
                        reader.read(candidate)
                progress.doing = f"typing {candidates[0].file.path if len(batch) == 1 else f'{len(batch)} files'}"
                self.sweeper.screen(candidates)
                self._finish_batch(candidates, recorder, postponed)
                progress.advance(_size(batch) / 1e6)

    def _hand_over(self) -> None:
        if pairs := rules.hand_over(self.ledger.files.values()):
            attempts = [attempt_of(gone, "moved", f"{heir.path} holds its rows") for gone, heir in pairs]
            self._save([heir for _, heir in pairs], [gone.path for gone, _ in pairs], attempts)

    def retype(self) -> None:
        """Brings the typed rows in line with the settings, and reads nothing new."""
        self._retype(to_read=())

    def _retype(self, to_read: Collection[str]) -> dict[str, list[Attempt]]:
        """Returns the attempts at files that are about to be read, which matter only if the old version stays."""
        self.ledger.save(documents=self.survey.inbox.changed_documents)
        swept = self.sweeper.sweep(unswept_paths(self.ledger, self.survey.router))
        rewritten = {attempt.path for attempt in swept if attempt.status != "failed"}
        self.attempts += swept
        untyped = [path for path, file in self.ledger.files.items() if any(not v.context for v in file.versions)]
        paths = sorted({*self.survey.to_retype, *untyped} & self.ledger.files.keys())
        files = [self.ledger.files[path] for path in paths]
        postponed: dict[str, list[Attempt]] = {}
        with Progress("landed_files", len(files), "files") as progress:
            for start in range(0, len(files), BATCH_FILES):
                batch = files[start : start + BATCH_FILES]
                attempts: list[Attempt] = []
                for attempt in (a for a in self._retyped(batch) if a.path not in rewritten or a.status != "loaded"):
                    (postponed.setdefault(attempt.path, []) if attempt.path in to_read else attempts).append(attempt)
                self.ledger.save(batch, attempts=attempts)
                self.attempts += attempts
                progress.advance(len(batch))
        self.ledger.set_fact("typing_version", TYPING_VERSION)
        return postponed

    def _retyped(self, files: list[FileRecord]) -> list[Attempt]:
        """Typing a file again for a new release is no attempt at it, unless its counts change."""
        before = {(f.path, "loaded", v.typed.rows, v.typed.dropped) for f in files for v in f.versions if v.typed}
        attempts = self.typist.retype(files)
        if self.ledger.fact("typing_version") == TYPING_VERSION:
            return attempts
        return [a for a in attempts if (a.path, a.status, a.rows_appended, a.rows_skipped) not in before]

    def _note_presence(self) -> None:
        """Records new paths first of all, so that a crash can't make files of one scan late to each other."""
        noted, forgotten, tables = [], [], self.survey.inbox.tables
        first_scans = delta_rules.first_scans(self.ledger.files.values(), tables)
        for path in sorted({*self.survey.to_note, *self.survey.to_read}):
            surveyed = first_scans.get(tables.folder_of(path), self.scan)
            file = self.ledger.files.get(path) or FileRecord(path=path, found=surveyed, since=self.scan)
            if self.survey.is_present(file) != file.in_inbox:
                file.in_inbox, file.since = not file.in_inbox, self.scan
            if file.in_inbox:
                file.success_marker = self.survey.success_marker(path)
                file.logged_path = (
                    entry.logged_path if (entry := self.survey.inbox.entries.get(path)) else file.logged_path
                )
            elif not file.versions:
                forgotten.append(path)
                continue
            elif file.status in ("refused", "waiting"):
                file.status = "retracted" if file.versions[-1].retracted else "accepted"
                file.stat, file.md5, file.message, file.problem = None, file.versions[-1].md5, "", None
            noted.append(file)
        self._save(noted, forgotten, [])

    def _finish_batch(
        self, candidates: list[Candidate], recorder: OutcomeRecorder, postponed: dict[str, list[Attempt]]
    ) -> None:
        # Checked before typing, which reads only the landed copy, and after a refusal, which it may explain.
        moving = {candidate.file.path for candidate in candidates if candidate.has_changed()}
        typable = [each for each in candidates if each.jobs and not each.problem and each.file.path not in moving]
        copies = {copy.copy_name for each in candidates if (v := each.version) for copy in (v, v.fullest)}
        with making_durable(self.ledger, copies):
            typings = self.typist.type_files([candidate.jobs for candidate in typable])
        for candidate, typing in zip(typable, typings, strict=True):
            if typing.typed and candidate.version:
                typing.give_to(candidate.version)
            else:
                candidate.problem = typing.error

        forget: list[str] = []
        attempts: list[Attempt] = []
        for candidate in candidates:
            path = candidate.file.path
            if path in moving:
                log.warning("%s: changed while it was being read, so it is left for the next run", path)
            recorded = [] if path in moving else recorder.record(candidate, forget)
            superseded = recorded and not candidate.problem
            attempts += recorded if superseded else [*postponed.get(path, ()), *recorded]
        self._save([candidate.file for candidate in candidates], forget, attempts)

    def _save(self, files: list[FileRecord], forget: list[str], attempts: list[Attempt]) -> None:
        """Settles rewritten folders in the same transaction, so no crash leaves old and new parts both loaded."""
        known = self.ledger.files | {file.path: file for file in files}
        for path in forget:
            known.pop(path, None)
        tables = self.survey.inbox.tables
        changed, replaced = rules.settle_rewrites(f for f in known.values() if not delta_rules.is_a_tables(f, tables))
        attempts = [*attempts, *(attempt_of(old, "replaced", "its dt= folder was rewritten") for old in replaced)]
        joined, left = delta_rules.settle_tables(known.values(), tables)
        attempts += [attempt_of(old, "replaced", delta_rules.LEFT) for old in left]
        self.ledger.save([*files, *changed, *joined], [*forget, *(old.path for old in (*replaced, *left))], attempts)
        self.attempts += attempts
        write_receipts(self.ledger)


def _size(entries: list[Entry]) -> int:
    return sum(entry.stat[0] for entry in entries)


def _batches(entries: list[Entry]) -> Iterator[list[Entry]]:
    batch: list[Entry] = []
    for entry in entries:
        batch.append(entry)
        if len(batch) == BATCH_FILES or _size(batch) > BATCH_BYTES:
            yield batch
            batch = []
    if batch:
        yield batch
