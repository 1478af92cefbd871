"""The public Python names, from their signatures and docstrings, and the source of the plugins' protocols."""

import inspect
import textwrap
from collections.abc import Iterator
from functools import cached_property
from itertools import groupby
from typing import Any

import keirin
import keirin.sklearn
from keirin import callbacks, plugins
from keirin.sdk.result import Result

_IN_ORDER = ("fit", "load", "Model", "tune", "Run", "Client")


def blocks() -> Iterator[str]:
    yield "# Python"
    yield "These names and [those for plugins](plugins.md) are public. [The guide](../guide/python.md) has examples."
    for name in dict.fromkeys([*_IN_ORDER, *keirin.__all__]):
        is_made, has_members = name in ("Run", "Client"), name in _IN_ORDER
        yield from _described(
            f"keirin.{name}", getattr(keirin, name), is_made_by_users=is_made, has_members=has_members
        )
        if name == "tune":
            yield from _described("The result of keirin.tune", Result)
    for module, names in ((keirin.sklearn, keirin.sklearn.__all__), (callbacks, callbacks.__all__)):
        for name in names:
            yield from _described(
                f"{module.__name__}.{name}", getattr(module, name), is_made_by_users=True, has_members=False
            )


def plugin_blocks() -> Iterator[str]:
    yield "# The interfaces of plugins"
    yield "These are the names in `keirin.plugins`. [Plugins](../guide/plugins.md) shows how they are used."
    classes = [
        one for name in plugins.__all__ if inspect.isclass(one := getattr(plugins, name)) and one is not plugins.Target
    ]
    for module, own in groupby(sorted(classes, key=_place), inspect.getmodule):
        yield f"## {module.__name__.rpartition('.')[2].capitalize()}"
        yield inspect.getdoc(module)
        yield "```python\n" + "\n\n".join(map(inspect.getsource, own)) + "```"
    yield "## Target"
    yield (
        "A `Target` has the `task`, `is_regression`, the `classes` and the number of outputs, `d_out`. Its\n"
        "`encode(labels)` gives class indices or the standardised quantity. A `Decision` is a `Continue` or a `Prune`."
    )


def _place(kind: type) -> tuple[str, int]:
    return kind.__module__, inspect.getsourcelines(kind)[1]


def _described(title: str, subject: Any, *, is_made_by_users: bool = False, has_members: bool = True) -> Iterator[str]:
    yield f"## {title}"
    if is_made_by_users or inspect.isfunction(subject):
        yield _call(subject.__name__, subject)
    yield inspect.getdoc(subject)
    members = vars(subject) if has_members and inspect.isclass(subject) else {}
    for name, member in members.items():
        if not name.startswith("_"):
            yield f"### {subject.__name__}.{name}"
            yield "" if isinstance(member, property | cached_property) else _call(name, member)
            yield inspect.cleandoc(member.__doc__)  # every public member must have one


def _call(name: str, function: Any) -> str:
    given = [
        one.replace(annotation=one.empty)
        for one in inspect.signature(function).parameters.values()
        if one.name != "self"
    ]
    call = textwrap.fill(f"{name}{inspect.Signature(given)}".replace("'", '"'), 100, subsequent_indent="    ")
    return f"```python\n{call}\n```"
