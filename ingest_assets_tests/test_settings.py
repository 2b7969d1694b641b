import re
import tomllib
from datetime import date
from importlib.resources import files
from pathlib import Path

import pytest

from ingest_assets.core.settings import Settings
from ingest_assets.errors import UsageError


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("past_action_count = 5", "past_action_count: unknown setting; did you mean past_actions_count?"),
        ("past_actions_count = 0", "past_actions_count: "),
        ("past_actions_count = true", "past_actions_count: "),
        ("_env_file = 'x'", "_env_file: unknown setting"),
        ("late_rows = 'drop'", "late_rows: "),
        ("day_time_zone = 'Mars/Olympus'", "day_time_zone: 'Mars/Olympus' is not a time zone"),
        ("day_time_zone = 'localtime'", "day_time_zone: "),
        ("first_day = 'soon'", "first_day: "),
        ("first_day = 2999-01-01", "first_day: "),
        ("memory_limit = 'lots'", "memory_limit: "),
        ("memory_limit = 4", "memory_limit: must be at least"),
        ("impressions_lookback_days = 400", "impressions_lookback_days: must be at most"),
        ("catalog_schema = 'PG_Catalog'", "catalog_schema: "),
        ("settle_seconds = inf", "settle_seconds: "),
        ("engine = 'spark'", "spark_master: "),
        ("audit_url = 'mysql://me:secret@host/db'", "audit_url: must look like"),
        ("outputs = { action = 'a' }", "outputs.action: not an output"),
        ("outputs = { actions = '../a' }", "outputs.actions: "),
        ("outputs = { actions = 'Files' }", "outputs: two outputs"),
        ("output_base_path = 'inbox/out'", "output_base_path: "),
        ("output_base_path = '.'", "output_base_path: "),
        ("output_base_path = '.ingestion_state'", "output_base_path: "),
        ("[datasets.shop]\nkinds = 'events'", "datasets.shop.kinds: unknown setting; did you mean kind?"),
        ("[datasets.shop]\ncolumns = { user_id = 'u' }", "datasets.shop.kind: is missing"),
        ("[datasets.clicks]\ncolumns = { user_id = 'u' }", "datasets.clicks.columns.user_id: not a column"),
        ("[datasets.events]\nevent_types = { a = 'like' }", "datasets.events.event_types: 'like' is not an action"),
        ("[datasets.events]\nencoding = 'klingon'", "datasets.events.encoding: "),
        ("[datasets.events]\npath = '../up'", "datasets.events.path: "),
        ("[tables.orders]\nkind = 'orders'", "tables.orders.url: "),
        ("[datasets.clicks]\n[tables.clicks]\nurl = 'a.duckdb'\ntable = 'c'", "tables.clicks: there is a"),
        ("[labels]\na = { of = 'like', within = '1d' }", "labels.a.of: 'like' is not an action"),
        ("[labels]\na = { of = 'order', within = '1w' }", "labels.a.within: '1w' is no duration"),
        ("[labels]\na = { of = 'order', within = 7 }", "labels.a.within: 7 is no duration"),
        (
            "[labels]\na = { of = 'order', withn = '1d', within = '1d' }",
            "labels.a.withn: unknown setting; did you mean within?",
        ),
        ("[features]\na = { by = 'item_colour' }", "features.a.by: 'item_colour' is no key or item attribute"),
        ("[features]\na = { by = ['item', 'item'] }", "features.a.by: takes one key"),
        ("[features]\na = { by = 'item', aggregate = 'sum' }", "features.a.column: is missing"),
        ("[features]\na = { by = 'item', aggregate = 'sum', column = 'brand' }", "features.a.column: 'brand' is no"),
        ("[features]\na = { by = 'item', column = 'price' }", "features.a.column: count takes none"),
        ("[features]\na = { by = 'item', windows = ['366d'] }", "features.a.windows: 366d is longer"),
        ("[features]\na = { by = 'item', windows = ['6h'] }", "features.a.windows: 6h is no whole number of days"),
        ("[features]\na = { by = 'item', windows = ['0d'] }", "features.a.windows: '0d' is no duration"),
        ("[features]\n'a b' = { by = 'item' }", "features.a b: must start"),
        (
            "[features]\nlabel = { by = 'item' }\n[labels]\nall = { of = 'order', within = '1d' }",
            "features.label: gives",
        ),
        ("[datasets.p]\nkind = 'items'", "datasets.p.keep: is missing"),
        ("[datasets.p]\nkind = 'items'\nkeep = { ID = 'text' }", "datasets.p.keep.ID: gives the column item_ID"),
        (
            "datasets.p = { kind = 'items', keep.a = 'text' }\ndatasets.q = { kind = 'items', keep.a = 'text' }",
            "datasets.q.keep.a: ",
        ),
        ("[datasets.events]\nstatic = true", "datasets.events.static: "),
        ("past_actions_count = ", "can't be read as TOML"),
    ],
)
def test_a_bad_setting_is_named_in_one_line(shop, text, named):
    shop.configure(text)
    with pytest.raises(UsageError, match=re.escape(named)) as raised:
        shop.run()
    assert "\n" not in str(raised.value)
    assert "secret" not in str(raised.value)


def test_the_environment_overrides_the_file(shop, monkeypatch):
    shop.configure(past_actions_count=5, first_day="2020-01-01")
    monkeypatch.setenv("INGEST_ASSETS_PAST_ACTIONS_COUNT", "7")
    assert (shop.home.settings.past_actions_count, shop.home.settings.first_day) == (7, date(2020, 1, 1))


@pytest.mark.parametrize(("name", "value"), [("INGEST_ASSETS_THREADS", "many"), ("INGEST_ASSETS_THREAD", "2")])
def test_a_bad_variable_is_named(shop, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(UsageError, match=f"^{name}: "):
        shop.run()


def test_the_commented_settings_are_valid_and_complete():
    template = files("ingest_assets.cli").joinpath("ingest.toml").read_text()
    values = tomllib.loads("\n".join(re.findall(r"^(?:# )?(\w+ = .*|\[.*\])$", template, re.MULTILINE)))
    assert Settings(**values).datasets["shop"].kind == "events"
    assert set(Settings.model_fields) - set(values) == {"tables"}


def test_the_manual_lists_every_setting():
    manual = (Path(__file__).parents[1] / "docs" / "settings.md").read_text()
    assert [key for key in Settings.model_fields if f"`{key}`" not in manual] == []


def test_settings_that_point_at_nothing_are_warned_of(shop):
    shop.put("fish/README.md", "## Schema", "- name (string): The fish")
    shop.put("fish/a.csv", "name", "Cod")
    sections = "[datasets.fish]\ndecimal = ','\n[datasets.click]\ndecimal = ','"
    shop.configure(sections, input_base_path="unmounted")
    assert shop.load().warnings == [
        f"{shop.home.parquet_inbox}: no such folder; check csv_data_location and input_base_path",
        "datasets.click: has no kind, and no dataset or README table has that name; did you mean clicks?",
    ]
