"""What cannot become ONNX, found out before torch is loaded."""

from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from typing import Any

from keirin.errors import InputError, quoted
from keirin.families import pretrained, trees
from keirin.model.bundle import Bundle

_PACKAGES = ("onnx", "onnxruntime")
_LARGEST_WEIGHTS = 2**31 - 2**26  # a protobuf message ends at 2 GiB, and the graph needs some of that
_UNFIT = {
    trees.NAME: ("is made of trees", "--family mlp"),
    pretrained.NAME: ("has a pretrained backbone", "--family convnet"),
}


def check_installed() -> None:
    if missing := [name for name in _PACKAGES if find_spec(name) is None]:
        raise InputError(f"ONNX needs {' and '.join(missing)}: pip install 'keirin[onnx]'.")


def check_member(member: Mapping[str, Any], *, with_remedy: bool = False) -> None:
    if member["family"] in _UNFIT:
        cause, option = _UNFIT[member["family"]]
        remedy = f" Fit again with {option}, or pack another net of the same job." if with_remedy else ""
        raise InputError(f"{title(member)} {cause}, which Keirin cannot export to ONNX.{remedy}")


def _check_size(weights: Sequence[bytes]) -> None:
    if (n_bytes := sum(map(len, weights))) > _LARGEST_WEIGHTS:
        raise InputError(
            f"The weights take {n_bytes / 2**30:.1f} GiB, and an ONNX file holds under 2. "
            "Fit again with --folds 1, without --ensemble, or with a smaller net."
        )


def title(member: Mapping[str, Any]) -> str:
    return f"The member {quoted(member.get('name', member['family']))}"


def check_bundle(bundle: Bundle) -> None:
    members = bundle.manifest["members"]
    for member in members:
        check_member(member, with_remedy=True)
    _check_size([bundle.files[member["weights"]] for member in members])
    check_installed()
