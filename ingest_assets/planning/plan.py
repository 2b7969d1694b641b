"""The plan: the fingerprint that each partition should have, beside those that are stored.

Nothing here is remembered between runs. A partition is stale if no stored version has its fingerprint.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar, cast

from ingest_assets.core.settings import Settings
from ingest_assets.landing.ledger import Ledger
from ingest_assets.landing.loaded import Loaded, LoadedFile
from ingest_assets.storage.partitions import Manifest, Staged, names_in, read_manifest, seal, withdraw

Shared = TypeVar("Shared")
# What tells an output's partitions apart: a day, or a name such as a table's.
Key = TypeVar("Key", date, str)


class Planned(Protocol[Key]):
    """What the plan asks of an output."""

    name: str

    def exists(self, settings: Settings) -> bool: ...

    def inputs(self, plan: "Plan") -> dict[Key, str]: ...

    def fingerprint(self, key: Key, inputs: str) -> str: ...

    def untyped_files(self, plan: "Plan", key: Key) -> Sequence[LoadedFile]: ...


class Plan:
    """The outputs for one state of the ledger. Whoever seals a partition does it through this, so it stays true."""

    def __init__(self, ledger: Ledger, outputs: Sequence[Planned[Any]]) -> None:
        """`outputs` come after their parents."""
        self.ledger, self.home, self.settings = ledger, ledger.home, ledger.home.settings
        self.planned = [output for output in outputs if output.exists(self.settings)]
        self.loaded = Loaded(ledger)
        # Typing a file again may move its rows to any day, so no day is current while that has failed.
        self.untyped_events = [f for f in self.loaded.files if f.version.failure and f.typed.kind != "table"]
        self._partitions = {output.name: Partitions(self, output) for output in self.planned}
        self.staged_ahead: dict[str, Staged] = {}  # by fingerprint, until its own output is built
        self._shared: dict[object, Any] = {}
        self._until_changed: dict[object, Any] = {}

    def __getitem__(self, output: Planned[Key]) -> "Partitions[Key]":
        return self._partitions[output.name]

    def once(self, compute: Callable[["Plan"], Shared]) -> Shared:
        """For what several outputs work out from the loaded files alone."""
        if compute not in self._shared:
            self._shared[compute] = compute(self)
        return cast(Shared, self._shared[compute])

    def for_now(self, compute: Callable[["Plan"], Shared]) -> Shared:
        """For what many checks and views work out from the partitions and the ledger. It is kept until one changes."""
        if (key := (compute, self.ledger.saves)) not in self._until_changed:
            self._until_changed[key] = compute(self)
        return cast(Shared, self._until_changed[key])

    def changed(self) -> None:
        self._until_changed.clear()

    def plan_again_after(self, output: Planned[Any]) -> None:
        """Some outputs' partitions depend on what an earlier one turned out to hold."""
        for later in self.planned[self.planned.index(output) + 1 :]:
            for name in ("inputs", "expected", "_current"):
                vars(self[later]).pop(name, None)
        self.changed()

    @property
    def days(self) -> list[date]:
        """The days on which any output has a partition."""
        return sorted({key for output in self.planned for key in self[output].expected if isinstance(key, date)})

    @property
    def stale_days(self) -> set[date]:
        """The days on which some output is missing or out of date."""
        return {key for output in self.planned for key in self[output].stale if isinstance(key, date)}


