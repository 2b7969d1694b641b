"""Recording what became of a file that was read: loaded, a duplicate, a move, waiting, refused or failed."""

from dataclasses import dataclass

from ingest_assets.core.paths import table_day
from ingest_assets.errors import IngestError, Refused, first_line
from ingest_assets.landing import rules
from ingest_assets.landing.attempts import attempt_of, now
from ingest_assets.landing.candidates import Candidate
from ingest_assets.landing.contents import Contents
from ingest_assets.landing.loaded import Loaded, content_key
from ingest_assets.landing.placement import Waiting
from ingest_assets.landing.records import Attempt, FileRecord, Version
from ingest_assets.landing.typed_rows import Typist


@dataclass(frozen=True)
class OutcomeRecorder:
    typist: Typist
    contents: Contents
    loaded_before: Loaded
    scan: int

    def record(self, candidate: Candidate, forget: list[str]) -> list[Attempt]:
        """Changes the file's record, and adds to `forget` the path that it has moved from."""
        file, version = candidate.file, candidate.version
        if version and not candidate.problem:
            try:
                self._accept(candidate, version, forget)
            except Refused as refusal:
                candidate.problem = refusal
        problem = candidate.problem
        if problem and not isinstance(problem, IngestError):
            # Its times stay unrecorded, so the next scan tries it again.
            if file.stat is None:
                file.message = f"will be tried again: {first_line(problem)}"
            return [attempt_of(file, "failed", first_line(problem))]

        file.stat, file.md5, file.context = candidate.entry.stat, candidate.md5, candidate.context
        if problem:
            file.status = "waiting" if isinstance(problem, Waiting) else "refused"
            file.message, file.processed_at = self.contents.ledger.erasures.scrubbed(str(problem)), now()
            return [attempt_of(file, file.status, file.message)]
        if not version:
            return []
        file.processed_at = now()
        status = "retracted" if version.retracted else "duplicate" if self._is_duplicate(file, version) else "loaded"
        return [attempt_of(file, status, file.message, version.typed if status == "loaded" else None)]

    def _is_duplicate(self, file: FileRecord, version: Version) -> bool:
        return any(
            other is not file
            and held.is_in
            and content_key(other.path, held) == content_key(file.path, version)
            and other.precedence(held) < file.precedence(version)
            for other, held in self.contents.holders(version.md5)
        )

    def _accept(self, candidate: Candidate, version: Version, forget: list[str]) -> None:
        assert candidate.job
        file, append = candidate.file, candidate.job.options.on_change == "append"
        latest = file.versions[-1] if file.versions else None
        if latest and latest.md5 == version.md5:
            version.arrival, version.found = latest.arrival, latest.found
        elif latest and append:
            version.found = self.scan
        elif latest and not (candidate.reload or latest.retracted):
            rules.check_not_rolling(latest, version, self.loaded_before.settings.first_day)
        if (
            latest
            and table_day(file.path)
            and not (version.landed.rows or version.landed.removed.rows or file.is_detached)
        ):
            version.lost_rows = latest.landed.rows if latest.md5 != version.md5 else latest.lost_rows
        file.status, file.message, file.is_detached = "accepted", "", False
        file.origin = candidate.entry.origin

        if moved := self.contents.moved_from(file, version.md5, version.part):
            self._take_over(file, version, moved)
            forget.append(moved.path)
            append = True
        elif original := self.loaded_before.by_content.get(content_key(file.path, version)):
            version.arrival, version.found = original.version.arrival, original.version.found
        rules.add_version(file, version, append)
        self.contents.add(file, version)

    def _take_over(self, file: FileRecord, version: Version, moved: FileRecord) -> None:
        *file.versions, last = moved.versions
        moved.versions = []
        self.typist.retype([file])
        file.found, file.message = moved.found, f"moved from {moved.path}"
        version.found = last.found
        if content_key(moved.path, last) == content_key(file.path, version):
            version.arrival, version.retracted = last.arrival, last.retracted
            file.status = "retracted" if last.retracted else "accepted"
