"""Requires a bearer token under /v1, before any of the request's body is read."""

import hmac

from flask import g, request
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import Unauthorized

from keirin.store import tokens
from keirin_api.context import current_store


def require_token() -> None:
    if request.path.strip("/").partition("/")[0] != "v1":
        return
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not token.strip():
        raise _refusal("Send a token, as the header `Authorization: Bearer TOKEN`.")
    if (owner := _owner_of(token.strip())) is None:
        raise _refusal("The token is unknown or revoked.")
    g.owner = owner


def _owner_of(token: str) -> str | None:
    store = current_store()
    configured = store.settings.token  # never stored, so changing the variable withdraws the old one
    if configured and hmac.compare_digest(tokens.digest(token), tokens.digest(configured)):
        return tokens.DEFAULT_OWNER
    with store.read() as tx:
        return tokens.owner_of(tx, token)


def _refusal(message: str) -> Unauthorized:
    return Unauthorized(message, www_authenticate=WWWAuthenticate("Bearer"))
