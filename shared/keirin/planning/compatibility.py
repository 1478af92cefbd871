"""Whether a definition's family and params suit a dataset, and what of them the dataset settles."""

from collections.abc import Mapping
from typing import Any

from marshmallow import ValidationError

from keirin import limits, registry
from keirin.checks import input_error
from keirin.data.names import match_names
from keirin.data.profile import Profile
from keirin.errors import InputError, quoted, suggest
from keirin.families import pretrained, traits
from keirin.plugins import ByteShape, ImageShape

_NEEDS = {"table": "a table", "images": "images", "bytes": "files, or a table with a text column"}
_HOLDS = {"table": "a table", "images": "images", "files": "files of any kind"}


def text_columns(profile: Profile) -> list[str]:
    return [column.name for column in profile.features if column.kind == "text"]


def suits(family: str, profile: Profile) -> bool:
    if traits.takes(family) == "bytes":
        return profile.kind == "files" or bool(text_columns(profile))
    return traits.takes(family) == profile.kind


def check_family(family: str, profile: Profile, field: str) -> None:
    if not suits(family, profile):
        takes = traits.takes(family)
        advice = {"table": " --kind COL=text makes a column one.", "images": " --read-as files reads their bytes."}
        suited = ", ".join(name for name in registry.families.names() if suits(name, profile))
        problem = f"{quoted(family)} takes {_NEEDS[takes]}, and the dataset holds {_HOLDS[profile.kind]}."
        raise InputError.at(
            field, f"{problem}{advice[profile.kind] if takes == 'bytes' else ''} These suit it: {suited}."
        )


def image_shape(profile: Profile) -> ImageShape:
    """Good for sizes and counts. The true mean and deviation are those of a fold."""
    size = {key: profile.format[key] for key in ("height", "width", "channels")}
    return ImageShape(
        **size, mean=(0.5,) * size["channels"], std=(0.25,) * size["channels"], d_out=len(profile.classes)
    )


def settled_params(family: str, params: Mapping[str, Any], profile: Profile, field: str) -> Mapping[str, Any]:
    """A table's families are left to the worker, which alone knows the encoded width."""
    takes = traits.takes(family)
    if takes == "table":
        return params
    shape = image_shape(profile) if takes == "images" else ByteShape(d_out=len(profile.classes) or 1)
    try:
        params = traits.settled(family, params, shape)
        if takes == "bytes":
            params |= {"column": _column(params["column"], profile)}
    except ValidationError as error:
        raise input_error({field: error.messages}) from None
    if family == pretrained.NAME:
        try:
            pretrained.check_allowed(params["backbone"])
        except InputError as error:
            raise InputError.at(f"{field}.backbone", str(error)) from None
    if (count := registry.families.create(family).n_parameters(params, shape)) > limits.PARAMETERS:
        raise InputError.at(field, f"It has {count:,} parameters, and the limit is {limits.PARAMETERS:,}.")
    return params


def _column(asked: str | None, profile: Profile) -> str | None:
    texts = text_columns(profile)
    if asked is None:
        return next(iter(texts), None)
    if not texts:
        raise ValidationError({"column": ["The dataset holds files, which have no columns."]})
    if found := match_names([asked], texts):
        return found[asked]
    raise ValidationError({"column": [f"There is no text column {quoted(asked)}. {suggest(asked, texts)}"]})
