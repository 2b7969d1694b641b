"""Rebuilding a lost, damaged or outdated ledger from the receipts in landed/."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime

from ingest_assets.core.phrases import counted, listed
from ingest_assets.errors import UsageError
from ingest_assets.landing.attempts import attempt_of
from ingest_assets.landing.copies import set_aside, unheld_copies
from ingest_assets.landing.ledger import Ledger, ledger_file
from ingest_assets.landing.receipts import Holder, Receipt, read_receipt, write_receipts
from ingest_assets.landing.records import Copy, FileRecord
from ingest_assets.storage.home import Home
from ingest_assets.storage.partitions import names_in


def repair_ledger(home: Home) -> list[str]:
    """Keeps what the ledger still knows, adds what the receipts know, and says what it did. It deletes nothing."""
    with home.writing():
        names = [name for name in sorted(names_in(home.landed)) if name.endswith(".parquet")]
        receipts = {name: receipt for name in names if (receipt := read_receipt(home, name))}
        ledger, notes = _readable_ledger(home)
        if bare := [name for name in unheld_copies(ledger)[1] if name not in receipts]:
            raise UsageError(
                f"{home.landed}: no receipt says what is in {listed(bare, 3)}; restore the ledger from a backup, "
                "or move those copies away to go on without their rows"
            )
        records = _records(receipts.values())
        restored = [file for path, file in records.items() if _is_news(file, ledger.files.get(path))]
        # A path that its copy's receipt no longer names has been moved or replaced since.
        gone = [
            path
            for path, file in ledger.files.items()
            if path not in records and file.versions and all(v.copy_name in receipts for v in file.versions)
        ]
        _restore_surroundings(ledger, receipts, restored)
        ledger.save(restored, gone, [attempt_of(file, "repaired", "from its landed copy") for file in restored])

        for name in unheld_copies(ledger)[1]:
            notes.append(f"{name} holds an outdated version, and was moved to {set_aside(home, home.landed / name)}.")
        write_receipts(ledger)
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


def _records(receipts: Iterable[Receipt]) -> dict[str, FileRecord]:
    """Each path's record. Where two receipts claim one of its versions, the later is right."""
    holders: dict[str, dict[int, Holder]] = defaultdict(dict)
    newest: dict[str, FileRecord] = {}
    for receipt in sorted(receipts, key=lambda receipt: receipt.written_at):
        for holder in receipt.holders:
            holders[holder.path][holder.place], newest[holder.path] = holder, holder.record
    return {
        path: record.model_copy(update={"versions": [h.record.versions[0] for _, h in sorted(holders[path].items())]})
        for path, record in newest.items()
    }


def _is_news(noted: FileRecord, known: FileRecord | None) -> bool:
    if not (known and known.versions):
        return True
    return noted != known and (noted.processed_at or datetime.min) >= (known.processed_at or datetime.min)


def _restore_surroundings(ledger: Ledger, receipts: dict[str, Receipt], files: list[FileRecord]) -> None:
    """The watermarks, READMEs, table names and checksums that these records refer to."""
    names = {each.copy_name for file in files for v in file.versions for each in (v, v.fullest)} & receipts.keys()
    needed = sorted((receipts[name] for name in names), key=lambda receipt: receipt.written_at)
    # Later scans must get higher numbers than any that a record holds.
    last_scan = max((scan for file in files for scan in (file.since, *(v.arrival for v in file.versions))), default=0)
    scans = {scan: marks for receipt in needed for scan, marks in receipt.watermarks.items()}
    ledger.save_scans({last_scan: {}} | ledger.watermarks | scans)
    for table in (table for receipt in needed for table in receipt.table_names):
        ledger.table_names[:] = [*(other for other in ledger.table_names if other.name != table.name), table]
    ledger.save(documents=[readme for receipt in needed for readme in receipt.readmes])
    ledger.copies.update({name: Copy(name=name, state="held", checksum=receipts[name].checksum) for name in names})
