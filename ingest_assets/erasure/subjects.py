"""A landed copy, with what the settings say of where its customers and days are."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ingest_assets.core.datasets import Dataset
from ingest_assets.core.headers import position_of, positions_found
from ingest_assets.core.kinds import CUSTOMER_COLUMNS
from ingest_assets.core.paths import folder_values
from ingest_assets.events.event_job import EventJob
from ingest_assets.formats.landed import Landed
from ingest_assets.landing.records import Version
from ingest_assets.landing.typing_job import TypingJob
from ingest_assets.readme_tables.typing_job import TableJob
from ingest_assets.storage.home import Home


@dataclass(frozen=True)
class Subject:
    copy: Path
    landed: Landed
    options: Dataset
    from_folders: Mapping[str, str | None]
    is_table: bool
    job: TypingJob | None  # None while the settings give the file no place
    customer_names: Sequence[str] = ()  # where no job says; the first that it has counts

    def customer_position(self, columns: Sequence[str]) -> int | None:
        """Among the columns after reshaping."""
        if isinstance(self.job, EventJob):
            found = positions_found(self.job.kind, self.options, columns)
            return next((found[role] for role in CUSTOMER_COLUMNS if role in found), None)
        if isinstance(self.job, TableJob):
            return self.job.customer_position(columns)
        return next((at for name in self.customer_names if (at := position_of(name, columns)) is not None), None)


def subject_of(job: TypingJob) -> Subject:
    is_table = not isinstance(job, EventJob)
    return Subject(job.copy, job.landed, job.options, getattr(job, "from_folders", {}), is_table, job)


def unplaced_subject(home: Home, path: str, version: Version) -> Subject:
    """For a file that the settings refuse, or no longer know. Its customers are where they last were."""
    is_table, sections = bool(version.readmes), home.settings.datasets.values()
    names = [version.typed.customer_column if version.typed else None]
    names += [section.customer_column for section in sections] if is_table else CUSTOMER_COLUMNS
    copy = home.landed / version.copy_name
    return Subject(copy, version.landed, Dataset(), folder_values(path), is_table, None, list(filter(None, names)))
