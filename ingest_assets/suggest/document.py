"""A proposal as TOML with comments, and merged into ingest.toml."""

import re
import shutil
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import InlineTable, Table

from ingest_assets.core.phrases import printable
from ingest_assets.core.settings import load_settings
from ingest_assets.errors import UsageError
from ingest_assets.suggest.proposal import Proposal
from ingest_assets.suggest.samples import Keys

_TABLES = ("columns", "computed")


def as_toml(proposal: Proposal) -> str:
    document = tomlkit.document()
    _merge_all(document, proposal)
    return "".join(f"# {printable(note)}\n" for note in proposal.notes) + "\n" + tomlkit.dumps(document)


def merge_into(file: Path, proposal: Proposal) -> list[str]:
    """Adds the keys that the file lacks, and returns those that it has with another value, which stay."""
    before = file.read_text(encoding="utf-8-sig") if file.exists() else ""
    document = tomlkit.parse(_with_examples_set(before, proposal.top_level))
    kept = _merge_all(document, proposal)
    staged = file.with_name(f".{file.name}.new")
    try:
        staged.write_text(tomlkit.dumps(document), encoding="utf-8")
        load_settings(staged)
        if file.exists():
            shutil.copymode(file, staged)
        staged.replace(file.resolve())
    except UsageError as error:
        cause = str(error).removeprefix(f"{staged}: ")
        raise UsageError(f"{file}: was left as it is, since its keys don't go with the new ones: {cause}") from None
    finally:
        staged.unlink(missing_ok=True)
    return kept


def _with_examples_set(text: str, keys: Keys) -> str:
    """A key that stands commented out above all sections is set in that place, among its like."""
    present = tomlkit.parse(text)
    top, *rest = re.split(r"(?m)^(?=#? *\[)", text, maxsplit=1)
    for name, key in keys.items():
        if name not in present and (example := re.search(rf"(?m)^# {name} = .*\n", top)):
            _merge(line := tomlkit.document(), {name: key}, "")
            top = top[: example.start()] + tomlkit.dumps(line) + top[example.end() :]
    return "".join([top, *rest])


def _merge_all(document: tomlkit.TOMLDocument, proposal: Proposal) -> list[str]:
    kept = _merge(document, proposal.top_level, "")
    if "datasets" not in document:
        document["datasets"] = tomlkit.table(is_super_table=True)
    datasets: Any = document["datasets"]
    for name, keys in proposal.sections.items():
        if name not in datasets:
            datasets[name] = _table_in(datasets)
        kept += _merge(datasets[name], keys, f"datasets.{name}.")
    for name, keys in proposal.declarations.items():
        if name not in document:
            document[name] = tomlkit.table()
        kept += _merge(document[name], keys, "")
    return kept


def _merge(table: Any, keys: Keys, prefix: str) -> list[str]:
    kept = []
    # A computed column would win over one that the user has mapped.
    mapped = {name for part in _TABLES for name in table.get(part, {})}
    for name, (value, why, is_question) in keys.items():
        if name in _TABLES and prefix:
            if new := {column: key for column, key in value.items() if column not in mapped}:
                if name not in table:
                    table[name] = _table_in(table)
                _merge(table[name], new, "")
        elif is_question:
            line = f"{name} = {tomlkit.item(_spelled(value)).as_string()}"
            if name not in table and isinstance(table, Table) and f"# {name} = " not in table.as_string():
                table.add(tomlkit.comment(printable(f"{line}  # {why}" if why else line)))
        elif name not in table:
            item = tomlkit.item(_spelled(value))
            table[name] = item.comment(printable(why)) if why and not isinstance(table, InlineTable) else item
        elif table[name] != value:
            kept.append(prefix + name)
    return kept


def _table_in(parent: object) -> Any:
    return tomlkit.inline_table() if isinstance(parent, InlineTable) else tomlkit.table()


def _spelled(value: Any) -> Any:
    if isinstance(value, dict):
        (table := tomlkit.inline_table()).update(value)
        return table
    return (
        tomlkit.string(value, literal=True)
        if isinstance(value, str) and re.fullmatch(r'[^\'\x00-\x1f]*"[^\'\x00-\x1f]*', value)
        else value
    )
