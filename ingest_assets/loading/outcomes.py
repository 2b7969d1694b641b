"""Recording what became of a file that was read: loaded, a duplicate, a move, waiting, refused or failed."""

from dataclasses import dataclass
from datetime import date
from functools import partial

from ingest_assets.core.kinds import ATTRIBUTE_KINDS
from ingest_assets.core.paths import table_day
from ingest_assets.core.phrases import counted
from ingest_assets.errors import IngestError, first_line, problem_of
from ingest_assets.landing import rules
from ingest_assets.landing.attempts import PURGED, attempt_of, now
from ingest_assets.landing.contents import Contents
from ingest_assets.landing.loaded import Loaded, content_key
from ingest_assets.landing.records import Attempt, FileRecord, Version
from ingest_assets.loading.candidates import Candidate
from ingest_assets.loading.overwrites import check_is_a_correction, count_changes
from ingest_assets.loading.placer import Waiting
from ingest_assets.loading.typist import Typist, result_or_problem


@dataclass(frozen=True)
class OutcomeRecorder:
    typist: Typist
    contents: Contents
    loaded_before: Loaded
    scan: int

    def record(self, candidate: Candidate, forget: list[str]) -> list[Attempt]:
        """Changes the file's record, and adds to `forget` the path that it has moved from."""
        file, version, news = candidate.file, candidate.version, ""
        if version and not candidate.problem:
            compared = result_or_problem(partial(self._compare, candidate, version))
            candidate.problem, news = (compared, "") if isinstance(compared, Exception) else (None, compared)
        error = candidate.problem
        if error and not isinstance(error, IngestError):
            # Its times stay unrecorded, so the next scan tries it again.
            if file.stat is None:
                file.message = f"will be tried again: {first_line(error)}"
            return [attempt_of(file, "failed", first_line(error))]
        file.stat, file.md5, file.context = candidate.entry.stat, candidate.md5, candidate.context
        if not (error or version or candidate.retraction):
            return []
        file.message, file.problem, file.is_purged, file.processed_at = "", None, False, now()
        if error:
            file.status = "waiting" if isinstance(error, Waiting) else "refused"
            file.problem = self.contents.ledger.erasures.scrubbed(problem_of(error))
            return [attempt_of(file, file.status, file.problem or "")]
        if not version:
            file.status, file.is_purged = "retracted", True
            file.versions = [each for each in file.versions if each.md5 != file.md5]
            return [attempt_of(file, "retracted", PURGED)]
        self._accept(candidate, version, forget)
        if version.retracted or self._is_duplicate(file, version):
            return [attempt_of(file, "retracted" if version.retracted else "duplicate", file.message)]
        if version.problem:
            return [attempt_of(file, "refused", version.problem, version.typed)]
        attempt = attempt_of(file, "loaded", file.message or news, version.typed)
        return [attempt.model_copy(update={"is_notable": bool(news and not file.message)})]

    def _compare(self, candidate: Candidate, version: Version) -> str:
        """What the run should say of the new version. Raises Refused if the loaded one must stay."""
        assert candidate.placement
        file, home, connection = candidate.file, self.typist.home, self.typist.engine.connection
        if not file.versions:
            joined = candidate.placement.joined
            return joined and f"is outside every dataset's folder, and joined {joined} by its columns"
        latest, fresh = file.versions[-1], {each.dataset: each for each in version.all_typed}
        old = max(latest.all_typed, key=lambda each: each.rows, default=None)
        is_kept = candidate.placement.options.on_change == "append" or self._lives_on(file, latest)
        if not old or old.dataset not in fresh or latest.md5 == version.md5 or latest.retracted or is_kept:
            return ""
        # A Delta table's file changes only as its log says, by a deletion vector.
        if not (candidate.reload or version.part):
            check_is_a_correction(home, old, fresh[old.dataset], connection)
        if old.kind in ATTRIBUTE_KINDS:
            return f"replaced its earlier version: {counted(old.rows, 'row')}, and now {fresh[old.dataset].rows:,}"
        return "" if old.kind == "erasures" else count_changes(home, old, fresh[old.dataset], connection)

    def _lives_on(self, file: FileRecord, version: Version) -> bool:
        """Whether another path has these rows, as after a log was rotated."""
        return any(other.in_inbox for other, _ in self._twins(file, version))

    def _twins(self, file: FileRecord, version: Version) -> list[tuple[FileRecord, Version]]:
        return [
            (other, held)
            for other, held in self.contents.holders(version.md5)
            if other is not file and held.is_in and content_key(other.path, held) == content_key(file.path, version)
        ]

    def _is_duplicate(self, file: FileRecord, version: Version) -> bool:
        return any(other.precedence(held) < file.precedence(version) for other, held in self._twins(file, version))

    def _accept(self, candidate: Candidate, version: Version, forget: list[str]) -> None:
        assert candidate.placement
        file, append = candidate.file, candidate.placement.options.on_change == "append"
        latest = file.versions[-1] if file.versions else None
        if latest and latest.md5 == version.md5:
            version.arrival, version.found = latest.arrival, latest.found
        elif latest and append:
            version.found = self.scan
        if (
            latest
            and table_day(file.path)
            and not (version.landed.rows or version.landed.removed.rows or file.is_detached)
        ):
            version.lost_rows = latest.landed.rows if latest.md5 != version.md5 else latest.lost_rows
        file.status, file.is_detached = "accepted", False
        file.origin = candidate.entry.origin

        moved = self.contents.moved_from(file, version.md5, version.part)
        # A catalogue that hasn't changed is still another day's export.
        if moved and _export_day(moved.versions[-1]) in (None, _export_day(version)):
            self._take_over(file, version, moved)
            forget.append(moved.path)
            append = True
        elif original := self.loaded_before.by_content.get(content_key(file.path, version)):
            version.arrival, version.found = original.version.arrival, original.version.found
        if candidate.retraction:
            file.status, version.retracted = "retracted", True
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


def _export_day(version: Version) -> date | None:
    return version.typed.export_day if version.typed else None
