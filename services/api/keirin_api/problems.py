"""Every error leaves as an RFC 9457 problem document."""

import errno
import logging
from collections.abc import Callable, Mapping
from functools import partial
from http import HTTPStatus

from flask import Flask, Response, jsonify, request
from marshmallow import Schema, fields
from werkzeug.exceptions import ClientDisconnected, HTTPException, NotFound, RequestEntityTooLarge

from keirin import limits
from keirin.checks import described, text
from keirin.errors import ConflictError, InputError, NotFoundError, quoted
from keirin.model.sent_data import TooLargeError

MEDIA_TYPE = "application/problem+json"

log = logging.getLogger(__name__)


class ProblemSchema(Schema):
    """An error, as in RFC 9457."""

    type = fields.String()
    title = fields.String()
    status = fields.Integer()
    detail = text(doc="The cause, with the field, row or file.")
    errors = fields.Dict(
        keys=fields.String(),
        values=fields.String(),
        metadata=described("The problem of each field that is at fault, by its path."),
    )


def install(app: Flask, *, is_database_away: Callable[[Exception], bool] = lambda _: False) -> None:
    app.register_error_handler(HTTPException, _refused)
    app.register_error_handler(InputError, lambda error: _problem(422, str(error), error.fields))
    app.register_error_handler(TooLargeError, lambda error: _problem(413, str(error)))
    app.register_error_handler(NotFoundError, lambda error: _problem(404, str(error)))
    app.register_error_handler(ConflictError, lambda error: _problem(409, str(error)))
    app.register_error_handler(Exception, partial(_unexpected, is_database_away))


def _problem(status: int, detail: str, errors: Mapping[str, str] | None = None) -> Response:
    document = {"type": "about:blank", "title": HTTPStatus(status).phrase, "status": status, "detail": detail}
    response = jsonify(document | ({"errors": errors} if errors else {}))
    response.status_code, response.mimetype = status, MEDIA_TYPE
    return response


def _refused(error: HTTPException) -> Response:
    if isinstance(error, ClientDisconnected) and isinstance(error.__context__, TimeoutError):
        return _problem(408, f"No more of the request came for {limits.IDLE_SECONDS} seconds. Send it again.")
    detail = error.description or error.name
    if detail == NotFound.description:
        detail = f"There is nothing at {quoted(request.path, longest=200)}. /openapi.json lists the routes."
    elif detail == RequestEntityTooLarge.description:
        detail = f"The request is too large: its limit is {(request.max_content_length or 0) >> 20:,} MiB."
    response = _problem(error.code or 500, detail)
    response.headers.extend((name, value) for name, value in error.get_headers() if name != "Content-Type")
    return response


def _unexpected(is_database_away: Callable[[Exception], bool], error: Exception) -> Response:
    if is_database_away(error):
        log.warning("the database is away: %s", getattr(error, "orig", error))
        return _problem(503, "The database cannot be reached. Try again.")
    log.error("%s %s failed", request.method, quoted(request.path, longest=200), exc_info=error)
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return _problem(507, "The server's disk is full.")
    if isinstance(error, OSError):
        return _problem(503, "The server cannot use its storage. Try again.")
    return _problem(500, "The server failed. Its log says why.")
