"""Requires a bearer token under /v1, and for code its scope, before any of the request's body is read."""

import hmac

from flask import g, request
from werkzeug.exceptions import Forbidden

from keirin.store import tokens
from keirin_api import bearer
from keirin_api.context import current_store


def require_token() -> None:
    if request.path.strip("/").partition("/")[0] != "v1":
        return
    if (found := _owner_and_scopes(bearer.sent_token())) is None:
        raise bearer.unknown_token()
    g.owner, g.scopes = found


def require_code() -> None:
    """Whatever may lead a worker to run a user's code calls this first."""
    if not current_store().settings.allow_code:
        raise Forbidden("This server runs no code. Its operator can allow that with KEIRIN_ALLOW_CODE=1.")
    if tokens.CODE not in g.scopes:
        raise Forbidden("This token may not run code. `keirin token create --scope code` makes one that may.")


def _owner_and_scopes(token: str) -> tuple[str, list[str]] | None:
    store = current_store()
    configured = store.settings.token  # never stored, so changing the variable withdraws the old one
    if configured and hmac.compare_digest(tokens.digest(token), tokens.digest(configured)):
        return tokens.DEFAULT_OWNER, tokens.configured_scopes(store.settings)
    with store.read() as tx:
        row = tokens.find(tx, token)
        return (row.owner, row.scopes) if row else None
