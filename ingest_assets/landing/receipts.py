"""The receipt beside each landed copy: what the ledger knows of it, so that a ledger can be rebuilt from landed/.

This is stored state: a new field needs a default.
"""

import time
from datetime import datetime

from pydantic import BaseModel, ValidationError

from ingest_assets.landing.ledger import Ledger
from ingest_assets.landing.records import Copy, Document, FileRecord, TableName
from ingest_assets.storage.home import Home
from ingest_assets.storage.partitions import names_in

ENDING = ".json"


class Holder(BaseModel):
    """A path that has the copy's content."""

    path: str
    md5: str
    dataset: str | None
    place: int  # among the path's versions
    record: FileRecord  # with only this version


class Receipt(BaseModel):
    checksum: str
    written_at: int  # in nanoseconds
    holders: list[Holder]  # none once the copy is superseded
    watermarks: dict[int, dict[str, datetime]]
    readmes: list[Document]
    table_names: list[TableName]


def receipt_name(copy_name: str) -> str:
    return copy_name.removesuffix(".parquet") + ENDING


def read_receipt(home: Home, copy_name: str) -> Receipt | None:
    """None if it is missing or damaged."""
    try:
        return Receipt.model_validate_json((home.landed / receipt_name(copy_name)).read_bytes())
    except (OSError, ValidationError):
        return None


def due_receipts(ledger: Ledger) -> list[Copy]:
    """The copies whose receipt is missing or behind the ledger."""
    present = set(names_in(ledger.home.landed))
    return [
        copy
        for name, copy in ledger.copies.items()
        if copy.state != "incoming" and name in present and not (copy.has_receipt and receipt_name(name) in present)
    ]


def write_receipts(ledger: Ledger) -> None:
    """Brings the receipts in line with the ledger, which remembers any that a kill leaves behind."""
    if not (due := due_receipts(ledger)):
        return
    holders: dict[str, list[Holder]] = {copy.name: [] for copy in due}
    for file in ledger.files.values():
        for place, version in enumerate(file.versions):
            if version.copy_name in holders:
                dataset = version.typed and version.typed.dataset
                record = file.model_copy(update={"versions": [version]})
                holder = Holder(path=file.path, md5=version.md5, dataset=dataset, place=place, record=record)
                holders[version.copy_name].append(holder)
    staged = ledger.home.landed / "receipt.tmp"
    for copy in sorted(due, key=lambda copy: copy.state == "superseded"):
        staged.write_text(_receipt(ledger, copy, holders[copy.name]).model_dump_json(), encoding="utf-8")
        staged.replace(ledger.home.landed / receipt_name(copy.name))
        copy.has_receipt = True
    ledger.save_copies(due, forget=[copy.name for copy in due if copy.state == "superseded"])


def _receipt(ledger: Ledger, copy: Copy, holders: list[Holder]) -> Receipt:
    versions = [holder.record.versions[0] for holder in holders]
    scans = {*(holder.record.found for holder in holders), *(version.found for version in versions)}
    return Receipt(
        checksum=copy.checksum,
        written_at=time.time_ns(),
        holders=holders,
        watermarks={scan: ledger.watermarks.get(scan, {}) for scan in scans},
        readmes=[ledger.documents[path] for path in sorted({path for v in versions for path in v.readmes})],
        table_names=[name for name in ledger.table_names if name.name in {holder.dataset for holder in holders}],
    )
