"""The OpenAPI description, with the columns of the commit that is served."""

from importlib.metadata import version
from typing import Any

from ingest_assets.core.fields import history_fields
from ingest_assets.serving.following import Served
from ingest_assets.serving.service import MOST_ITEMS

Schema = dict[str, Any]
_ID = {"type": ["integer", "string"], "description": "A source id."}
_TIME = {"type": "string", "description": "ISO 8601, in UTC unless it has an offset. The default is now."}
_AGE = {"commit": {"type": "string"}, "loaded_until": {"type": ["string", "null"], "format": "date-time"}}
_REFUSALS = {
    400: "The body is no JSON object.",
    401: "The bearer token is missing or wrong.",
    403: "It comes from a web page, or names another host.",
    413: "The body is over 1 MB.",
    415: "The Content-Type is not application/json.",
    422: "A field is bad, and `error` names it. Nothing was stored.",
    429: "Too many requests are waiting.",
    503: "No commit has what is needed.",
}


def description(served: Served | None) -> Schema:
    settings = served.settings if served else None
    columns = [*(field.column for field in history_fields(settings)), *settings.feature_columns] if settings else []
    arrays = dict.fromkeys(("action_offsets", "item_offsets", "actions", "action_types", "item_id", "position"), "")
    arrays |= {column.name: column.description for column in columns}
    values = {"type": "array", "items": {"type": ["number", "boolean", "null"]}}
    answer = _object({name: values | {"description": text} for name, text in arrays.items()} | _AGE, [*arrays, *_AGE])
    fields = {name: {"description": field.type} for name, field in served.reader.fields.items()} if served else {}
    names = {"type": "string"} | ({"enum": sorted(settings.actions)} if settings else {})
    keys = {"customer_id": _ID, "item_id": _ID, "action": names}
    action = _closed(keys | {"action_time": _TIME} | fields, list(keys))
    ranking = _closed({"customer_id": _ID, "items": _list(_ID), "at": _TIME}, ["customer_id", "items"])
    full = {507: "The live store has reached 1 GB, or its disk is full. Nothing was stored."}
    age = _object(_AGE | {"data_age_seconds": {"type": ["number", "null"]}}, list(_AGE))
    return {
        "openapi": "3.1.0",
        "info": {"title": "ingest-assets", "version": version("ingest-assets")},
        "security": [{}, {"token": []}],
        "components": {"securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
        "paths": {
            "/v1/ranking": {
                "post": _operation("A ranking's history, attributes and features.", answer, _REFUSALS, ranking)
            },
            "/v1/actions": {
                "post": _operation(
                    "Stores live actions, all or none.",
                    _object({"accepted": {"type": "integer"}} | _AGE, ["accepted"]),
                    _REFUSALS | full,
                    _closed({"actions": _list(action)}, ["actions"]),
                )
            },
            "/health": {"get": _operation("The commit, and the age of its data.", age, {503: _REFUSALS[503]})},
            "/metrics": {
                "get": {"responses": {"200": {"description": "Prometheus text.", "content": {"text/plain": {}}}}}
            },
        },
    }


def _object(properties: Schema, required: list[str]) -> Schema:
    return {"type": "object", "properties": properties, "required": required}


def _closed(properties: Schema, required: list[str]) -> Schema:
    return _object(properties, required) | {"additionalProperties": False}


def _list(items: Schema) -> Schema:
    return {"type": "array", "items": items, "maxItems": MOST_ITEMS}


def _operation(summary: str, answer: Schema, refusals: dict[int, str], body: Schema | None = None) -> Schema:
    def content(schema: Schema) -> Schema:
        return {"content": {"application/json": {"schema": schema}}}

    error = content(_object({"error": {"type": "string"}}, ["error"]))
    responses = {"200": {"description": summary} | content(answer)}
    responses |= {str(status): {"description": text} | error for status, text in refusals.items()}
    return {"summary": summary, "responses": responses} | (
        {"requestBody": {"required": True} | content(body)} if body else {}
    )