class Partitions(Generic[Key]):
    """One output's entry in the plan. Each version of a partition is a folder named FINGERPRINT.TIME.KEY."""

    def __init__(self, plan: Plan, output: Planned[Key]) -> None:
        self.plan, self.root = plan, plan.home.data / output.name
        self.output: Planned[Key] = output
        self.days_in: dict[Key, list[date]] = {}  # for an output whose partitions span several, as `inputs` notes them
        self._manifests: dict[str, Manifest | None] = {}

    @cached_property
    def inputs(self) -> dict[Key, str]:
        return self.output.inputs(self.plan)

    @cached_property
    def expected(self) -> dict[Key, str]:
        """The fingerprint of each partition that should exist."""
        return {key: self.output.fingerprint(key, inputs) for key, inputs in self.inputs.items()}

    @cached_property
    def _stored(self) -> dict[str, dict[str, str]]:
        """For each key as a folder spells it, the newest folder with each fingerprint, oldest first."""
        stored: dict[str, dict[str, str]] = defaultdict(dict)
        names = (name.split(".", 2) for name in names_in(self.root) if name.count(".") >= 2)
        for fingerprint, made, key in sorted(names, key=lambda parts: parts[1]):
            stored[key].pop(fingerprint, None)
            stored[key][fingerprint] = f"{fingerprint}.{made}.{key}"
        return stored

    def has(self, key: Key, fingerprint: str) -> Manifest | None:
        """The manifest of the version with that fingerprint, if it is there and whole."""
        if not (name := self._stored[_spelled(key)].get(fingerprint)):
            return None
        if name not in self._manifests:
            self._manifests[name] = read_manifest(f"{self.root}/{name}")
        return self._manifests[name]

    @cached_property
    def _current(self) -> dict[Key, Manifest | None]:
        return {key: self._look_up(key) for key in self.expected}

    def _look_up(self, key: Key) -> Manifest | None:
        manifest = self.has(key, self.expected[key])
        return None if manifest and self.output.untyped_files(self.plan, key) else manifest

    def current(self, key: Key) -> Manifest | None:
        """The partition's manifest, unless it is stale or has no business existing."""
        return self._current.get(key)

    def last_built(self, key: Key) -> Manifest | None:
        """The current version, else the newest that is stale."""
        return self.current(key) or self.has(key, next(reversed(self._stored[_spelled(key)]), ""))

    @property
    def all_current(self) -> dict[Key, Manifest]:
        return {key: manifest for key, manifest in self._current.items() if manifest}

    @property
    def stale(self) -> list[Key]:
        return sorted([key for key, manifest in self._current.items() if not manifest])

    @property
    def rows(self) -> int:
        return sum(manifest.rows for manifest in self.all_current.values())

    def rows_of(self, key: Key) -> int:
        return manifest.rows if (manifest := self.current(key)) else 0

    def facts(self, key: Key) -> dict[str, Any]:
        """What was measured when the partition was built, or nothing while it is stale."""
        return manifest.facts if (manifest := self.current(key)) else {}

    def folder(self, key: Key) -> Path:
        """Of a current partition."""
        return self.root / self._stored[_spelled(key)][self.expected[key]]

    def files(self, key: Key, ending: str = ".parquet") -> list[Path]:
        """None while it is stale."""
        manifest = self.current(key)
        return (
            [self.root / f"{manifest.folder}/{name}" for name in manifest.files if name.endswith(ending)]
            if manifest
            else []
        )

    def all_files(self, ending: str = ".parquet") -> list[Path]:
        return [file for key in self.expected for file in self.files(key, ending)]

    def add(self, key: Key, staged: Staged) -> None:
        fingerprint, versions = self.expected[key], self._stored[_spelled(key)]
        name = f"{fingerprint}.{time.time_ns():x}.{_spelled(key)}"
        self._manifests[name] = seal(self.plan.home, staged, self.root / name, fingerprint)
        versions.pop(fingerprint, None)
        versions[fingerprint] = name
        self._current[key] = self._look_up(key)
        self.plan.changed()

    def discard(self, key: Key) -> None:
        """Deletes what passes for the current version, since it can't be trusted."""
        self._stored[_spelled(key)].pop(self.expected[key], None)
        self._current[key] = None
        self.plan.changed()
        for name in names_in(self.root):
            if name.startswith(self.expected[key]) and name.endswith(f".{_spelled(key)}"):
                withdraw(self.plan.home, self.root / name)


def _spelled(key: date | str) -> str:
    return f"dt={key}" if isinstance(key, date) else key.replace("%", "%25").replace("/", "%2F")
