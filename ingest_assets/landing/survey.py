"""What landing has to do, from file times and the ledger alone. No data file is opened."""

from dataclasses import dataclass, field
from functools import cached_property

from ingest_assets.core.fingerprints import fingerprint
from ingest_assets.core.paths import dated_folder, folder_of, is_within, table_day
from ingest_assets.landing.copies import touched_copies
from ingest_assets.landing.delta_rules import files_by_table
from ingest_assets.landing.inbox import Inbox
from ingest_assets.landing.ledger import Ledger
from ingest_assets.landing.polls import days_to_detach
from ingest_assets.landing.records import FileRecord
from ingest_assets.landing.routes import Router
from ingest_assets.landing.sweeping import unswept_paths
from ingest_assets.storage.partitions import names_in, read_manifest


@dataclass
class Survey:
    inbox: Inbox
    router: Router
    to_read: list[str] = field(default_factory=list)
    to_check: list[str] = field(default_factory=list)  # landed copies that something has touched
    to_detach: dict[str, bool] = field(default_factory=dict)  # days of tables that the settings left, or came back to
    to_retype: list[str] = field(default_factory=list)
    to_sweep: list[str] = field(default_factory=list)  # their copies may hold erased or expired rows
    to_note: list[str] = field(default_factory=list)  # appeared, left, or have a new _SUCCESS beside them

    @property
    def has_work(self) -> bool:
        # A file that is still being written is noted only by a scan that has other work.
        notes = set(self.to_note) - self.inbox.unsettled
        return bool(
            any((self.to_read, self.to_retype, self.to_sweep, self.to_check, self.to_detach))
            or notes
            or self.inbox.changed_documents
            or self.inbox.unopened
        )

    @property
    def unread(self) -> list[str]:
        """The files that are new or changed, or whose settings are."""
        return sorted({*self.to_read, *self.to_retype, *self.to_detach, *(each.path for each in self.inbox.unopened)})

    @property
    def signature(self) -> str:
        """Stays the same for as long as the same work is left undone."""
        stats = [self.inbox.entries[path].stat for path in self.to_read]
        contexts = [self.router.route(path).context for path in (*self.to_read, *self.to_retype)]
        work = self.to_read, self.to_retype, self.to_note, self.to_detach, self.to_sweep
        return fingerprint(
            work,
            stats,
            contexts,
            self.inbox.changed_documents,
            [(each.path, each.stat) for each in self.inbox.unopened],
        )

    def success_marker(self, path: str) -> int | None:
        """The mtime of the _SUCCESS that speaks for a file in a `dt=` folder."""
        dated = dated_folder(folder_of(path))
        if not dated:
            return None
        folder, markers, route = dated[0], self.inbox.success_markers, self.router.route(path)
        # Spark puts the marker in the folder that it was told to write to. Further up, it is another job's.
        is_sparks = path.rpartition("/")[2].startswith("part-")
        while is_sparks and folder not in markers and (parent := folder_of(folder)):
            if self.router.route(f"{parent}/") != route:
                break
            folder = parent
        return markers.get(folder)

    @cached_property
    def _unread_folders(self) -> list[str]:
        return [*self.inbox.unlisted, *(folder for folder, read in self.inbox.tables.readable.items() if not read)]

    def is_present(self, file: FileRecord) -> bool:
        if table_day(file.path):
            return True
        if any(is_within(file.path, folder) for folder in self._unread_folders):
            return file.path in self.inbox.entries or file.in_inbox
        return file.path in self.inbox.entries


def survey(ledger: Ledger, inbox: Inbox, thorough: bool = True) -> Survey:
    """`thorough` also looks at each landed copy and typed file, which a sensor tick has no time for."""
    home = ledger.home
    surveyed = Survey(inbox, Router(home.settings, inbox.readmes), to_detach=days_to_detach(ledger))
    surveyed.to_sweep = unswept_paths(ledger, surveyed.router)
    surveyed.to_check = touched_copies(ledger) if thorough else []
    typed, landed, typed_root = set(names_in(home.typed)), set(names_in(home.landed)), str(home.typed)

    for path, entry in sorted(inbox.entries.items()):
        file = ledger.files.get(path)
        if file is None:
            surveyed.to_note.append(path)
        if path in inbox.unsettled:
            continue
        if (
            file is None
            or file.stat != entry.stat
            or (file.status != "retracted" and file.context != surveyed.router.route(path).context)
            or (file.status == "accepted" and file.versions[-1].copy_name not in landed)
            or (file.status == "accepted" and file.versions[-1].part != entry.part)
        ):
            surveyed.to_read.append(path)

    for path, file in ledger.files.items():
        present = surveyed.is_present(file)
        if present != file.in_inbox or (present and file.success_marker != surveyed.success_marker(path)):
            surveyed.to_note.append(path)
        for version in file.versions:
            keys = (each.key for each in version.all_typed)
            lost = any(key not in typed or (thorough and not read_manifest(f"{typed_root}/{key}")) for key in keys)
            outdated = version.failure or version.context != surveyed.router.route(path).context
            if not version.retracted and (lost or outdated):
                surveyed.to_retype.append(path)
                break
    # They wait for a file that has since been retracted.
    for table in files_by_table(ledger.files.values(), inbox.tables).values():
        surveyed.to_note += sorted({file.path for file in table.left} - table.held_back(inbox.tables.origins))
    return surveyed
