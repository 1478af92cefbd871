"""What all schemas share: refusing unknown keys helpfully, and errors that give the value and its range."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from marshmallow import Schema, ValidationError, fields, pre_load, validate

from keirin.errors import InputError, printable, quoted, suggest
from keirin.registry import Registry

LARGEST_WHOLE = 2**31 - 1


class StrictSchema(Schema):
    error_messages = {"type": 'Expected keys with values, such as {"key": 1}.'}  # noqa: RUF012

    @pre_load
    def _refuse_unknown_keys(self, given: Any, **_: Any) -> Any:
        if isinstance(given, Mapping):
            known = [field.data_key or name for name, field in self.load_fields.items()]
            unknown = [key for key in given if key not in known]
            if unknown:
                raise ValidationError({str(key)[:60]: [self._advice(key, known)] for key in unknown[:10]})
        return given

    def _advice(self, key: object, known: list[str]) -> str:
        for name, field in self.load_fields.items():
            if isinstance(field, fields.Nested) and key in field.schema.load_fields:
                return f"Unknown key here. It belongs under {quoted(name)}."
        return f"Unknown key. {suggest(key, known)}"


class _Whole(fields.Integer):
    def _deserialize(self, value: Any, *arguments: Any, **options: Any) -> int:
        """27.0 is what many programs write for 27."""
        if isinstance(value, float) and not value.is_integer():  # without `strict`, marshmallow would cut 1.5 to 1
            raise self.make_error("invalid")
        exact = int(value) if isinstance(value, float) and abs(value) <= 2**53 else value
        return super()._deserialize(exact, *arguments, **options)


class AnyValue(fields.Raw):
    """A parameter of a user's own code: whatever JSON can hold, and PostgreSQL can search."""

    def __init__(self) -> None:
        super().__init__(allow_none=True)

    def _deserialize(self, value: Any, *_: Any, **__: Any) -> Any:
        try:
            stored = json.dumps(value, allow_nan=False, ensure_ascii=False).encode()
        except (TypeError, ValueError):
            stored = None
        if stored is None or rb"\u0000" in stored:
            advice = "Give finite numbers, text, booleans, null, or lists of these, and let the function look it up."
            raise ValidationError(f"{quoted(value)} cannot be stored. {advice}")
        return json.loads(stored)


def described(doc: str) -> dict[str, Any]:
    """A field's metadata, from which the OpenAPI document and the manual's reference take its description."""
    return {"description": doc} if doc else {}


def flag(*, doc: str, **options: Any) -> fields.Boolean:
    return fields.Boolean(metadata=described(doc), **options)


def text(*, doc: str, **options: Any) -> fields.String:
    return fields.String(metadata=described(doc), **options)


def whole(least: int = 1, most: int = LARGEST_WHOLE, *, doc: str = "", **options: Any) -> fields.Integer:
    return _Whole(
        validate=validate.Range(least, most, error="{input} is out of range: use {min} to {max}."),
        error_messages={"invalid": "Expected a whole number."},
        metadata=described(doc),
        **{"strict": True, **options},
    )


def number(
    *,
    least: float | None = None,
    above: float | None = None,
    most: float | None = None,
    below: float | None = None,
    doc: str = "",
    **options: Any,
) -> fields.Float:
    bounds = {"at least": least, "above": above, "at most": most, "below": below}
    allowed = " and ".join(f"{words} {bound:g}" for words, bound in bounds.items() if bound is not None)
    in_range = validate.Range(
        least if above is None else above,
        most if below is None else below,
        min_inclusive=above is None,
        max_inclusive=below is None,
        error=f"{{input}} is out of range: it must be {allowed}.",
    )
    return fields.Float(validate=in_range, metadata=described(doc), **options)


def choice(choices: Iterable[str], *, doc: str = "", **options: Any) -> fields.String:
    names = list(choices)

    def check(value: str) -> None:
        if value not in names:
            raise ValidationError(f"{quoted(value)} is not a choice. {suggest(value, names)}")

    return fields.String(validate=check, metadata={"enum": names, **described(doc)}, **options)


def registered(registry: Registry[Any]) -> Callable[[str], None]:
    def check(name: str) -> None:
        try:
            registry.check(name)
        except InputError as error:
            raise ValidationError(str(error)) from None

    return check


def plain_text(given: str) -> None:
    if not 1 <= len(given) <= 200 or not given.isprintable():
        raise ValidationError(f"{quoted(given)} must be 1 to 200 printable characters.")


def input_error(messages: Any) -> InputError:
    """Turn marshmallow's nested messages into one error, with paths like `definitions[0].training.lr`."""
    problems = dict(_flatten(messages, ""))
    lines = [f"{path}: {message}" if path else message for path, message in problems.items()]
    more = f" There are {len(lines) - 5} more." if len(lines) > 5 else ""
    return InputError(" ".join(lines[:5]) + more, fields=problems)


def _flatten(messages: Any, path: str) -> Iterator[tuple[str, str]]:
    if not isinstance(messages, Mapping):
        yield path, messages if isinstance(messages, str) else " ".join(map(str, messages))
        return
    for key, nested in messages.items():
        if isinstance(key, int):
            yield from _flatten(nested, f"{path}[{key}]")
        else:
            yield from _flatten(nested, path if key == "_schema" else f"{path}.{printable(key)}".lstrip("."))
