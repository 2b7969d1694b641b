"""What an update did."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import date
from typing import Any, Generic

from ingest_assets.errors import Message, framed
from ingest_assets.formats.landed import Removed
from ingest_assets.landing.records import Attempt
from ingest_assets.planning.output import Output
from ingest_assets.planning.plan import Key


@dataclass
class Outcome(Generic[Key]):
    """What became of an output's partitions. One that should not exist is in none of these."""

    output: Output[Key]
    built: list[Key] = field(default_factory=list)
    skipped: list[Key] = field(default_factory=list)  # they were current
    violations: dict[Key, Message] = field(default_factory=dict)  # of the blocking check
    errors: dict[Key, Message] = field(default_factory=dict)

    @property
    def problems(self) -> list[Message]:
        """The violations and errors, with a line for each cause."""
        keys: dict[Message, list[Key]] = defaultdict(list)
        for key, problem in sorted({**self.violations, **self.errors}.items()):
            keys[problem].append(key)
        return [framed(f"{self.output.name}, {self.output.name_keys(each)}: ", cause) for cause, each in keys.items()]


@dataclass
class Report:
    attempts: list[Attempt] = field(default_factory=list)
    outcomes: dict[str, Outcome[Any]] = field(default_factory=dict)
    removed_days: dict[str, set[date]] = field(default_factory=dict)  # by output
    snapshots: dict[str, int] = field(default_factory=dict)  # the erased rankings of each
    erased: Removed = field(default_factory=Removed)  # from the landed copies that it found
    has_request: bool = False  # whether it took a request to forget
    rows_before: dict[tuple[str, date], int] = field(default_factory=dict)  # of each output's days, before that request
    reloaded: set[str] = field(default_factory=set)  # the paths that it was asked to reload
    errors: list[Message] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def outcome(self, output: Output[Key]) -> Outcome[Key]:
        return self.outcomes.setdefault(output.name, Outcome(output))

    def rows_erased(self, output: str, day: date, rows_now: int) -> int:
        """0 if the same update loaded a file, since the difference is then not the erasure's alone."""
        rows = max(self.rows_before.get((output, day), 0) - rows_now, 0)
        return 0 if rows and any(attempt.status == "loaded" for attempt in self.attempts) else rows

    @property
    def failed_reloads(self) -> list[Message]:
        failures = (each for each in self.attempts if each.status in ("refused", "failed", "waiting"))
        return [attempt.line for attempt in failures if attempt.path in self.reloaded]

    @property
    def built(self) -> dict[str, set[Any]]:
        """The partitions, by output."""
        return {name: set(outcome.built) for name, outcome in self.outcomes.items() if outcome.built}

    @property
    def failed(self) -> bool:
        return bool(self.errors) or any(attempt.status in ("refused", "failed") for attempt in self.attempts)
