"""Keeping erased ids out of the messages that the ledger holds."""

from ingest_assets.errors import HIDDEN
from ingest_assets.landing.ledger import Ledger
from ingest_assets.landing.records import FileRecord, Version


def scrub_ledger(ledger: Ledger) -> None:
    erasures, files, documents = ledger.erasures, [], []
    for file in ledger.files.values():
        holders: list[FileRecord | Version] = [file, *file.versions]
        for holder in (each for each in holders if erasures.scrubbed(each.problem) != each.problem):
            holder.problem = erasures.scrubbed(holder.problem)
            files.append(file)
    for document in ledger.documents.values():
        if (columns := [HIDDEN if erasures.holds(name) else name for name in document.columns]) != document.columns:
            documents.append(document.model_copy(update={"columns": columns}))
    ledger.save(files, documents=documents)
    ledger.replace_attempts(
        {
            number: attempt.model_copy(update={"problem": problem})
            for number, attempt in ledger.attempts().items()
            if (problem := erasures.scrubbed(attempt.problem)) != attempt.problem
        }
    )
