"""The app factory."""

from flask import Flask
from werkzeug.routing import BaseConverter

from keirin.store import Store, ids
from keirin.store.database import is_unavailable
from keirin_api import admission, auth, model_routes, problems, web
from keirin_api.base_app import base_app
from keirin_api.resources import (
    aliases,
    code,
    datasets,
    definitions,
    diagnostics,
    events,
    health,
    jobs,
    me,
    models,
    predictions,
    previews,
    reports,
    workers,
)


class _IdConverter(BaseConverter):
    regex = ids.PATTERN


def create_app(store: Store) -> Flask:
    store.check_settings()
    app, api = base_app(store.settings, title="Keirin")
    app.url_map.converters["id"] = _IdConverter
    app.extensions["store"] = store
    app.before_request(auth.require_token)
    admission.install(app)
    model_routes.install(app)
    of_jobs = (jobs, code, definitions, reports, events)
    for resource in (datasets, previews, *of_jobs, models, aliases, diagnostics, predictions, workers, me, health):
        api.register_blueprint(resource.blueprint)
    app.register_blueprint(web.blueprint)
    problems.install(app, is_database_away=is_unavailable)
    return app
