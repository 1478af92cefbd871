"""`start_from`: which definitions take their first weights from which member of an earlier model."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from marshmallow import ValidationError

from keirin import registry
from keirin.checks import input_error
from keirin.data.profile import Profile
from keirin.errors import InputError, quoted
from keirin.families import load_family
from keirin.model.manifest import ImageSize, Manifest, Member
from keirin.planning import compatibility
from keirin.plugins.definition import DefinitionSpec
from keirin.portfolios.entry import entry


def members(manifest: Manifest, profile: Profile) -> list[DefinitionSpec]:
    """Those that can go on with this dataset, heaviest first, with their family's own training settings."""
    usable = [member for member in manifest.members if _can_go_on(member.family)]
    if not usable:
        reason = "its inputs are encoded to fit its own training rows. Only nets of images or of raw bytes can"
        raise InputError.at("start_from", f"This model cannot go on with other data, since {reason}.")
    compatibility.check_family(usable[0].family, profile, "start_from")
    if (image := manifest.image) and (ours := ImageSize.of(profile.image_shape)) != image:
        theirs = f"{image.width}x{image.height}"
        raise InputError.at(
            "start_from",
            f"The model takes {_in_words(image)}, and the dataset holds {_in_words(ours)}. "
            f"Make a dataset from this one with image_size={theirs} and channels={image.channels}.",
        )
    return [_definition(member) for member in usable]


def matched(
    definitions: Sequence[DefinitionSpec], earlier: Sequence[DefinitionSpec], profile: Profile
) -> Iterator[DefinitionSpec]:
    """A definition of a member's family starts from it if it has the member's params, or gives none."""
    for definition in definitions:
        blank = _blank_params(definition.family)
        kin = (member for member in earlier if member.family == definition.family)
        settled = _settled(definition, profile)
        if member := next((member for member in kin if definition.params == blank or settled == member.params), None):
            yield replace(definition, params=member.params, starts_from=member.name)
        else:
            yield definition


def nothing_matches(earlier: Sequence[DefinitionSpec]) -> InputError:
    family = quoted(earlier[0].family)
    advice = f"List one of family {family} with no params, or leave the definitions out."
    return InputError.at("start_from", f"No definition has the family and params of the model. {advice}")


def _settled(definition: DefinitionSpec, profile: Profile) -> Mapping[str, Any] | None:
    """None for one that does not suit the dataset, which planning then refuses by its place."""
    with suppress(InputError):
        if compatibility.suits(definition.family, profile):
            return compatibility.settled_params(definition.family, definition.params, profile, "")
    return None


def _can_go_on(family: str) -> bool:
    try:
        registry.families.check(family)
    except InputError as error:
        raise InputError.at("start_from", str(error)) from None
    return load_family(family).is_net and load_family(family).takes != "table"


def _definition(member: Member) -> DefinitionSpec:
    try:
        params = load_family(member.family).schema().load(member.params)
    except ValidationError as error:
        raise input_error({"start_from": error.messages}) from None
    unmirrored: dict[str, Any] = {} if member.training.get("flip") else {"flip": False}
    return entry(member.name, member.family, params, **unmirrored)


def _blank_params(family: str) -> Mapping[str, Any] | None:
    try:
        return dict(load_family(family).schema().load({}))
    except ValidationError:
        return None


def _in_words(image: ImageSize) -> str:
    return f"{'grey' if image.channels == 1 else 'colour'} images of {image.width}x{image.height}"
