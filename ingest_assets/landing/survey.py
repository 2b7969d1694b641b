"""What landing has to do, from file times and the ledger alone. No data file is opened."""

from dataclasses import dataclass, field

from ingest_assets.intake.ledger import Ledger
from ingest_assets.intake.records import FileRecord
from ingest_assets.intake.routing import Router, dated_folder
from ingest_assets.intake.scanning import Inbox, folder_of, is_within, scan
from ingest_assets.phrases import listed
from ingest_assets.warehouse.home import Home
from ingest_assets.warehouse.publishing import fingerprint, names_in, read_manifest


@dataclass
class Survey:
    inbox: Inbox
    router: Router
    to_read: list[str] = field(default_factory=list)
    to_restore: list[str] = field(default_factory=list)  # unchanged, and to be read since their landed copy is lost
    to_retype: list[str] = field(default_factory=list)
    to_note: list[str] = field(default_factory=list)  # appeared, left, or have a new _SUCCESS beside them

    @property
    def has_work(self) -> bool:
        # A file that is still being written is noted only by a scan that has other work.
        notes = set(self.to_note) - self.inbox.unsettled
        return bool(self.to_read or self.to_retype or notes or self.inbox.changed_documents)

    @property
    def signature(self) -> str:
        """Stays the same for as long as the same work is left undone."""
        stats = [self.inbox.entries[path].stat for path in self.to_read]
        contexts = [self.router.route(path).context for path in (*self.to_read, *self.to_retype)]
        return fingerprint(self.to_read, stats, contexts, self.to_retype, self.to_note, self.inbox.changed_documents)

    @property
    def warnings(self) -> list[str]:
        """About what is in the inbox and will never be a row of `files`."""
        inbox = self.inbox
        warnings = [f"{folder or '.'}/: can't be listed; give this user permission" for folder in inbox.unreadable]
        warnings += [f"{root}: no such folder; check csv_data_location and input_base_path" for root in inbox.missing]
        warnings += [f"{path}: {readme.error}" for path, readme in inbox.readmes.items() if readme.error]
        if inbox.ignored:
            warnings.append(f"ignored, as not CSV, Parquet or a README in its place: {listed(sorted(inbox.ignored))}")
        return warnings

    def success_marker(self, path: str) -> int | None:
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

    def is_present(self, file: FileRecord) -> bool:
        if self.router.is_table_day(file.path):
            return True
        if any(is_within(file.path, folder) for folder in self.inbox.unreadable):
            return file.path in self.inbox.entries or file.in_inbox
        return file.path in self.inbox.entries


def survey(home: Home, ledger: Ledger, settled_only: bool = False, thorough: bool = True) -> Survey:
    """`thorough` also checks each typed file's size, which a sensor tick has no time for."""
    inbox = scan(home, ledger.documents, settled_only)
    found = Survey(inbox, Router(home.settings, inbox.readmes))
    typed, landed, typed_root = set(names_in(home.typed)), set(names_in(home.landed)), str(home.typed)

    for path, entry in sorted(inbox.entries.items()):
        file = ledger.files.get(path)
        if file is None:
            found.to_note.append(path)
        if path in inbox.unsettled:
            continue
        if (
            file is None
            or file.stat != entry.stat
            or (file.status != "retracted" and file.context != found.router.route(path).context)
        ):
            found.to_read.append(path)
        elif file.status == "accepted" and file.versions[-1].copy_name not in landed:
            found.to_read.append(path)
            found.to_restore.append(path)

    for path, file in ledger.files.items():
        present = found.is_present(file)
        if present != file.in_inbox or (present and file.success_marker != found.success_marker(path)):
            found.to_note.append(path)
        for version in file.versions:
            key = version.typed and version.typed.key
            lost = key and (key not in typed or (thorough and not read_manifest(f"{typed_root}/{key}")))
            outdated = version.failure or version.context != found.router.route(path).context
            if not version.retracted and (lost or outdated):
                found.to_retype.append(path)
                break
    return found
