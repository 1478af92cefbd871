"""What cannot be exported, found out before torch is loaded."""

from collections.abc import Sequence
from importlib.util import find_spec

from keirin import registry
from keirin.data.profile import MEDIA_KINDS
from keirin.errors import InputError, quoted
from keirin.families import load_family
from keirin.model.bundle import Bundle
from keirin.model.manifest import Member
from keirin.portfolios import DEFAULT_FAMILY

_EXTRAS = {"ONNX": ("onnx", "onnxruntime"), "MLflow": ("mlflow", "pandas")}
_LARGEST_WEIGHTS = 2**31 - 2**26  # a protobuf message ends at 2 GiB, and the graph needs some of that


def check_installed(form: str = "ONNX") -> None:
    if missing := [name for name in _EXTRAS[form] if find_spec(name) is None]:
        raise InputError(f"{form} needs {' and '.join(missing)}: pip install 'keirin[{form.lower()}]'.")


def check_member(member: Member, remedy: str = "") -> None:
    if member.family in registry.families.names() and (cause := load_family(member.family).why_no_onnx):
        raise InputError(f"{title(member)} {cause}, which Keirin cannot export to ONNX.{remedy}")


def _check_size(weights: Sequence[bytes]) -> None:
    if (n_bytes := sum(map(len, weights))) > _LARGEST_WEIGHTS:
        raise InputError(
            f"The weights take {n_bytes / 2**30:.1f} GiB, and an ONNX file holds under 2. "
            "Fit again with --folds 1, without --ensemble, or with a smaller net."
        )


def title(member: Member) -> str:
    return f"The member {quoted(member.name)}"


def check_bundle(bundle: Bundle) -> None:
    members = bundle.manifest.members
    if bundle.manifest.target.is_multilabel or any(one.kind in MEDIA_KINDS for one in bundle.manifest.columns):
        raise InputError("Keirin cannot export a model of several labels, or of image or audio columns, to ONNX.")
    remedy = (
        f" Fit again with --family {DEFAULT_FAMILY[bundle.manifest.kind]}, or pack another definition of the same job."
    )
    for member in members:
        check_member(member, "" if bundle.manifest.kind == "audio" else remedy)
    _check_size([bundle.files[name] for name in {name for m in members for name in (m.weights, m.backbone) if name}])
    check_installed()
