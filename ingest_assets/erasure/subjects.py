"""A landed copy, with what the settings say of where its customers and days are."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ingest_assets.core.datasets import Dataset
from ingest_assets.core.headers import position_of, positions_found
from ingest_assets.core.kinds import CUSTOMER_COLUMNS
from ingest_assets.core.paths import folder_of, folder_values
from ingest_assets.events.event_job import EventJob
from ingest_assets.formats.landed import Landed
from ingest_assets.landing.ledger import Ledger
from ingest_assets.landing.records import Version
from ingest_assets.landing.routes import Router
from ingest_assets.landing.typing_job import TypingJob
from ingest_assets.readme_tables.registry import Registry
from ingest_assets.readme_tables.typing_job import TableJob


@dataclass(frozen=True)
class Subject:
    copy: Path
    landed: Landed
    options: Dataset
    from_folders: Mapping[str, str | None]
    is_table: bool
    job: TypingJob | None  # None while the settings give the file no place
    customer_names: Sequence[str] = ()  # where no job says; the first that it has counts
    has_customers: bool = True  # a README table has only if the settings say so

    def customer_position(self, columns: Sequence[str]) -> int | None:
        """Among the columns after reshaping."""
        if isinstance(self.job, EventJob):
            found = positions_found(self.job.kind, self.options, columns)
            return next((found[role] for role in CUSTOMER_COLUMNS if role in found), None)
        if isinstance(self.job, TableJob):
            return self.job.customer_position(columns)
        names = [self.options.delivered_name("customer_id")] if self.job else self.customer_names
        return next((at for name in names if (at := position_of(name, columns)) is not None), None)


def subject_of(job: TypingJob) -> Subject:
    is_table, from_folders = not isinstance(job, EventJob), getattr(job, "from_folders", {})
    # One section may serve several layouts, of which only some have its column.
    has_customers = not isinstance(job, TableJob) or bool(job.options.customer_column and not job.match.label)
    return Subject(job.copy, job.landed, job.options, from_folders, is_table, job, has_customers=has_customers)


def unplaced_subject(ledger: Ledger, router: Router, path: str, version: Version) -> Subject:
    """For a file that the settings refuse, or no longer know. Its customers are where they last were."""
    is_table, last = bool(version.readmes), version.typed.customer_column if version.typed else None
    declared = _declared_columns(ledger, router, path, version) if is_table else set(CUSTOMER_COLUMNS)
    # Where tables of one README disagree, a column of that name may hold anything in this one.
    usual = CUSTOMER_COLUMNS if not is_table else declared if len(declared) == 1 else ()
    copy, names = ledger.home.landed / version.copy_name, list(filter(None, (last, *usual)))
    has_customers = bool(last) or any(declared)
    return Subject(copy, version.landed, Dataset(), folder_values(path), is_table, None, names, has_customers)


def _declared_columns(ledger: Ledger, router: Router, path: str, version: Version) -> set[str | None]:
    """The `customer_column` of each table that the file may be in."""
    folder, registry = folder_of(version.readmes[0]), Registry([], router, ())
    tables = [version.typed.dataset] if version.typed else [t.name for t in ledger.table_names if t.folder == folder]
    return {registry.options(table, folder_of(path), folder).customer_column for table in tables or [""]}
