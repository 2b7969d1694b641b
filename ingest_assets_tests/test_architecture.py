"""The architecture page's promise: an output or a format is one file, and one line to register it."""

import re
from pathlib import Path

import dagster as dg

from ingest_assets import formats, outputs
from ingest_assets.defs.definitions import build_definitions
from ingest_assets.exports.datahub_datasets import datasets
from ingest_assets.formats.csv import Csv
from ingest_assets_tests.events.rows import view

PAGE = (Path(__file__).parents[1] / "docs" / "architecture.md").read_text()


def test_the_example_output_gets_its_view_asset_and_datahub_entry(shop, monkeypatch):
    example = {}
    exec(re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1], example)
    registered = (*outputs.OUTPUTS, example["ItemCounts"]())
    for module in ("outputs", "build.update"):
        monkeypatch.setattr(f"ingest_assets.{module}.OUTPUTS", registered)
    shop.put_events("events/a.csv", view(1, 5), view(1, 5), view(2, 6))
    plan = shop.load().plan
    assert shop.rows("select day(dt), item_id, actions from item_counts order by 1") == [(1, 5, 2), (2, 6, 1)]
    asset = build_definitions(shop.root).resolve_asset_graph().get(dg.AssetKey("item_counts"))
    assert asset.parent_keys == {dg.AssetKey("actions")}
    assert {entity.name: entity.rows for entity in datasets(plan)}["item_counts"] == 2


def test_a_registered_format_is_scanned_and_landed(shop, monkeypatch):
    class Lists(Csv):
        endings = (".lst",)

    monkeypatch.setitem(formats.FORMATS, "lists", Lists())
    shop.put_events("events/a.lst", view(1, 5))
    shop.load()
    assert shop.items() == [5]
