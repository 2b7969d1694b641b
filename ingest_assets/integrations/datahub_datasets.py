"""What DataHub is told about a home, as plain records that need neither DataHub nor DuckDB."""

import re
from collections.abc import Iterable
from typing import NamedTuple
from urllib.parse import quote

from ingest_assets.intake.scanning import folder_of
from ingest_assets.intake.sources import Source
from ingest_assets.names import DAILY_ASSETS
from ingest_assets.outputs import COLUMNS, DESCRIPTIONS, PARENTS, Column
from ingest_assets.planning.plan import Plan
from ingest_assets.tables.assembly import describe
from ingest_assets.warehouse.publishing import fingerprint

VIEW_PLATFORM = "urn:li:dataPlatform:duckdb"
_FOLDER_PLATFORM = "urn:li:dataPlatform:file"
# DataHub takes URNs of up to 512 bytes once they are URL-encoded.
_LONGEST_NAME, _KEPT_OF_LONG_NAME = 400, 24


class Dataset(NamedTuple):
    urn: str
    name: str
    description: str
    properties: dict[str, str]
    columns: list[Column]
    upstream: list[str]
    rows: int | None


def datasets(plan: Plan) -> list[Dataset]:
    """The daily assets, the README tables, and the inbox folders that feed them."""
    folders = sorted({_folder(source) for source in plan.loaded.sources})
    return [
        *(_asset(plan, asset) for asset in DAILY_ASSETS),
        *(_table(plan, table) for table in sorted(plan.tables)),
        *(Dataset(_folder_urn(plan, f), f"{f or '.'}/", "A folder of the inbox.", {}, [], [], None) for f in folders),
    ]


def _asset(plan: Plan, asset: str) -> Dataset:
    days = {day: manifest.rows for day in plan.expected[asset] if (manifest := plan.current(asset, day))}
    rows, upstream = sum(days.values()), [_view_urn(plan, plan.settings.output_name(p)) for p in PARENTS[asset]]
    if asset == "raw_events":
        sources = [source for source in plan.loaded.sources if source.is_actions]
        # Its view also has the rows that belong to no day.
        in_days = sum(day.rows for source in sources for day in plan.loaded.in_range(source).values())
        rows += sum(source.version.landed.rows for source in sources) - in_days
        upstream = _folder_urns(plan, sources)
    elif asset == "impressions" and not plan.from_sessions:
        upstream = _folder_urns(plan, (s for s in plan.loaded.sources if s.typed.kind == "impressions"))
    properties = {"asset": asset, "location": str(plan.home.output(asset)), "days": str(len(days))}
    if days:
        properties |= {"first_day": str(min(days)), "last_day": str(max(days))}
    view = plan.settings.output_name(asset)
    return Dataset(_view_urn(plan, view), view, DESCRIPTIONS[asset], properties, list(COLUMNS[asset]), upstream, rows)


def _table(plan: Plan, table: str) -> Dataset:
    sources, manifest = plan.tables[table], plan.current_table(table)
    described = describe(sources)
    properties = {
        "asset": "readme_tables",
        "location": str(plan.home.tables / table),
        "title": described.title,
        "readme": ", ".join(sorted({path for source in sources for path in source.version.readmes})),
        "files": str(len(sources)),
        "likely_key": ", ".join(manifest.facts.get("key", ())) if manifest else "",
    }
    return Dataset(
        urn=_view_urn(plan, table),
        name=table,
        description=described.text or described.title,
        properties={name: value for name, value in properties.items() if value},
        columns=described.columns,
        upstream=_folder_urns(plan, sources),
        rows=manifest.rows if manifest else None,
    )


def _folder(source: Source) -> str:
    """One upstream stands for a README's files or an event folder's, of which there may be thousands."""
    readmes = source.version.readmes
    return folder_of(readmes[0]) if readmes else folder_of(source.path).partition("/")[0]


def _folder_urns(plan: Plan, sources: Iterable[Source]) -> list[str]:
    return [_folder_urn(plan, folder) for folder in sorted(set(map(_folder, sources)))]


def _folder_urn(plan: Plan, folder: str) -> str:
    return _urn(_FOLDER_PLATFORM, f"{plan.home.root.name}/inbox/{folder}".rstrip("/"))


def _view_urn(plan: Plan, view: str) -> str:
    return _urn(VIEW_PLATFORM, f"{plan.home.root.name}.{plan.settings.catalog_schema}.{view}")


def _urn(platform: str, name: str) -> str:
    """Commas and brackets would end the name, so only words, dots and slashes stay as they are."""
    encoded = re.sub(r"[^\w./-]", lambda found: quote(found[0]), name)
    if len(quote(encoded, safe="")) > _LONGEST_NAME:
        return _urn(platform, f"{name[:_KEPT_OF_LONG_NAME]}-{fingerprint(name)}")
    return f"urn:li:dataset:({platform},{encoded},PROD)"
