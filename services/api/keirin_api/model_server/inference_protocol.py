"""/v2: the routes of the Open Inference Protocol over HTTP, as KServe and Triton speak it."""

import json
from collections.abc import Callable
from typing import Any

import msgspec
from flask import Response, jsonify, request
from werkzeug.exceptions import UnsupportedMediaType

import keirin
from keirin.errors import NotFoundError, quoted
from keirin.model.question import Question
from keirin.model.sent_data import Answer
from keirin_api import problems
from keirin_api.model_server.inference import JSON_LENGTH, VERSION, Inference, outputs_of
from keirin_api.model_server.served_model import ServedModel, current_model
from keirin_api.model_server.tensors import BYTES, NUMBERS, Tensor
from keirin_api.parsing import MULTIPART, Blueprint

_OBJECT = {"type": "object"}
_ERROR = {"type": "object", "properties": {"error": {"type": "string"}}}

blueprint = Blueprint("inference protocol", __name__, url_prefix="/v2")


def _route(method: str, *paths: str, **doc: Any) -> Callable[[Callable[..., Any]], None]:
    def register(view: Callable[..., Any]) -> None:
        view = blueprint.alt_response(200, schema=_OBJECT, success=True)(view)
        view = blueprint.alt_response(400, schema=_ERROR)(blueprint.doc(**doc)(view))
        for path in paths:
            blueprint.route(path, methods=[method])(view)

    return register


def _of_model(ending: str = "") -> tuple[str, str]:
    return f"/models/<name>{ending}", f"/models/<name>/versions/<version>{ending}"


@_route("GET", "")
def server_metadata() -> Answer:
    """The server's name, version and extensions."""
    return {"name": "keirin", "version": keirin.__version__, "extensions": ["binary_tensor_data"]}


@_route("GET", "/health/live", "/health/ready", security=[])
def server_health() -> Answer:
    """The server answers, and so its model is loaded."""
    return {"live": True, "ready": True}


@_route("GET", *_of_model("/ready"))
def model_readiness(name: str, version: str = VERSION) -> Answer:
    """The model is loaded."""
    return {"name": _model(name, version).name, "ready": True}


@_route("GET", *_of_model())
def model_metadata(name: str, version: str = VERSION) -> Answer:
    """The model's inputs, and the outputs that every answer has."""
    manifest = _model(name, version).manifest
    inputs = [Tensor(one.name, [-1], NUMBERS if one.kind == "numeric" else BYTES) for one in manifest.columns]
    without_rows = outputs_of(manifest, Question(), [])
    outputs = [Tensor(one.name, [-1, *one.shape[1:]], one.datatype, one.parameters) for one in without_rows]
    listed = {"inputs": inputs if manifest.kind == "table" else [Tensor("file", [-1], BYTES)], "outputs": outputs}
    return {"name": name, "versions": [VERSION], "platform": "keirin", **msgspec.to_builtins(listed)}


@_route("POST", *_of_model("/infer"), requestBody={"content": {"application/json": {"schema": _OBJECT}}})
def infer(name: str, version: str = VERSION) -> Response:
    """Predict. `explain`, `interval` and `threshold` may be among the request's `parameters`."""
    model = _model(name, version)
    if request.content_encoding not in (None, "identity"):
        raise UnsupportedMediaType("The body is compressed. Send it as it is.")
    if request.mimetype == MULTIPART:  # it may be as large as an upload, and would be read into memory
        raise UnsupportedMediaType("This route takes no form. Send a file to /predict.")
    content, headers = Inference(request.get_data(), request.headers.get(JSON_LENGTH)).answer(model)
    return Response(content, headers=headers)


def reword_error(response: Response) -> Response:
    """The protocol has an error object of its own, and calls bad input 400."""
    if response.mimetype == problems.MEDIA_TYPE and request.path.split("/")[1] == "v2":
        response.data = jsonify(error=json.loads(response.data)["detail"]).data
        response.mimetype = "application/json"
        response.status_code = 400 if response.status_code == 422 else response.status_code
    return response


def _model(name: str, version: str) -> ServedModel:
    if (model := current_model()).name != name:
        raise NotFoundError(f"There is no model {quoted(name)}. This server has {quoted(model.name)}.")
    if version != VERSION:
        raise NotFoundError(f"The model has no version {quoted(version)}. Its only one is {VERSION}.")
    return model
