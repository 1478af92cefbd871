"""Requires a bearer token under /v1, with the scope that the route needs, before any of the request's body is read."""

import hmac

from flask import g, request
from werkzeug.exceptions import Forbidden

from keirin.store import tokens
from keirin_api import bearer
from keirin_api.context import current_store

# Beside the predictions themselves: what a caller must know to ask for one.
_FOR_PREDICTING = ("models.get_model", "aliases.get_alias", "me.get_me")


def require_token() -> None:
    if request.path.strip("/").partition("/")[0] != "v1":
        return
    if (found := _owner_and_scopes(bearer.sent_token())) is None:
        raise bearer.unknown_token()
    g.owner, g.scopes = found[0], tokens.granted(found[1])
    if request.endpoint and request.blueprint != "code":
        _require(_scope_of_route())


def require_code() -> None:
    """Whatever may lead a worker to run a user's code calls this first."""
    if not current_store().settings.allow_code:
        raise Forbidden("This server runs no code. Its operator can allow that with KEIRIN_ALLOW_CODE=1.")
    _require(tokens.CODE)


def _scope_of_route() -> str:
    """It follows the method, so that no new route is open by oversight."""
    if request.blueprint == "predictions" or request.endpoint in _FOR_PREDICTING:
        return tokens.PREDICT
    return tokens.READ if request.method in ("GET", "HEAD") else tokens.WRITE


def _require(scope: str) -> None:
    if scope not in g.scopes:
        raise Forbidden(
            f"This needs the scope `{scope}`, and the token has `{g.scopes[-1]}`. "
            f"`keirin token create --scope {scope}` makes one that has it."
        )


def _owner_and_scopes(token: str) -> tuple[str, list[str]] | None:
    store = current_store()
    configured = store.settings.token  # never stored, so changing the variable withdraws the old one
    if configured and hmac.compare_digest(tokens.digest(token), tokens.digest(configured)):
        return tokens.DEFAULT_OWNER, tokens.configured_scopes(store.settings)
    with store.read() as tx:
        row = tokens.find(tx, token)
        return (row.owner, row.scopes) if row else None
