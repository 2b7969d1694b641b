"""Datasets as DataHub's proposals, and sending those. Only this module imports the `datahub` extra."""

import json
import os
import re
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from datahub.emitter.mcp import MetadataChangeProposalWrapper as Proposal
from datahub.emitter.rest_emitter import DataHubRestEmitter
from datahub.metadata import schema_classes as model
from datahub.specific.dataset import DatasetPatchBuilder

from ingest_assets.core.columns import Column
from ingest_assets.core.fingerprints import fingerprint
from ingest_assets.errors import IngestError, first_line
from ingest_assets.exports.datahub_datasets import VIEW_PLATFORM, Entity
from ingest_assets.exports.datahub_sent import Sent

CONNECT_SECONDS, ANSWER_SECONDS = 2, 5
TOKEN_VARIABLE = "DATAHUB_GMS_TOKEN"
_FIELD_TYPES: dict[str, Any] = {
    "VARCHAR": model.StringTypeClass,
    "BOOLEAN": model.BooleanTypeClass,
    "DATE": model.DateTypeClass,
    "TIMESTAMP": model.TimeTypeClass,
    "LIST": model.ArrayTypeClass,
    "MAP": model.MapTypeClass,
}
_MARKUP = re.compile(r"[\\`*\[\]<>#|~&]|(?<![^\W_])_|_(?![^\W_])|^[-+]")


def changes(dataset: Entity, before: Sent, everything: bool) -> list[Any]:
    """Properties and lineage are patched, so that those which people added in DataHub stay."""
    after, patch = Sent.of(dataset), DatasetPatchBuilder(dataset.urn)
    if everything or after.name != before.name:
        patch.set_display_name(dataset.name)
    if after.description != before.description or (everything and after.description):
        patch.set_description(_as_text(dataset.description) or "")
    # Removing what is not there fails a JSON patch, so each is added first.
    patch.add_custom_properties(dict.fromkeys(before.properties, "") | dataset.all_properties)
    for key in sorted(set(before.properties) - set(after.properties)):
        patch.remove_custom_property(key)
    if everything or after.upstream != before.upstream or not before.whole:
        for urn in dict.fromkeys([*dataset.upstream, *before.upstream]):
            patch.add_upstream_lineage(_upstream(urn))
        for urn in sorted(set(before.upstream) - set(after.upstream)):
            patch.remove_upstream_lineage(urn)
    aspects = [
        *([model.StatusClass(removed=False)] if everything or not before.is_live else []),
        *(_schema(dataset) if everything or after.columns != before.columns else []),
        *_profile(dataset),
    ]
    return [*(Proposal(entityUrn=dataset.urn, aspect=aspect) for aspect in aspects), *patch.build()]


def _whole(dataset: Entity) -> list[Proposal]:
    description = _as_text(dataset.description)
    aspects = [
        model.StatusClass(removed=False),
        model.DatasetPropertiesClass(
            name=dataset.name, description=description, customProperties=dataset.all_properties
        ),
        *_schema(dataset),
        *([model.UpstreamLineageClass(list(map(_upstream, dataset.upstream)))] if dataset.columns else []),
        *_profile(dataset),
    ]
    return [Proposal(entityUrn=dataset.urn, aspect=aspect) for aspect in aspects]


def _schema(dataset: Entity) -> list[model._Aspect]:
    schema = model.SchemaMetadataClass(
        schemaName=dataset.name,
        platform=VIEW_PLATFORM,
        version=0,
        hash=fingerprint(dataset.columns),
        platformSchema=model.OtherSchemaClass(rawSchema=""),
        fields=[_field(column) for column in dataset.columns],
    )
    return [schema] if dataset.columns else []


def _profile(dataset: Entity) -> list[model._Aspect]:
    now = int(time.time() * 1000)
    profile = model.DatasetProfileClass(now, rowCount=dataset.rows, columnCount=len(dataset.columns))
    return [] if dataset.rows is None else [profile]


def _upstream(urn: str) -> model.UpstreamClass:
    return model.UpstreamClass(urn, model.DatasetLineageTypeClass.TRANSFORMED)


def removal(urn: str) -> list[Proposal]:
    """A soft delete, so that what people added in DataHub is there if the table comes back."""
    return [Proposal(entityUrn=urn, aspect=model.StatusClass(removed=True))]


def write_file(datasets: Iterable[Entity], file: Path) -> None:
    records = [proposal.to_obj(simplified_structure=True) for dataset in datasets for proposal in _whole(dataset)]
    file.write_text(json.dumps(records, indent=1) + "\n", encoding="utf-8")


@contextmanager
def sender(url: str) -> Iterator[Callable[[list[Any]], object]]:
    """Any failure to send becomes an IngestError."""
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    try:
        # The next run is the retry. The client's own retries take half a minute.
        emitter = DataHubRestEmitter(
            url, token, connect_timeout_sec=CONNECT_SECONDS, read_timeout_sec=ANSWER_SECONDS, retry_max_times=0
        )
        emitter.session.hooks["response"].append(_check_answer)
        with closing(emitter):
            yield emitter.emit_mcps
    except IngestError:
        raise
    except Exception as error:  # the client raises whatever an odd answer leads to
        raise IngestError(_cause(error, token)) from None


def _check_answer(response: Any, **_: object) -> None:
    """The client follows redirects, and takes any 200 for success, even a login page's."""
    remedy = f"set datahub_url to the metadata service (GMS) itself, and {TOKEN_VARIABLE} if it asks for a login"
    if 300 <= response.status_code < 400:
        raise IngestError(f"it answered {response.status_code}, a redirect; {remedy}")
    if response.ok and not response.text.lstrip().startswith("{"):
        raise IngestError(f"it answered with a page that is not JSON; {remedy}")


def _cause(error: Exception, token: str) -> str:
    """The client's own words may hold the address or the token, so only the server's are passed on."""
    failure = error.__cause__ or error
    response = getattr(failure, "response", None)
    if response is None:
        return f"no answer ({type(failure).__name__}); check datahub_url, and that the server is up"
    if response.status_code in (401, 403):
        return f"it answered {response.status_code}; set {TOKEN_VARIABLE} to a token that may write metadata"
    said = first_line(error).partition(": ")[2]
    said = said.replace(token, "***") if token else said
    return f"it answered {response.status_code} {said[:200] or response.reason}"


def _field(column: Column) -> model.SchemaFieldClass:
    family = "LIST" if column.type.endswith("[]") else column.type.partition("(")[0]
    return model.SchemaFieldClass(
        fieldPath=column.name,
        type=model.SchemaFieldDataTypeClass(_FIELD_TYPES.get(family, model.NumberTypeClass)()),
        nativeDataType=column.type,
        nullable=True,
        description=_as_text(column.description),
    )


def _as_text(description: str) -> str | None:
    """DataHub shows descriptions as Markdown."""
    return _MARKUP.sub(r"\\\g<0>", description) or None
