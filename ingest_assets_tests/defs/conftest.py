from functools import cached_property

import dagster as dg
import pytest

from ingest_assets.defs.definitions import build_definitions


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
