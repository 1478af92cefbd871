"""What the families share that read a dataset's texts, images or sounds."""

from collections.abc import Mapping, Sequence
from typing import Any

from marshmallow import ValidationError, fields

from keirin import backbones
from keirin.backbones import BackboneFile
from keirin.checks import StrictSchema, choice, described, flag, plain_text
from keirin.data.cells.column_names import match_names
from keirin.data.profile import CONTENT_KINDS, ContentKind, Profile
from keirin.errors import InputError, quoted, suggest
from keirin.families.base import BaseFamily
from keirin.featurizers import ColumnFeaturizer
from keirin.plugins.definition import Params
from keirin.targets import TASKS


class _InputSchema(StrictSchema):
    column = fields.String(load_default=None)
    kind = choice(CONTENT_KINDS, load_default=None)
    # Not checked against the operator's list, because a model must also open where that list is another.
    backbone = fields.String(load_default=None, validate=plain_text)


class InputsSchema(StrictSchema):
    pretrained = flag(
        load_default=False,
        doc="Gives every input its default backbone. Without one, an image's features are its colours, edges "
        "and a thumbnail, and a sound's are its bands over time.",
    )
    inputs = fields.List(
        fields.Nested(_InputSchema),
        load_default=None,
        metadata=described(
            "The columns to read, each a `column` and perhaps a `backbone`. Left out, it reads all texts, "
            "images and sounds."
        ),
    )


class FeaturizedFamily(BaseFamily):
    """It learns from a table's own inputs, and from the features of what its `inputs` name: by default, all."""

    takes, why_no_onnx = "contents", "reads texts, images or sounds with code of its own"
    tasks: Sequence[str] = TASKS

    def settle_on(self, params: Params, profile: Profile) -> Params:
        asked = [{"column": name} for name in profile.contents] if params["inputs"] is None else params["inputs"]
        return {**params, "inputs": [_settled(one, profile, pretrained=params["pretrained"]) for one in asked]}

    def featurizers(self, params: Params) -> list[ColumnFeaturizer]:
        """A text without a backbone is known by its n-grams alone."""
        inputs = dict.fromkeys(ColumnFeaturizer(**one) for one in params["inputs"] or ())
        return [one for one in inputs if one.backbone or one.kind != "text"]

    def backbones(self, params: Params) -> list[BackboneFile]:
        return list(dict.fromkeys(one.file for one in self.featurizers(params) if one.file))


def content_column(asked: str | None, profile: Profile, kind: ContentKind | None = None) -> str:
    """By default the first, of that kind."""
    names = [name for name, of_column in profile.contents.items() if kind in (None, of_column)]
    if not asked and names:
        return names[0]
    if found := match_names([asked or ""], names):
        return found[asked or ""]
    advice = suggest(asked, names) if any(names) else "Leave it out."
    problem = f"There is no {kind or 'text, image or audio'} column {quoted(asked or '')}. {advice}"
    raise ValidationError({"column": [problem]})


def backbone_for(column: str, asked: str | None, profile: Profile) -> str:
    is_multilingual = column in profile.format.get("multilingual", ())
    try:
        return backbones.chosen(profile.contents[column], asked, is_multilingual=is_multilingual)
    except InputError as error:
        raise ValidationError({"backbone": [str(error)]}) from None


def _settled(given: Mapping[str, Any], profile: Profile, *, pretrained: bool) -> dict[str, Any]:
    column, asked = content_column(given["column"], profile, given.get("kind")), given.get("backbone")
    backbone = backbone_for(column, asked, profile) if asked or pretrained else None
    return {"column": column, "kind": profile.contents[column], "backbone": backbone}
