from functools import cached_property

import dagster as dg
import pytest

from ingest_assets.defs.definitions import build_definitions


def checks_of(result):
    return {
        (check.asset_key.to_user_string(), check.check_name): check for check in result.get_asset_check_evaluations()
    }


def values(metadata):
    return {name: entry.value for name, entry in metadata.items()}


def shown(result, asset):
    """The metadata of each partition that the step materialized."""
    return {event.partition: values(event.metadata) for event in result.asset_materializations_for_node(asset)}


def cells(table, column):
    return [record.data[column] for record in table.records]


class Deployment:
    """The definitions of a shop's home on an instance, with the daemon's part played by hand."""

    def __init__(self, shop, instance):
        self.shop, self.instance, self.cursor = shop, instance, None

    @property
    def definitions(self):
        return build_definitions(self.shop.root)

    def launch(self, job, days=None, assets=None, **options):
        if days:
            options["tags"] = {
                f"dagster/asset_partition_range_{end}": str(day)
                for end, day in zip(("start", "end"), days, strict=True)
            }
        selection = assets and [dg.AssetKey(asset) for asset in assets]
        return self.definitions.resolve_job_def(job).execute_in_process(
            instance=self.instance, asset_selection=selection, raise_on_error=False, **options
        )

    def change(self, verb, path):
        return self.launch(f"{verb}_file", run_config={"ops": {f"{verb}_path": {"config": {"path": path}}}})

    def events(self, asset):
        """The latest materialization or observation of each partition, oldest first."""
        key = dg.AssetKey.from_user_string(asset)
        fetched = self.instance.fetch_materializations(key, 1000), self.instance.fetch_observations(key, 1000)
        records = sorted((record for each in fetched for record in each.records), key=lambda each: each.storage_id)
        latest = {}
        for record in records:
            latest.pop(record.partition_key, None)
            latest[record.partition_key] = record.asset_materialization or record.asset_observation
        return latest

    def page(self, asset):
        """What the asset's page shows."""
        return values(list(self.events(asset).values())[-1].metadata)

    def check(self, asset, name):
        """The UI shows a result only if the asset has had no later run."""
        record = self.instance.get_latest_asset_check_evaluation_record(dg.AssetCheckKey(dg.AssetKey(asset), name))
        event = self.instance.get_latest_materialization_event(dg.AssetKey(asset))
        assert event.run_id == record.run_id or event.timestamp < record.create_timestamp
        return record.evaluation

    @cached_property
    def served(self):
        """The daemon's code server keeps its definitions from tick to tick."""
        return self.definitions

    def tick(self):
        definitions = self.served
        with dg.build_sensor_context(
            self.instance,
            self.cursor,
            definitions=definitions,
        ) as context:
            result = definitions.resolve_sensor_def("inbox_sensor").evaluate_tick(context)
        self.cursor = result.cursor or self.cursor
        return result

    def run_request(self, request, job=None):
        assets = [key.to_user_string() for key in request.asset_selection or ()]
        return self.launch(
            request.job_name or job, assets=assets or None, tags=request.tags, run_config=request.run_config
        )

    def settle(self):
        """Runs what the sensor asks for until it asks for nothing. Returns each job, and if it succeeded."""
        runs = []
        while requests := self.tick().run_requests:
            runs += [(request.job_name, self.run_request(request).success) for request in requests]
            assert len(runs) < 20
        return runs


@pytest.fixture
def deployment(shop):
    with dg.DagsterInstance.ephemeral() as instance:
        yield Deployment(shop, instance)
