"""Dagster declares assets once, as it loads the definitions. Under `ingest-assets ui` they are reloaded unasked."""

import json
import os
import threading
import urllib.request
from functools import cache

from ingest_assets.core.settings import Settings
from ingest_assets.outputs import daily_outputs

ADDRESS_VARIABLE = "INGEST_UI_ADDRESS"
_MUTATION = 'mutation { reloadRepositoryLocation(repositoryLocationName: "ingest_assets.definitions") { __typename } }'


def declared(settings: Settings) -> object:
    """What the daily assets take from the settings as they are declared."""
    outputs = [(each.name, each.columns(settings), each.caches(settings)) for each in daily_outputs(settings)]
    return settings.first_day, settings.day_time_zone, outputs


@cache
def reload_definitions() -> None:
    """Once, since it ends this process. The tick that asks must not wait for that."""
    if address := os.environ.get(ADDRESS_VARIABLE):
        body, headers = json.dumps({"query": _MUTATION}).encode(), {"Content-Type": "application/json"}
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        request = urllib.request.Request(f"{address}/graphql", body, headers)
        threading.Thread(target=direct.open, args=[request], daemon=True).start()
