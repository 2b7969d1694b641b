"""Keeping DataHub in step with the catalog. The ledger holds what was last sent of each dataset."""

import os
from importlib.util import find_spec
from pathlib import Path

from ingest_assets.core.fingerprints import fingerprint
from ingest_assets.core.phrases import counted
from ingest_assets.errors import IngestError, UsageError
from ingest_assets.exports.datahub_datasets import Entity, datasets
from ingest_assets.exports.datahub_sent import REMOVED, Sent
from ingest_assets.outputs import plan_of
from ingest_assets.planning.plan import Plan
from ingest_assets.storage.home import Home


def is_behind(plan: Plan) -> bool:
    if not plan.settings.datahub_url:
        return False
    wanted = {dataset.urn: dataset for dataset in datasets(plan)}
    sent = {urn: each.whole for urn, each in _last_sent(plan, wanted).items() if each.whole != REMOVED}
    return sent != {urn: fingerprint(dataset) for urn, dataset in wanted.items()}


def catch_up(plan: Plan) -> str | None:
    """Returns a warning if DataHub is still behind."""
    try:
        if is_behind(plan):
            _send(plan, everything=False)
    except IngestError as error:
        return f"DataHub is behind, and the next run tries again: {error}"
    return None


def sync_command(home: Home, to_file: Path | None) -> str:
    """Sends or writes every dataset, changed or not, and returns the line to print."""
    if not (to_file or home.settings.datahub_url):
        raise UsageError("datahub_url: is not set; set it to DataHub's address, or give --to-file")
    _prepare_client()
    from ingest_assets.exports import datahub_client

    with home.writing():
        plan = plan_of(home)
        described = datasets(plan)
        try:
            if to_file:
                datahub_client.write_file(described, to_file)
                return f"Wrote {counted(len(described), 'dataset')} to {to_file}"
        except OSError as error:
            raise UsageError(f"{to_file}: can't be written: {error.strerror}") from None
        try:
            _send(plan, everything=True)
        except IngestError as error:
            raise IngestError(f"DataHub: {error}") from None
    return f"Sent {counted(len(described), 'dataset')} to DataHub"


def _send(plan: Plan, everything: bool) -> None:
    _prepare_client()
    from ingest_assets.exports import datahub_client

    wanted = {dataset.urn: dataset for dataset in datasets(plan)}
    sent = _last_sent(plan, wanted)
    try:
        with datahub_client.sender(_url(plan)) as send:
            for urn, dataset in wanted.items():
                before, after = sent.get(urn, Sent()), Sent.of(dataset)
                if everything or before.whole != after.whole:
                    sent[urn] = before.or_else(after)
                    send(datahub_client.changes(dataset, before, everything))
                    sent[urn] = after
            for urn in sorted(sent.keys() - wanted.keys()):
                if sent[urn].whole != REMOVED:
                    sent[urn] = sent[urn].model_copy(update={"whole": "", "is_live": False})
                    send(datahub_client.removal(urn))
                    sent[urn] = sent[urn].model_copy(update={"whole": REMOVED})
    finally:
        plan.ledger.set_fact(_fact_name(plan), {urn: each.model_dump() for urn, each in sent.items()})


def _prepare_client() -> None:
    if not find_spec("datahub"):
        raise UsageError("the datahub extra is not installed; run `make install`, or pip install '.[datahub]'")
    # The client reads this when it is imported.
    os.environ["DATAHUB_TELEMETRY_ENABLED"] = "false"


def _url(plan: Plan) -> str:
    assert plan.settings.datahub_url
    return plan.settings.datahub_url.get_secret_value()


def _fact_name(plan: Plan) -> str:
    """Another server starts afresh. So does a home of another name, which must not remove its original's datasets."""
    return f"sent to datahub {fingerprint(_url(plan).rpartition('@')[2], plan.home.root.name)}"


def _last_sent(plan: Plan, wanted: dict[str, Entity]) -> dict[str, Sent]:
    stored = plan.ledger.fact(_fact_name(plan)) or {}
    return {urn: Sent.load(each, wanted.get(urn)) for urn, each in stored.items()}
