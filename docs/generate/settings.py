"""The environment variables, from the docstrings of Settings."""

import ast
import inspect
from collections.abc import Iterator
from itertools import pairwise

from docs.generate.markdown import listed, table
from keirin.settings import DEFAULT_HOME, DEFAULT_PORT, Settings

_URL = "The server that clients use. `fit` and `tune` use one only if this is set."


def blocks() -> Iterator[str]:
    yield "# Settings"
    yield "Every setting is an environment variable. Give all services of a server the same ones, but for the home."
    rows = [["`KEIRIN_URL`", f"`http://127.0.0.1:{DEFAULT_PORT}`", _URL]]
    (settings,) = ast.parse(inspect.getsource(Settings)).body
    for field, following in pairwise(settings.body):
        if isinstance(field, ast.AnnAssign):
            default = getattr(Settings, field.target.id, DEFAULT_HOME)
            shown = listed(str(default).removesuffix(".0").split(",")) if default else "`0`" * (default is False)
            rows.append([f"`KEIRIN_{field.target.id.upper()}`", shown, following.value.value])
    yield table(["variable", "default", "meaning"], rows)
