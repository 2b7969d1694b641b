"""The plan: the fingerprint that each partition should have, beside the one that is published.

Nothing here is remembered between runs. A partition is stale if the two differ.
"""

from collections.abc import Callable, Iterable, Sequence
from datetime import date
from functools import cached_property
from typing import Any, Generic, TypeVar, cast

from ingest_assets.landing.ledger import Ledger
from ingest_assets.landing.loaded import Loaded
from ingest_assets.planning.output import DailyOutput, Key, Needs, Output
from ingest_assets.storage.pins import pins_of
from ingest_assets.storage.publishing import Manifest, names_in, read_manifest

Shared = TypeVar("Shared")


class Plan:
    """The outputs for one state of the ledger. Whoever publishes a partition tells it, so it stays true."""

    def __init__(self, ledger: Ledger, outputs: Sequence[Output[Any]]) -> None:
        """`outputs` come after their parents."""
        self.ledger, self.home, self.settings = ledger, ledger.home, ledger.home.settings
        self.outputs = [output for output in outputs if output.exists(self.settings)]
        self.daily = [output for output in self.outputs if isinstance(output, DailyOutput)]
        self.loaded = Loaded(ledger)
        # Typing a file again may move its rows to any day, so no day is current while that has failed.
        self.untyped_events = [f for f in self.loaded.files if f.version.failure and f.typed.kind != "table"]
        self.removed_days: dict[str, set[date]] = {}  # by output
        self._partitions = {output.name: Partitions(self, output) for output in self.outputs}
        self._shared: dict[object, Any] = {}

    def __getitem__(self, output: Output[Key]) -> "Partitions[Key]":
        return self._partitions[output.name]

    def once(self, compute: Callable[["Plan"], Shared]) -> Shared:
        """For what several outputs work out from the loaded files alone."""
        if compute not in self._shared:
            self._shared[compute] = compute(self)
        return cast(Shared, self._shared[compute])

    @property
    def days(self) -> list[date]:
        """The days on which any output has a partition."""
        return sorted({day for output in self.daily for day in self[output].expected})

    @property
    def stale_days(self) -> set[date]:
        """The days on which some output is missing or out of date."""
        return {day for output in self.daily for day in self[output].stale}


class Partitions(Generic[Key]):
    """One output's entry in the plan."""

    def __init__(self, plan: Plan, output: Output[Key]) -> None:
        self.plan = plan
        self.output: Output[Key] = output
        self._pinned: dict[Key, tuple[Manifest, dict[str, str]]] = {}  # a refresh asks for each several times

    @cached_property
    def inputs(self) -> dict[Key, str]:
        return self.output.inputs(self.plan)

    @cached_property
    def expected(self) -> dict[Key, str]:
        """The fingerprint of each partition that should exist."""
        return {key: self.output.fingerprint(key, inputs) for key, inputs in self.inputs.items()}

    @cached_property
    def published(self) -> dict[Key, Manifest | None]:
        """Every partition that has a folder. None is a folder that is damaged."""
        folder = self.output.folder(self.plan.home)
        keys = ((self.output.key_of(name), name) for name in names_in(folder))
        return {key: read_manifest(f"{folder}/{name}") for key, name in keys if key}

    def current(self, key: Key) -> Manifest | None:
        """The partition's manifest, unless it is stale or has no business existing."""
        manifest = self.published.get(key)
        if not manifest or manifest.fingerprint != self.expected.get(key):
            return None
        return None if self.output.untyped_files(self.plan, key) else manifest

    @property
    def all_current(self) -> dict[Key, Manifest]:
        return {key: manifest for key in self.expected if (manifest := self.current(key))}

    @property
    def stale(self) -> list[Key]:
        return sorted(key for key in self.expected if not self.current(key))

    @property
    def rows(self) -> int:
        return sum(manifest.rows for manifest in self.all_current.values())

    def facts(self, key: Key) -> dict[str, Any]:
        """What was measured when the partition was built, or nothing while it is stale."""
        manifest = self.current(key)
        return manifest.facts if manifest else {}

    def stale_needs(self, key: Key) -> Needs:
        """What must be built before this can be."""
        needed = self.output.needs(self.plan, key)
        stale = {parent: [k for k in keys if not self.plan[parent].current(k)] for parent, keys in needed.items()}
        return {parent: keys for parent, keys in stale.items() if keys}

    def pins(self, ending: str = "", keys: Iterable[Key] | None = None) -> dict[str, str]:
        """The pins for the current partitions' files whose names have this ending."""
        pins: dict[str, str] = {}
        for key in self.expected if keys is None else keys:
            if (manifest := self.current(key)) and manifest.files:
                if self._pinned.get(key, (None,))[0] is not manifest:
                    self._pinned[key] = manifest, pins_of(self.output.partition(self.plan.home, key), manifest.files)
                pins |= {pin: file for pin, file in self._pinned[key][1].items() if file.endswith(ending)}
        return pins
