"""The definitions in someone else's Dagster project."""

import importlib
import sys
from importlib.metadata import entry_points

import dagster as dg
import pytest
from dagster_duckdb import DuckDBResource

from ingest_assets.defs import build_definitions
from ingest_assets.errors import UsageError
from ingest_assets_tests import sabotage
from ingest_assets_tests.shop import Shop

pytestmark = pytest.mark.slow

DEFS_YAML = "type: ingest_assets.defs.IngestAssetsComponent\nattributes:\n  home: homes/{0}\n  key_prefix: {0}\n"


@dg.asset(deps=[["north", "enriched_impressions"], ["south", "enriched_impressions"]])
def histories(north_catalog: DuckDBResource, south_catalog: DuckDBResource):
    found = {}
    for name, catalog in (("north", north_catalog), ("south", south_catalog)):
        with catalog.get_connection() as connection:
            [(found[name],)] = connection.execute("select actions[:action_count] from enriched_impressions").fetchall()
    return dg.MaterializeResult(metadata=found)


def from_python(project, monkeypatch):
    return [build_definitions(project / "homes" / name, key_prefix=name) for name in ("north", "south")]


def from_yaml(project, monkeypatch):
    for name in ("north", "south"):
        (project / "their_code/defs" / name).mkdir(parents=True)
        (project / "their_code/defs" / name / "defs.yaml").write_text(DEFS_YAML.format(name))
    for package in ("their_code", "their_code/defs"):
        (project / package / "__init__.py").touch()
    (project / "pyproject.toml").write_text(
        '[tool.dg]\ndirectory_type = "project"\n[tool.dg.project]\nroot_module = "their_code"\n'
    )
    monkeypatch.syspath_prepend(project)
    monkeypatch.setitem(sys.modules, "their_code", importlib.import_module("their_code"))
    return [dg.load_from_defs_folder(path_within_project=project)]


@pytest.mark.parametrize("load", [from_python, from_yaml])
def test_two_prefixed_homes_feed_a_users_asset_in_one_run(tmp_path, monkeypatch, load):
    north, south = (Shop(tmp_path / "homes" / name) for name in ("north", "south"))
    for shop in (north, south):
        sabotage.fill(shop)
    south.put_events("events/a.csv", "2025-01-01 10:00,view,5,7")
    south.put("fish/README.md", "## Schema", "- name (string): Its name")
    south.put("fish/a.csv", "name", "cod")
    ours = dg.Definitions.merge(*load(tmp_path, monkeypatch))
    names = [each.name for each in (*ours.jobs, *ours.sensors, *ours.schedules)] + list(ours.resources)
    assert {name.partition("_")[0] for name in names} == {"north", "south"}
    assert {key.path[0] for key in ours.resolve_all_asset_keys()} == {"north", "south"}

    selection = dg.AssetSelection.assets(histories).upstream()
    theirs = dg.Definitions([histories], jobs=[dg.define_asset_job("all", selection)], executor=dg.in_process_executor)
    project = dg.Definitions.merge(ours, theirs)
    with dg.DagsterInstance.ephemeral() as instance:
        result = project.resolve_job_def("all").execute_in_process(instance=instance, partition_key="2025-01-03")
        [event] = result.asset_materializations_for_node("histories")
        assert (event.metadata["north"].value, event.metadata["south"].value) == (sabotage.HISTORIES["r3"], [5])
        assert [instance.get_dynamic_partitions(f"{name}_readme_tables") for name in ("north", "south")] == [
            [],
            ["fish"],
        ]

        # What the sensor asks for is valid under the prefix.
        for name in ("south_land_files", "south_daily_increment"):
            with dg.build_sensor_context(instance, definitions=project) as context:
                [request] = project.resolve_sensor_def("south_inbox_sensor").evaluate_tick(context).run_requests
            assert request.job_name == name
            job = project.resolve_job_def(request.job_name)
            options = {"tags": request.tags, "asset_selection": request.asset_selection}
            job.execute_in_process(request.run_config, instance, **options)
    assert (south.histories(), south.column("from fish")) == ({"r1": [], "r2": [5], "r3": [5]}, ["cod"])


def test_a_prefix_may_have_parts_and_must_make_names(shop):
    definitions = build_definitions(shop.root, ["eu", "shop"])
    assert dg.AssetKey(["eu", "shop", "actions"]) in definitions.resolve_all_asset_keys()
    assert (definitions.resolve_job_def("eu_shop_retract_file").name, definitions.executor) == (
        "eu_shop_retract_file",
        None,
    )
    with pytest.raises(UsageError, match="key_prefix"):
        build_definitions(shop.root, "my shop")


def test_the_entry_point_by_which_dg_lists_components_leads_to_ours():
    [entry] = entry_points(group="dagster_dg_cli.registry_modules", name="ingest_assets")
    assert issubclass(entry.load().IngestAssetsComponent, dg.Component)
