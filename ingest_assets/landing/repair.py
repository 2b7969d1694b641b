"""Rebuilding a lost, damaged or outdated ledger from the labels in landed/."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime

from ingest_assets.core.phrases import counted, listed
from ingest_assets.errors import UsageError
from ingest_assets.landing.attempts import attempt_of
from ingest_assets.landing.copies import set_aside, unheld_copies
from ingest_assets.landing.labels import Holder, Label, read_label, write_labels
from ingest_assets.landing.ledger import Ledger, ledger_file
from ingest_assets.landing.records import Copy, FileRecord
from ingest_assets.storage.home import Home
from ingest_assets.storage.publishing import names_in


def repair_ledger(home: Home) -> list[str]:
    """Keeps what the ledger still knows, adds what the labels know, and says what it did. It deletes nothing."""
    with home.writing():
        names = [name for name in sorted(names_in(home.landed)) if name.endswith(".parquet")]
        labels = {name: label for name in names if (label := read_label(home, name))}
        ledger, notes = _readable_ledger(home)
        if bare := [name for name in unheld_copies(ledger)[1] if name not in labels]:
            raise UsageError(
                f"{home.landed}: no label says what is in {listed(bare, 3)}; restore the ledger from a backup, "
                "or move those copies away to go on without their rows"
            )
        records = _records(labels.values())
        restored = [file for path, file in records.items() if _is_news(file, ledger.files.get(path))]
        # A path that its copy's label no longer names has been moved or replaced since.
        gone = [
            path
            for path, file in ledger.files.items()
            if path not in records and file.versions and all(v.copy_name in labels for v in file.versions)
        ]
        _restore_surroundings(ledger, labels, restored)
        ledger.save(restored, gone, [attempt_of(file, "repaired", "from its landed copy") for file in restored])

        for name in unheld_copies(ledger)[1]:
            notes.append(f"{name} holds an outdated version, and was moved to {set_aside(home, home.landed / name)}.")
        write_labels(ledger)
        return [f"Restored {counted(len(restored), 'file')} to the ledger.", *notes]


def _readable_ledger(home: Home) -> tuple[Ledger, list[str]]:
    file = ledger_file(home)
    file.touch()
    try:
        ledger = Ledger(home)
        ledger.check_whole()
    except (UsageError, OSError):
        for journal in file.parent.glob(f"{file.name}-*"):
            set_aside(home, journal)
        note = f"The damaged ledger was moved to {set_aside(home, file)}."
        file.touch()
        return Ledger(home), [note]
    return ledger, []


def _records(labels: Iterable[Label]) -> dict[str, FileRecord]:
    """Each path's record. Where two labels claim one of its versions, the later is right."""
    holders: dict[str, dict[int, Holder]] = defaultdict(dict)
    newest: dict[str, FileRecord] = {}
    for label in sorted(labels, key=lambda label: label.written_at):
        for holder in label.holders:
            holders[holder.path][holder.place], newest[holder.path] = holder, holder.record
    return {
        path: record.model_copy(update={"versions": [h.record.versions[0] for _, h in sorted(holders[path].items())]})
        for path, record in newest.items()
    }


def _is_news(labelled: FileRecord, known: FileRecord | None) -> bool:
    if not (known and known.versions):
        return True
    return labelled != known and (labelled.processed_at or datetime.min) >= (known.processed_at or datetime.min)


def _restore_surroundings(ledger: Ledger, labels: dict[str, Label], files: list[FileRecord]) -> None:
    """The watermarks, READMEs, table names and checksums that these records refer to."""
    names = {each.copy_name for file in files for v in file.versions for each in (v, v.fullest)} & labels.keys()
    needed = sorted((labels[name] for name in names), key=lambda label: label.written_at)
    # Later scans must get higher numbers than any that a record holds.
    last_scan = max((scan for file in files for scan in (file.since, *(v.arrival for v in file.versions))), default=0)
    scans = {scan: marks for label in needed for scan, marks in label.watermarks.items()}
    ledger.save_scans({last_scan: {}} | ledger.watermarks | scans)
    for table in (table for label in needed for table in label.table_names):
        ledger.table_names[:] = [*(other for other in ledger.table_names if other.name != table.name), table]
    ledger.save(documents=[readme for label in needed for readme in label.readmes])
    ledger.copies.update({name: Copy(name=name, state="held", checksum=labels[name].checksum) for name in names})
