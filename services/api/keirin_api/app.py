"""The app factory."""

import tempfile
from typing import IO, Any

from flask import Flask, Request
from flask_smorest import Api
from werkzeug.exceptions import RequestEntityTooLarge
from werkzeug.routing import BaseConverter

import keirin
from keirin import limits
from keirin.store import Store, ids
from keirin_api import auth, problems, web
from keirin_api.context import current_store
from keirin_api.resources import (
    code,
    datasets,
    definitions,
    diagnostics,
    events,
    health,
    jobs,
    models,
    predictions,
    reports,
    workers,
)


class _Request(Request):
    _n_files = 0

    @property  # type: ignore[misc]
    def max_content_length(self) -> int:  # type: ignore[override]
        return limits.UPLOAD_BYTES if self.mimetype == "multipart/form-data" else limits.JSON_BYTES

    def _get_file_stream(self, *_: Any, **__: Any) -> IO[bytes]:
        self._n_files += 1
        if self._n_files > limits.FILES_PER_REQUEST:
            raise RequestEntityTooLarge(f"One request takes {limits.FILES_PER_REQUEST} files. Send more as a zip.")
        # In the home, because the system's temporary folder is often held in memory.
        return tempfile.TemporaryFile(dir=current_store().settings.folder("tmp"))


class _IdConverter(BaseConverter):
    regex = ids.PATTERN


class _Api(Api):  # type: ignore[misc]
    ERROR_SCHEMA = problems.ProblemSchema
    DEFAULT_ERROR_RESPONSE_CONTENT_TYPE = problems.MEDIA_TYPE


def create_app(store: Store) -> Flask:
    store.check_settings()
    app = Flask("keirin_api", static_folder=None)
    app.request_class = _Request
    app.json.sort_keys = False  # type: ignore[attr-defined]  # the order of classes is that of a model's outputs
    app.url_map.converters["id"] = _IdConverter
    app.extensions["store"] = store
    app.config.update(
        API_TITLE="Keirin",
        API_VERSION=keirin.__version__,
        OPENAPI_VERSION="3.1.0",
        OPENAPI_URL_PREFIX="/",
        API_SPEC_OPTIONS={
            "security": [{"token": []}],
            "components": {"securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
        },
    )
    api = _Api(app)
    of_jobs = (jobs, code, definitions, reports, events)
    for resource in (datasets, *of_jobs, models, diagnostics, predictions, workers, health):
        api.register_blueprint(resource.blueprint)
    app.register_blueprint(web.blueprint)
    app.before_request(auth.require_token)
    problems.install(app)
    return app
