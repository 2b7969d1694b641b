"""The checks, as the UI lists them. They are unpartitioned, and name the days that they fail on."""

import dagster as dg

from ingest_assets.names import EXTRACTS

BLOCKING = {
    "clean_events": "rows_are_accounted_for",
    **dict.fromkeys(EXTRACTS, "extract_matches_clean_events"),
    "enriched_impressions": "histories_match_actions",
}
_DESCRIPTIONS = {
    "files_are_readable": "No file is refused or waiting, or has rows that belong to no day.",
    "files_arrive_in_order": "No file starts before one that arrived earlier.",
    "files_do_not_overlap": "No event is in more than one file.",
    "no_rows_behind_watermark": "No row is at or before the watermark that stood when its file arrived.",
    "rows_are_accounted_for": "Every raw row of a day is clean, repeated or held.",
    "extract_matches_clean_events": "Each day has as many rows as clean_events has after the cap.",
    "histories_match_actions": "A sample of histories equals the same histories recomputed in plain SQL.",
    "lookback_is_covered": "The lookback is a year or more, the day is complete, and no daily dataset skips days.",
    "columns_match_readme": "The files have the README's columns and no others, and no cell was rejected.",
}


def specs(asset: str, *warning_checks: str) -> list[dg.AssetCheckSpec]:
    names = [*warning_checks, *([BLOCKING[asset]] if asset in BLOCKING else [])]
    return [
        dg.AssetCheckSpec(name, asset=asset, description=_DESCRIPTIONS[name], blocking=name not in warning_checks)
        for name in names
    ]
