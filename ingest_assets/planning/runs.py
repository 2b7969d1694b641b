"""Cutting the stale days into range runs."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import date, timedelta

from ingest_assets.names import ACTION_ASSETS, DAILY_ASSETS, RANKING_ASSETS
from ingest_assets.phrases import spans
from ingest_assets.planning.plan import Plan
from ingest_assets.settings import Settings

# Dagster takes about as long over this many idle days in a range as over starting another run.
LONGEST_GAP = 7


@dataclass(frozen=True)
class RangeRun:
    assets: tuple[str, ...]
    first: date
    last: date

    @property
    def days(self) -> list[date]:
        return [self.first + timedelta(days=offset) for offset in range((self.last - self.first).days + 1)]


def overwrites(settings: Settings, asset: str, incremental: bool = False) -> bool:
    """Whether the output modes say to rewrite this asset's current days too."""
    if asset == "enriched_impressions":
        return settings.impressions_output_mode == "overwrite"
    mode = settings.actions_incremental_output_mode if incremental else settings.actions_normalize_output_mode
    return mode == "overwrite" and (asset == "actions" or asset.endswith("_extract"))


def needs(stale_inputs: dict[str, list[date]]) -> str:
    named = "; ".join(f"{parent} for {spans(days)}" for parent, days in stale_inputs.items())
    return f"needs {named}, which is stale; build those days first"


def stale_work(plan: Plan) -> dict[str, set[date]]:
    return {asset: plan.stale(asset) for asset in DAILY_ASSETS}


def next_runs(
    plan: Plan, wanted: Mapping[str, Collection[date]], given_up: Collection[tuple[str, date]] = ()
) -> list[RangeRun]:
    """Runs that can go now, in any order. Ask again when they are done, until there are none.

    `given_up` is what has failed: it is left alone, with everything that needs it.
    """
    for stage in (ACTION_ASSETS, RANKING_ASSETS):
        runs: list[RangeRun] = []
        extends = False
        for day in sorted({day for asset in stage for day in wanted[asset]}):
            assets: tuple[str, ...] = ()
            for asset in stage:
                if day in wanted[asset] and (asset, day) not in given_up:
                    assets += (asset,) * set(plan.stale_inputs(asset, day)).issubset(assets)
            if extends and runs[-1].assets == assets and (day - runs[-1].last).days <= LONGEST_GAP + 1:
                runs[-1] = RangeRun(assets, runs[-1].first, day)
            elif assets:
                runs.append(RangeRun(assets, day, day))
            extends = bool(assets)
        if runs:
            return runs
    return []
