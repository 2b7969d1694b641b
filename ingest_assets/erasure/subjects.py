"""A landed copy, with what the settings say of where its customers and days are."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ingest_assets.core.datasets import Dataset
from ingest_assets.core.headers import position_of, positions_found
from ingest_assets.core.kinds import CUSTOMER_COLUMNS
from ingest_assets.core.paths import folder_of, folder_values
from ingest_assets.events.erasures_job import ErasuresJob
from ingest_assets.events.event_job import EventJob
from ingest_assets.formats.landed import Landed
from ingest_assets.landing.customer_columns import choice_of
from ingest_assets.landing.ledger import Ledger
from ingest_assets.landing.records import Version
from ingest_assets.landing.routes import Router
from ingest_assets.landing.typing_job import TypingJob
from ingest_assets.readme_tables.registry import Registry
from ingest_assets.readme_tables.typing_job import TableJob
from ingest_assets.storage.erasure_list import ErasureList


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

    is_confirmed: bool = True  # whether a request has vouched for where its customers are

    def customer_position(self, columns: Sequence[str]) -> int | None:
        """Among the columns after reshaping."""
        if isinstance(self.job, EventJob):
            found = positions_found(self.job.kind, self.options, columns)
            return next((found[role] for role in CUSTOMER_COLUMNS if role in found), None)
        if isinstance(self.job, TableJob):
            return self.job.customer_position(columns)
        names = [self.options.delivered_name("customer_id")] if self.job else self.customer_names
        return next((at for name in names if (at := position_of(name, columns)) is not None), None)


def subject_of(job: TypingJob, erasures: ErasureList) -> Subject:
    is_table, from_folders = not isinstance(job, EventJob), getattr(job, "from_folders", {})
    # One section may serve several layouts, of which only some have its column.
    has_customers = not isinstance(job, TableJob) or bool(job.options.customer_column and not job.match.label)
    has_customers &= job.options.kind != "items"
    is_confirmed = choice_of(job.dataset, job.options) in erasures.confirmed or isinstance(job, ErasuresJob)
    return Subject(job.copy, job.landed, job.options, from_folders, is_table, job, (), has_customers, is_confirmed)


def unplaced_subject(ledger: Ledger, router: Router, path: str, version: Version) -> Subject:
    """For a file that the settings refuse, or no longer know. Its customers are where they last were."""
    is_table, last = bool(version.readmes), version.typed.customer_column if version.typed else None
    declared = _declared_columns(ledger, router, path, version) if is_table else set(CUSTOMER_COLUMNS)
    kind = router.kind(dataset) if (dataset := router.route(path).dataset) else version.typed and version.typed.kind
    declared = set() if kind == "items" else declared
    # Where tables of one README disagree, a column of that name may hold anything in this one.
    usual = CUSTOMER_COLUMNS if not is_table else declared if len(declared) == 1 else ()
    copy, names = ledger.home.landed / version.fullest.copy_name, list(filter(None, (last, *usual)))
    has_customers, landed = bool(last) or any(declared), version.fullest.landed
    is_confirmed = not version.original
    return Subject(copy, landed, Dataset(), folder_values(path), is_table, None, names, has_customers, is_confirmed)


def _declared_columns(ledger: Ledger, router: Router, path: str, version: Version) -> set[str | None]:
    """The `customer_column` of each table that the file may be in."""
    folder, registry = folder_of(version.readmes[0]), Registry([], router, ())
    tables = [version.typed.dataset] if version.typed else [t.name for t in ledger.table_names if t.folder == folder]
    return {registry.options(table, folder_of(path), folder).customer_column for table in tables or [""]}
