"""The token that a request bears."""

from flask import request
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import Unauthorized


def sent_token() -> str:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not token.strip():
        raise _refusal("Send a token, as the header `Authorization: Bearer TOKEN`.")
    return token.strip()


def unknown_token() -> Unauthorized:
    return _refusal("The token is unknown or revoked.")


def _refusal(message: str) -> Unauthorized:
    return Unauthorized(message, www_authenticate=WWWAuthenticate("Bearer"))
