"""Lets an alias stand for a model's id in any route. It is looked up once, so a request has one model throughout."""

from flask import Flask, Response, after_this_request, request
from werkzeug.routing import BaseConverter

from keirin.model.names import ALIAS, is_alias
from keirin.store import ids
from keirin.store.tables import ModelRow
from keirin_api.context import current_store, owned


class _ModelConverter(BaseConverter):
    regex = f"(?:{ids.PATTERN}|{ALIAS})"


def install(app: Flask) -> None:
    """After the check of the token, which says whose aliases are meant."""
    app.url_map.converters["model"] = _ModelConverter
    app.before_request(_replace_alias)


def _replace_alias() -> None:
    if not request.view_args or not is_alias(name := request.view_args.get("model_id", "")):
        return
    with current_store().read() as tx:
        model_id = request.view_args["model_id"] = owned(tx, ModelRow, name).id

    @after_this_request
    def say_which(response: Response) -> Response:
        response.headers["Keirin-Model"] = model_id
        return response
