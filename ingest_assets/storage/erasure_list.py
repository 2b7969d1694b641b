"""The erasure list: which customers and days must stay out. This is stored state: a new field needs a default."""

import hashlib
import os
import re
import secrets
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from ingest_assets.core.fingerprints import fingerprint
from ingest_assets.core.ids import id_key, source_id
from ingest_assets.errors import Problem, UsageError
from ingest_assets.storage.home import STATE, Home

# An id is matched as it was read when it was erased, whatever customer_ids says later. Snapshots hold only its key.
Form = Literal["integer", "text", "key"]


class Hashes(BaseModel, frozen=True):
    """Erased ids of one form, each as the MD5 of the secret and the id."""

    form: Form
    secret: str
    hashes: list[str] = []

    def hash_of(self, customer: str) -> str:
        return hashlib.md5(f"{self.secret}{customer}".encode(), usedforsecurity=False).hexdigest()

    @cached_property
    def members(self) -> frozenset[str]:
        return frozenset(self.hashes)

    def adding(self, hashes: Collection[str]) -> "Hashes":
        return Hashes(form=self.form, secret=self.secret, hashes=sorted({*self.hashes, *hashes}))


class ErasureList(BaseModel, frozen=True):
    customers: list[Hashes] = []
    # The ways of finding a dataset's customers under which a request was made. Any other only hides rows.
    confirmed: list[str] = []
    expired_before: date | None = None
    last_expired_day: date | None = None  # of an event, which a history that reaches back to it would lack

    @cached_property
    def customers_digest(self) -> str:
        return fingerprint(self.customers) if self.customers else ""

    @property
    def digest(self) -> str:
        """Changes with each request, and is empty before the first."""
        is_used = self.customers or self.expired_before
        return fingerprint(self.customers_digest, self.expired_before) if is_used else ""

    def holds(self, written: str) -> bool:
        """Whether this is an erased customer's id."""
        spellings = ((each, source_id(written, each.form)) for each in self.customers if each.form != "key")
        return any(spelled is not None and each.hash_of(spelled) in each.members for each, spelled in spellings)

    def holds_stored(self, customer: int, kind: str) -> bool:
        """The same for an id as the outputs hold it, where `customer_ids` is of that kind."""
        lists = (each for each in self.customers if (each.form == "key") == (kind == "text"))
        return any(each.hash_of(str(customer)) in each.members for each in lists)

    def scrubbed(self, problem: Problem | None) -> Problem | None:
        """Without its cell, if that holds an erased id. The cell of a file with no header is its first row."""
        cell = problem.cell if problem else ""
        values = {each.strip(" '\"`") for marks in (r"[,;|\s]", r", | and |`") for each in re.split(marks, cell)}
        return replace(problem, cell="") if problem and any(map(self.holds, values)) else problem

    def with_customers(self, customers: Collection[str], form: Form) -> "ErasureList":
        """`customers` are spelled as `source_id` spells them."""
        added: dict[Form, Collection[str]] = {form: customers, "key": [str(id_key(each)) for each in customers]}
        new = []
        for each, ids in added.items() if customers else ():
            former = next((known for known in self.customers if known.form == each), None)
            empty = Hashes(form=each, secret=former.secret if former else secrets.token_hex(12))
            new.append(empty.adding([empty.hash_of(customer) for customer in ids]))
        return self.joined(ErasureList(customers=new))

    def joined(self, other: "ErasureList") -> "ErasureList":
        """The list only ever grows, so two states of it need no order."""
        by_secret: dict[str, Hashes] = {}
        for each in (*self.customers, *other.customers):
            former = by_secret.get(each.secret)
            by_secret[each.secret] = former.adding(each.hashes) if former else each
        return ErasureList(
            customers=[by_secret[secret] for secret in sorted(by_secret)],
            confirmed=sorted({*self.confirmed, *other.confirmed}),
            expired_before=max(filter(None, (self.expired_before, other.expired_before)), default=None),
            last_expired_day=max(filter(None, (self.last_expired_day, other.last_expired_day)), default=None),
        )


def list_file(root: Path) -> Path:
    return root / STATE / "erasures.json"


def read_list(home: Home, has_spare: bool) -> ErasureList:
    """The ledger holds a spare, so that losing either of them, or putting back an older one, loses nothing."""
    try:
        return ErasureList.model_validate_json(list_file(home.root).read_bytes())
    except FileNotFoundError:
        return ErasureList()
    except ValidationError:
        if has_spare:
            return ErasureList()
        raise UsageError(
            f"{list_file(home.root)}: is damaged; restore it from a backup, or delete it and `forget` them again"
        ) from None


class CurrentErasures:
    """For a reader, which must keep a customer out from the moment that a request is recorded."""

    def __init__(self, root: Path) -> None:
        self._file = str(list_file(root))
        self._seen: tuple[object, ErasureList] = None, ErasureList()

    def now(self) -> ErasureList:
        # The list only grows, so while its file is lost or damaged the last that was read stands.
        with suppress(OSError, ValidationError):
            stat = os.stat(self._file)  # noqa: PTH116
            if (mark := (stat.st_ino, stat.st_mtime_ns, stat.st_size)) != self._seen[0]:
                self._seen = mark, ErasureList.model_validate_json(Path(self._file).read_bytes())
        return self._seen[1]
