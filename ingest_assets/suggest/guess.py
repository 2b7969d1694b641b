"""The keys that are guessed for one layout of log."""

from dataclasses import dataclass, field

from ingest_assets.suggest.samples import Key, Keys


@dataclass
class Guess:
    section: Keys = field(default_factory=dict)
    columns: Keys = field(default_factory=dict)
    computed: Keys = field(default_factory=dict)
    event_types: dict[str, str] = field(default_factory=dict)
    top_level: Keys = field(default_factory=dict)
    new_actions: list[str] = field(default_factory=list)
    conditions: list[Key] = field(default_factory=list)
    null_values: set[str] = field(default_factory=set)
    doubt: str = ""  # why it may be a table of customers or items, and no log

    def keys(self) -> Keys:
        """The section. Its tables of keys come last."""
        keys = dict(self.section)
        if self.conditions:
            keys["where"] = Key(
                " and ".join(c.value for c in self.conditions), "; ".join(c.why for c in self.conditions)
            )
        if self.null_values:
            keys["null_values"] = Key(sorted(self.null_values), "these stand where an id is missing")
        if self.event_types:
            keys["event_types"] = self.section.get("event_types", Key("", "by their words"))._replace(
                value=self.event_types
            )
        return keys | {
            name: Key(table) for name, table in (("columns", self.columns), ("computed", self.computed)) if table
        }
