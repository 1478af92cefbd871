"""Puts the page's modules, its styles and a snapshot into one HTML file that needs no server."""

import base64
import hashlib
import json
import posixpath
import re
from collections.abc import Mapping
from functools import cache
from typing import Any

from keirin_api.web import FOLDER

_ENTRY = "report.js"

# The only forms in which the page's modules import and export.
_IMPORT = re.compile(r'^import (\{[^}]*\}) from "([^"]+)";$', re.MULTILINE)
_EXPORT = re.compile(r"^export ((?:async function|function|class|const) (\w+))", re.MULTILINE)

_DOCUMENT = """\
<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Keirin report</title>
<link rel="icon" href="data:image/svg+xml;base64,{icon}">
<style>{style}</style>
</head>
<body>
<noscript>This report needs JavaScript.</noscript>
<script type="application/json" id="snapshot">{snapshot}</script>
<script type="module">{script}</script>
</body>
</html>
"""


def document(snapshot: Mapping[str, Any]) -> str:
    # Without a "<", no text in it can close the element or open a comment.
    return _DOCUMENT.format(snapshot=json.dumps(snapshot, separators=(",", ":")).replace("<", "\\u003c"), **_parts())


@cache
def _parts() -> dict[str, str]:
    linked: dict[str, str] = {}
    _link(_ENTRY, linked)
    script = "\nconst modules = {};\n" + "".join(linked.values())
    style = "".join(map(_read, re.findall(r'"stylesheet" href="page/([^"]+)"', _read("index.html"))))
    policy = (
        f"default-src 'none'; script-src {_hashed(script)}; style-src {_hashed(style)}; img-src data:; "
        "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )
    return {"script": script, "style": style, "policy": policy, "icon": _base64(_read("icon.svg").encode())}


def _link(name: str, linked: dict[str, str]) -> None:
    """Add a module after those that it imports, as a block that leaves its exports in `modules`."""

    def resolved(statement: re.Match[str]) -> str:
        imported = posixpath.normpath(posixpath.join(posixpath.dirname(name), statement[2]))
        if imported not in linked:
            _link(imported, linked)
        return f'const {statement[1]} = modules["{imported}"];'

    source = _IMPORT.sub(resolved, _read(name))
    exports = ", ".join(exported for _, exported in _EXPORT.findall(source))
    linked[name] = "{\n" + _EXPORT.sub(r"\1", source) + f'modules["{name}"] = {{ {exports} }};\n}}\n'


def _read(name: str) -> str:
    return (FOLDER / name).read_text(encoding="utf-8")


def _hashed(text: str) -> str:
    return f"'sha256-{_base64(hashlib.sha256(text.encode()).digest())}'"


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()
