"""Whether a definition's family and params suit a dataset, and what of them the dataset settles."""

from collections.abc import Mapping
from typing import Any

from marshmallow import ValidationError

from keirin import limits, registry
from keirin.checks import input_error
from keirin.data.cells.column_names import match_names
from keirin.data.profile import Profile
from keirin.errors import InputError, quoted, suggest
from keirin.families import load_family
from keirin.plugins import ByteShape

_NEEDS = {
    "table": "a table",
    "images": "images",
    "bytes": "files, or a table with a text column",
    "text": "text files, or a table with a text column",
    "audio": "sounds, or a table with an audio column",
    "contents": "a table, sounds or text files",
}
_HOLDS = {"table": "a table", "images": "images", "audio": "sounds", "files": "files of any kind"}
_FOR_BYTES = {"table": " --kind COL=text makes a column one."} | dict.fromkeys(
    ("images", "audio"), " --read-as files reads their bytes."
)


def suits(family: str, profile: Profile) -> bool:
    match takes := load_family(family).takes:
        case "bytes":
            return profile.kind == "files" or bool(profile.text_columns)
        case "contents":
            return profile.kind == "table" or bool(profile.contents)
        case "text" | "audio":
            return takes in profile.contents.values()
    return takes == profile.kind


def check_family(family: str, profile: Profile, field: str) -> None:
    if profile.task not in load_family(family).tasks:
        raise InputError.at(field, f"{quoted(family)} does not suit a {profile.task} task.")
    if not suits(family, profile):
        takes = load_family(family).takes
        suited = ", ".join(name for name in registry.families.names() if suits(name, profile))
        problem = f"{quoted(family)} takes {_NEEDS[takes]}, and the dataset holds {_HOLDS[profile.kind]}."
        raise InputError.at(
            field, f"{problem}{_FOR_BYTES[profile.kind] if takes == 'bytes' else ''} These suit it: {suited}."
        )


def settled_params(family: str, params: Mapping[str, Any], profile: Profile, field: str) -> Mapping[str, Any]:
    """A table's families are left to the worker, which alone knows the encoded width."""
    takes = load_family(family).takes
    if takes == "table":
        return params
    shape = profile.image_shape if takes == "images" else ByteShape(d_out=profile.target.d_out)
    try:
        if takes in ("images", "bytes"):
            params = dict(load_family(family).settle(params, shape))
        else:
            params = dict(load_family(family).settle_on(params, profile))
        if takes == "bytes":
            params |= {"column": _column(params["column"], profile)}
    except ValidationError as error:
        raise input_error({field: error.messages}) from None
    if (count := load_family(family).n_parameters(params, shape)) > limits.PARAMETERS:
        raise InputError.at(field, f"It has {count:,} parameters, and the limit is {limits.PARAMETERS:,}.")
    return params


def _column(asked: str | None, profile: Profile) -> str | None:
    texts = profile.text_columns
    if asked is None:
        return next(iter(texts), None)
    if not texts:
        raise ValidationError({"column": ["The dataset holds files, which have no columns."]})
    if found := match_names([asked], texts):
        return found[asked]
    raise ValidationError({"column": [f"There is no text column {quoted(asked)}. {suggest(asked, texts)}"]})
