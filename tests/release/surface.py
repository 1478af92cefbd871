"""Lists what Keirin offers, as one line for each fact, so that two releases compare as sets.

A fact that ends in REQUIRED is a demand on the caller. All others are promises.
"""

import dataclasses
import inspect
import json
from importlib.metadata import distribution

import click

import keirin
import keirin.plugins
from tests.release import using

REQUIRED = " is required"
_SPECIAL = ("__enter__", "__exit__")


def of_api(document):
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            if method == "parameters":
                continue
            route = f"{method.upper()} {path}"
            yield route
            for parameter in [*methods.get("parameters", ()), *operation.get("parameters", ())]:
                subject = f"{route} {parameter['in']} {parameter['name']}"
                yield from _of_schema(document, parameter["schema"], subject, is_request=True)
                if parameter.get("required"):
                    yield subject + REQUIRED
            for kind, content in operation.get("requestBody", {}).get("content", {}).items():
                yield from _of_schema(document, content["schema"], f"{route} takes {kind}", is_request=True)
            for status, response in operation["responses"].items():
                if status.startswith("2"):
                    yield f"{route} answers {status}"
                    for kind, content in _resolved(document, response).get("content", {}).items():
                        yield from _of_schema(document, content.get("schema", {}), f"{route} answers {status} {kind}")


def of_commands(command=None, name="keirin"):
    command = command or using.command()
    yield name
    arguments = [parameter for parameter in command.params if isinstance(parameter, click.Argument)]
    for parameter in command.params:
        is_argument = parameter in arguments
        spellings = [f"argument {arguments.index(parameter)}"] if is_argument else parameter.opts
        for subject in (f"{name} {spelling}" for spelling in spellings):
            yield subject
            if not is_argument:
                yield f"{subject} takes {'no' if parameter.is_flag else 'a'} value"
                if type(parameter.default) in (int, float, str):
                    yield f"{subject} defaults to {parameter.default!r}"
            if parameter.multiple or parameter.nargs == -1:
                yield f"{subject} may be repeated"
            if parameter.required:
                yield subject + REQUIRED
    if isinstance(command, click.Group):
        context = click.Context(command)
        for child in command.list_commands(context):
            yield from of_commands(command.get_command(context, child), f"{name} {child}")


def of_python():
    for module in (keirin, keirin.plugins):
        for name in module.__all__:
            subject, value = f"{module.__name__}.{name}", getattr(module, name)
            yield subject
            if inspect.isclass(value):
                yield from _of_class(value, subject)
            elif inspect.isfunction(value):
                yield from _of_signature(value, subject)


def of_built_in_plugins():
    for point in distribution("keirin").entry_points:
        if point.group.startswith("keirin."):
            subject = f"{point.group} {point.name}"
            yield subject
            if point.group == "keirin.families":
                for key, field in point.load()().schema().fields.items():
                    yield f"{subject} {key}"
                    default = field.load_default() if callable(field.load_default) else field.load_default
                    if field.required:
                        yield f"{subject} {key}{REQUIRED}"
                    else:
                        yield f"{subject} {key} defaults to {json.dumps(default, sort_keys=True)}"


def breaches(then, now):
    """Promises that are gone, and new demands on a call that the release could make."""
    then, now = set(then), set(now)
    gone = [f"gone: {fact}" for fact in then - now if not fact.endswith(REQUIRED)]
    demands = [fact for fact in now - then if fact.endswith(REQUIRED)]
    return sorted(gone + [f"new: {fact}" for fact in demands if _owner(fact) in then])


def _owner(demand):
    words = demand.removesuffix(REQUIRED).split(" ")
    return " ".join(words[: -2 if words[-2] in ("argument", "header", "query", "path") else -1])


def _resolved(document, node):
    if "$ref" not in node:
        return node
    _, _, section, name = node["$ref"].split("/")
    return document["components"][section][name]


def _of_schema(document, node, subject, *, is_request=False, within=()):
    yield subject
    if "$ref" in node:
        if node["$ref"] in within:
            return
        within, node = (*within, node["$ref"]), _resolved(document, node)
    kinds = node.get("type", [])
    for kind in [kinds] if isinstance(kinds, str) else kinds:
        if is_request or kind != "null":  # an answer that is no longer null breaks nobody
            yield f"{subject} may be {kind}"
    yield from (f"{subject} may be {value!r}" for value in node.get("enum", ()))
    if is_request:
        yield from (f"{subject} {key}{REQUIRED}" for key in node.get("required", ()))
    inner = [(subject, option) for key in ("anyOf", "oneOf", "allOf") for option in node.get(key, ())]
    inner += [(f"{subject} {key}", schema) for key, schema in node.get("properties", {}).items()]
    inner += [(f"{subject} []", node["items"])] if "items" in node else []
    for name, schema in inner:
        yield from _of_schema(document, schema, name, is_request=is_request, within=within)


def _of_class(kind, subject):
    if issubclass(kind, Exception):
        public = (base for base in kind.__mro__[1:] if base.__module__ == "builtins" or base.__name__ in keirin.__all__)
        yield from (f"{subject} is a {base.__name__}" for base in public)
        return
    if dataclasses.is_dataclass(kind):
        yield from (f"{subject}.{field.name}" for field in dataclasses.fields(kind))
    if dataclasses.is_dataclass(kind) or kind is keirin.Client:  # a Model comes only from `fit` and `load`
        yield from _of_signature(kind, subject)
    for name, member in inspect.getmembers(kind):
        if not name.startswith("_") or name in _SPECIAL:
            yield f"{subject}.{name}"
            if inspect.isfunction(member) and name not in _SPECIAL:
                yield from _of_signature(member, f"{subject}.{name}")


def _of_signature(function, subject):
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.kind in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL):
            yield f"{subject} takes any {parameter.kind.description} arguments"
            continue
        name = f"{subject} {parameter.name}"
        if parameter.kind != parameter.POSITIONAL_ONLY:
            yield f"{name} may be named"
        if parameter.kind != parameter.KEYWORD_ONLY:
            yield f"{name} may be at position {position}"
        yield name + (REQUIRED if parameter.default is parameter.empty else f" defaults to {parameter.default!r}")
