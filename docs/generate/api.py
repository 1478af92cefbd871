"""The routes and records of the HTTP API, from its OpenAPI document."""

import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from docs.generate.markdown import listed, table
from keirin.settings import Settings
from keirin.store import Store
from keirin_api.app import create_app

Node = dict[str, Any]

_IN_THE_SPEC = ["JobSpec", "Race", "Definition", "Training", "Search", "Limits", "FromReport", "Evaluator"]
_OF_A_TUNE = ["CodeSpec", "CodeDefinition", "CodeSearch", "CodeRace"]


def blocks() -> Iterator[str]:
    document = _document()
    yield "# Routes and records"
    yield "[The HTTP API](../guide/http.md) has a walk-through. A server describes itself at `/openapi.json`."
    yield "## Routes"
    routes = {
        f"{method.upper()} {path}": operation
        for path, methods in document["paths"].items()
        for method, operation in methods.items()
        if method != "parameters"
    }
    yield table(["route", "takes", "answers", "does"], (_route(name, one) for name, one in routes.items()))
    for name, operation in routes.items():
        if "description" in operation:
            yield from (f"### {name}", operation["description"])
    yield "## Parameters of queries"
    asked = [one for operation in routes.values() for one in operation.get("parameters", ()) if one["in"] == "query"]
    meanings = {one["name"]: one["description"] for one in asked if "description" in one}
    yield table(["parameter", "meaning"], ([f"`{name}`", meaning] for name, meaning in meanings.items()))
    yield "## Records"
    for name, schema in sorted(document["components"]["schemas"].items()):
        if not (name.endswith("Page") or name in (*_IN_THE_SPEC, *_OF_A_TUNE, "PaginationMetadata")):
            rows = (
                [f"`{key}`", _type(field), field.get("description", "")] for key, field in schema["properties"].items()
            )
            yield from (f"### {name}", schema.get("description", ""), table(["field", "type", "meaning"], rows))


def _document() -> Node:
    with tempfile.TemporaryDirectory() as home, closing(Store(Settings(home=Path(home)))) as store:
        return create_app(store).test_client().get("/openapi.json").json


def _route(name: str, operation: Node) -> list[str]:
    status = min(operation["responses"])
    query = listed(f"?{one['name']}=" for one in operation.get("parameters", ()) if one["in"] == "query")
    takes = query or _body(operation.get("requestBody", {}))
    return [f"`{name}`", takes, f"{status} {_body(operation['responses'][status])}", operation["summary"]]


def _body(described: Node) -> str:
    for media_type, content in described.get("content", {}).items():
        return _type(content["schema"]) if "$ref" in content.get("schema", {}) else f"`{media_type}`"
    return ""


def _type(node: Node) -> str:
    if "anyOf" in node or "allOf" in node:
        return " or ".join(map(_type, node.get("anyOf") or node["allOf"]))
    if name := node.get("$ref", "").rpartition("/")[2]:
        if name.endswith("Page"):
            return f"a page of {_type({'$ref': name.removesuffix('Page')})}"
        return f"[{name}]({'job-spec.md' if name in (*_IN_THE_SPEC, *_OF_A_TUNE) else f'#{name.lower()}'})"
    if "enum" in node:
        return listed("null" if one is None else one for one in node["enum"])
    kinds = [node["type"]] if isinstance(node["type"], str) else node["type"]
    return " or ".join(
        f"a list of {_type(node['items'])}" if kind == "array" and "items" in node else kind for kind in kinds
    )
