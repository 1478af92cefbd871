"""Serves the web page. Its files need no token: all that they show comes from /v1."""

from pathlib import Path

from flask import Blueprint, Response, send_from_directory

FOLDER = Path(__file__).with_name("page")

# Not left to `mimetypes`, which follows the machine's own tables.
_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data: blob:; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)
SAFETY_HEADERS = {"X-Content-Type-Options": "nosniff", "X-Frame-Options": "DENY", "Referrer-Policy": "no-referrer"}

blueprint = Blueprint("web", __name__)


@blueprint.get("/", defaults={"name": "index.html"})
@blueprint.get("/page/<path:name>")
def get_file(name: str) -> Response:
    response = send_from_directory(FOLDER, name, mimetype=_TYPES.get(Path(name).suffix))
    response.headers.update({"Content-Security-Policy": _POLICY, **SAFETY_HEADERS})
    return response
