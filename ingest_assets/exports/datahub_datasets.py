"""What DataHub is told about a home, as plain records that need neither DataHub nor DuckDB."""

import re
from collections.abc import Iterable
from typing import NamedTuple
from urllib.parse import quote

from ingest_assets.core.columns import Column
from ingest_assets.core.fingerprints import fingerprint
from ingest_assets.core.paths import folder_of
from ingest_assets.landing.loaded import LoadedFile
from ingest_assets.planning.output import DailyOutput, dailies_of
from ingest_assets.planning.plan import Plan
from ingest_assets.readme_tables.assembly import describe
from ingest_assets.readme_tables.output import README_TABLES

VIEW_PLATFORM = "urn:li:dataPlatform:duckdb"
_FOLDER_PLATFORM = "urn:li:dataPlatform:file"
# DataHub takes URNs of up to 512 bytes once they are URL-encoded.
_LONGEST_NAME, _KEPT_OF_LONG_NAME = 400, 24


class Entity(NamedTuple):
    """What DataHub calls a dataset: a view, or a folder of the inbox."""

    urn: str
    name: str
    description: str
    properties: dict[str, str]
    columns: list[Column]
    upstream: list[str]
    rows: int | None

    @property
    def all_properties(self) -> dict[str, str]:
        return self.properties | ({} if self.rows is None else {"rows": str(self.rows)})


def datasets(plan: Plan) -> list[Entity]:
    """The daily assets, the README tables, and the inbox folders that feed them."""
    folders = sorted({_folder(file) for file in plan.loaded.files})
    return [
        *(_daily(plan, output) for output in dailies_of(plan)),
        *(_table(plan, table) for table in sorted(plan.loaded.tables)),
        *(Entity(_folder_urn(plan, f), f"{f or '.'}/", "A folder of the inbox.", {}, [], [], None) for f in folders),
    ]


def _daily(plan: Plan, output: DailyOutput) -> Entity:
    settings, days, files = plan.settings, plan[output].all_current, output.direct_files(plan)
    parents = [_view_urn(plan, settings.output_name(p.name)) for p in output.parents(settings)]
    properties = {"asset": output.name, "location": str(plan.home.output(output.name)), "days": str(len(days))}
    if days:
        properties |= {"first_day": str(min(days)), "last_day": str(max(days))}
    view = settings.output_name(output.name)
    return Entity(
        urn=_view_urn(plan, view),
        name=view,
        description=output.description,
        properties=properties,
        columns=list(output.columns(settings)),
        upstream=parents if files is None else _folder_urns(plan, files),
        rows=plan[output].rows + output.rows_without_a_day(plan),
    )


def _table(plan: Plan, table: str) -> Entity:
    files, manifest = plan.loaded.tables[table], plan[README_TABLES].current(table)
    described = describe(files)
    properties = {
        "asset": README_TABLES.name,
        "location": str(plan.home.tables / table),
        "title": described.title,
        "readme": ", ".join(sorted({path for file in files for path in file.version.readmes})),
        "files": str(len(files)),
        "likely_key": ", ".join(manifest.facts.get("key", ())) if manifest else "",
    }
    return Entity(
        urn=_view_urn(plan, table),
        name=table,
        description=described.text or described.title,
        properties={name: value for name, value in properties.items() if value},
        columns=described.columns,
        upstream=_folder_urns(plan, files),
        rows=manifest.rows if manifest else None,
    )


def _folder(file: LoadedFile) -> str:
    """One upstream stands for a README's files or an event folder's, of which there may be thousands."""
    readmes = file.version.readmes
    return folder_of(readmes[0]) if readmes else folder_of(file.path).partition("/")[0]


def _folder_urns(plan: Plan, files: Iterable[LoadedFile]) -> list[str]:
    return [_folder_urn(plan, folder) for folder in sorted(set(map(_folder, files)))]


def _folder_urn(plan: Plan, folder: str) -> str:
    return _urn(_FOLDER_PLATFORM, f"{plan.home.root.name}/inbox/{folder}".rstrip("/"))


def _view_urn(plan: Plan, view: str) -> str:
    return _urn(VIEW_PLATFORM, f"{plan.home.root.name}.{plan.settings.catalog_schema}.{view}")


def _urn(platform: str, name: str) -> str:
    """Commas and brackets would end the name, so only words, dots and slashes stay as they are."""
    encoded = re.sub(r"[^\w./-]", lambda match: quote(match[0]), name)
    if len(quote(encoded, safe="")) > _LONGEST_NAME:
        return _urn(platform, f"{name[:_KEPT_OF_LONG_NAME]}-{fingerprint(name)}")
    return f"urn:li:dataset:({platform},{encoded},PROD)"
