"""The model server's Flask app: /predict, the probes and the token."""

import hmac
from contextlib import nullcontext
from functools import partial

from flask import Flask, Response, request

from keirin.model.question import Question
from keirin.settings import Settings
from keirin_api import bearer, problems
from keirin_api.base_app import HealthSchema, add_liveness_probe, base_app
from keirin_api.model_server import inference_protocol
from keirin_api.model_server.served_model import ServedModel, as_json, current_model, saved
from keirin_api.parsing import Blueprint
from keirin_api.prediction_bodies import PredictionsSchema, request_body, sent_fields, sent_upload

_OPEN_PATHS = ("/healthz", "/readyz", "/metrics", "/openapi.json", "/v2/health/live", "/v2/health/ready")

blueprint = Blueprint("model", __name__)
add_liveness_probe(blueprint)


def create_app(model: ServedModel, settings: Settings) -> Flask:
    app, api = base_app(settings, title=f"Keirin: {model.name}")
    app.extensions["model"] = model
    api.register_blueprint(blueprint)
    api.register_blueprint(inference_protocol.blueprint)
    app.after_request(inference_protocol.reword_error)
    if settings.token:
        app.before_request(partial(_require_token, settings.token))
    else:
        del api.spec.options["security"]
    problems.install(app)
    return app


@blueprint.post("/predict")
@blueprint.doc(requestBody=request_body("predict"))
@blueprint.response(200, PredictionsSchema)
def predict() -> Response:
    """Predict from raw rows, sent as JSON or as a file; or from images or files, sent one by one or as an archive."""
    model = current_model()
    (question := Question.of(given := sent_fields("predict", model.manifest))).check(model.manifest)
    with sent_upload(model.manifest, given) as upload, saved(upload) if upload else nullcontext() as file:
        answer = model.answer(file or given["rows"], question, encoding=given.get("encoding"))
    return Response(as_json(answer) + b"\n", mimetype="application/json")


@blueprint.get("/readyz")
@blueprint.doc(security=[])
@blueprint.response(200, HealthSchema)
def readiness() -> dict[str, str]:
    """The model is loaded. Until then, the port is closed."""
    return {"status": "ready"}


@blueprint.get("/metrics")
@blueprint.doc(security=[])
@blueprint.response(200, {"type": "string"}, content_type="text/plain")
def metrics() -> Response:
    """Counts for Prometheus, over all of the server's processes."""
    counts = current_model().metrics
    return Response(counts.text(), content_type=counts.media_type)


def _require_token(token: str) -> None:
    if request.path not in _OPEN_PATHS and not hmac.compare_digest(bearer.sent_token().encode(), token.encode()):
        raise bearer.unknown_token()
