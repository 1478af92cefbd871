"""A backbone that has learnt from many images, and a new head: on its frozen features, or fine-tuned with it."""

from collections.abc import Mapping
from importlib.util import find_spec
from math import sqrt
from typing import TYPE_CHECKING, Any, ClassVar

from marshmallow import ValidationError, fields, validate

from keirin.checks import StrictSchema, number, plain_text, whole
from keirin.errors import InputError, quoted
from keirin.nets.blocks.column_layout import n_dense_parameters
from keirin.plugins.family import ImageShape
from keirin.settings import Settings

if TYPE_CHECKING:
    from torch.nn import Module

NAME = "pretrained"
RESOLUTIONS = (16, 518)

_USUAL_RESOLUTIONS = (168, 224)  # even tiny images gain from being enlarged this far
_NONE_ALLOWED = "No backbone is allowed here. The operator can list some in KEIRIN_BACKBONES."
_FROZEN = {"lr": 0.001, "batch_size": 64, "weight_decay": 0.01, "epochs": 20}
_FINE_TUNED = {"lr": 0.001, "batch_size": 32, "weight_decay": 0.01, "warmup": 0.1, "clip_norm": 1.0, "epochs": 5}


class UnavailableError(InputError):
    """A backbone cannot be had on this machine, for now."""


def allowed() -> list[str]:
    """The operator's backbones: hub names, each perhaps with `@revision`, and folders. The first is the default."""
    listed = Settings.from_environment().backbones
    return [] if listed.lower() == "none" else [name for part in listed.split(",") if (name := part.strip())]


def check_allowed(name: str) -> None:
    names = allowed()
    if not names:
        raise InputError(_NONE_ALLOWED)
    if name not in names:
        listed = ", ".join(quoted(each, longest=200) for each in names)
        raise InputError(
            f"The backbone {quoted(name, longest=200)} is not allowed here. "
            f"Choose from {listed}, or have the operator add it to KEIRIN_BACKBONES."
        )


def is_installed() -> bool:
    return find_spec("transformers") is not None


def check_installed() -> None:
    if not is_installed():
        raise UnavailableError("Pretrained backbones need transformers: pip install 'keirin[pretrained]'.")


class PretrainedSchema(StrictSchema):
    # Not checked against the operator's list, because a model must also open where that list is another.
    backbone = fields.String(load_default=None, validate=plain_text)
    frozen = fields.Boolean(load_default=True)
    resolution = whole(*RESOLUTIONS, load_default=None, doc="The side of a square image as the backbone sees it.")
    widths = fields.List(
        whole(1, 8192), load_default=list, validate=validate.Length(max=8, error="A head takes at most {max} layers.")
    )
    dropout = number(least=0, below=1, load_default=0.0)


class Pretrained:
    schema = PretrainedSchema
    space: ClassVar[Mapping[str, Any]] = {
        "widths": [[], [256]],
        "dropout": [0.0, 0.2, 0.35, 0.5],
        "lr": {"float": [0.0002, 0.005], "log": True},
        "weight_decay": {"float": [0.01, 2], "log": True},
    }
    takes = "images"

    def training(self, params: Mapping[str, Any]) -> dict[str, Any]:
        return dict(_FROZEN if params["frozen"] else _FINE_TUNED)

    def settle(self, params: Mapping[str, Any], shape: ImageShape) -> dict[str, Any]:
        backbone = params["backbone"] or next(iter(allowed()), None)
        if backbone is None:
            raise ValidationError({"backbone": [_NONE_ALLOWED]})
        least, most = _USUAL_RESOLUTIONS
        resolution = params["resolution"] or min(max(round(sqrt(shape.height * shape.width)), least), most)
        return {**params, "backbone": backbone, "resolution": resolution}

    def n_parameters(self, params: Mapping[str, Any], shape: ImageShape) -> int:
        """Those that are known without the backbone: not its own, nor the weights that read its features."""
        return n_dense_parameters([0, *params["widths"], shape.d_out], batch_norm=False)

    def build(self, params: Mapping[str, Any], shape: ImageShape) -> "Module":
        from keirin.families.pretrained.backbone import fetch
        from keirin.families.pretrained.net import FineTuned

        params = self.settle(params, shape)
        return FineTuned(fetch(params["backbone"], params["resolution"]), params, shape.d_out)
