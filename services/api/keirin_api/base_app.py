"""A Flask app with Keirin's limits and OpenAPI document, and no routes yet."""

import tempfile
from typing import IO, Any

from flask import Flask, Request
from flask_smorest import Api
from marshmallow import Schema, fields
from werkzeug.exceptions import RequestEntityTooLarge

import keirin
from keirin import limits
from keirin.settings import Settings
from keirin_api import problems
from keirin_api.parsing import MULTIPART, Blueprint, scratch_folder


class HealthSchema(Schema):
    status = fields.String()


class _Request(Request):
    _n_files = 0

    @property  # type: ignore[misc]
    def max_content_length(self) -> int:  # type: ignore[override]
        return limits.UPLOAD_BYTES if self.mimetype == MULTIPART else limits.JSON_BYTES

    def _get_file_stream(self, *_: Any, **__: Any) -> IO[bytes]:
        self._n_files += 1
        if self._n_files > limits.FILES_PER_REQUEST:
            raise RequestEntityTooLarge(f"One request takes {limits.FILES_PER_REQUEST} files. Send more as a zip.")
        return tempfile.TemporaryFile(dir=scratch_folder())


class _Api(Api):  # type: ignore[misc]
    ERROR_SCHEMA = problems.ProblemSchema
    DEFAULT_ERROR_RESPONSE_CONTENT_TYPE = problems.MEDIA_TYPE


def add_liveness_probe(blueprint: Blueprint) -> None:
    @blueprint.get("/healthz")
    @blueprint.doc(security=[])
    @blueprint.response(200, HealthSchema)
    def health() -> dict[str, str]:
        """The process answers."""
        return {"status": "ok"}


def base_app(settings: Settings, *, title: str) -> tuple[Flask, Api]:
    app = Flask("keirin_api", static_folder=None)
    app.request_class = _Request
    app.json.sort_keys = False  # type: ignore[attr-defined]  # the order of classes is that of a model's outputs
    app.extensions["settings"] = settings
    app.config.update(
        API_TITLE=title,
        API_VERSION=keirin.__version__,
        OPENAPI_VERSION="3.1.0",
        OPENAPI_URL_PREFIX="/",
        API_SPEC_OPTIONS={
            "security": [{"token": []}],
            "components": {"securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
        },
    )
    return app, _Api(app)
