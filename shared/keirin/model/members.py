"""Opens a model's members through their families: for each fold, a function from encoded rows to predictions."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from numpy.typing import NDArray

from keirin import tensorfile
from keirin.data.encoding.encoder import Encoder
from keirin.errors import InputError
from keirin.families import load_family
from keirin.learning.context import MemberContext
from keirin.model.manifest import Member
from keirin.plugins.learner import Arrays, Inputs, Predict
from keirin.runtime import imports, openmp
from keirin.targets import Target

PREDICTED = "keirin.predicted"  # beside a racing definition's weights, but never a model's: its validation predictions


@dataclass(frozen=True, eq=False)
class Run:
    """One fold of one member."""

    outputs: Predict
    target: Target

    def __call__(self, inputs: Inputs) -> NDArray[Any]:
        n_rows = len(next(iter(inputs.values())))
        return self.target.predictions(checked_outputs(self.outputs(inputs), n_rows, self.target))


class Opener:
    """`files` are the model's, and hold its members' weights and backbones."""

    def __init__(
        self,
        files: Mapping[str, bytes],
        encoders: Sequence[Encoder],
        target: Target,
        *,
        device: str = "cpu",
        on_step: Callable[[], None] = lambda: None,
    ) -> None:
        self._files, self._encoders, self._target = files, encoders, target
        self._new_context = partial(MemberContext, files=files, device=device, on_step=on_step, cache={})

    def open(self, member: Member) -> Iterator[Run]:
        openmp.limit_torch()
        family = load_family(member.family)
        params = family.schema().load(member.params)
        for encoder, weights in zip(self._encoders, weights_by_fold(self._files[member.weights]), strict=True):
            target = encoder.scaled(self._target)
            context = self._new_context(shape=encoder.shape_for(family.takes), target=target)
            yield Run(family.open(params, weights, context), target)


def import_sparingly(members: Sequence[Member]) -> None:
    """For Keirin's own processes. Arrow and LightGBM would take a second to import pandas and scikit-learn."""
    imports.arrow_without_pandas()
    with suppress(Exception):  # opening the member says what is wrong with its family
        if not all(load_family(member.family).is_net for member in members):
            imports.lightgbm_alone()


def checked_outputs(outputs: NDArray[Any], n_rows: int, target: Target) -> NDArray[Any]:
    """NumPy would stretch some wrong shapes to fit, in silence."""
    if (found := getattr(outputs, "shape", None)) != (n_rows, target.d_out):
        raise InputError(f"its family's outputs have the shape {found}, and must have {(n_rows, target.d_out)}")
    return outputs


def weights_by_fold(weights: bytes) -> list[Arrays]:
    arrays, header = tensorfile.loads("weights", weights)
    arrays.pop(PREDICTED, None)
    return by_fold(arrays, header)


def by_fold(arrays: Arrays, header: Mapping[str, Any]) -> list[Arrays]:
    return [tensorfile.under(f"fold{i}.", arrays) for i in range(header["folds"])] if "folds" in header else [arrays]


def dump_folds(kind: str, folds: Sequence[Arrays], beside: Arrays | None = None, **header: Any) -> bytes:
    if len(folds) == 1:
        return tensorfile.dumps(kind, folds[0] | (beside or {}), **header)
    arrays = {f"fold{i}.{name}": array for i, fold in enumerate(folds) for name, array in fold.items()}
    return tensorfile.dumps(kind, arrays | (beside or {}), **header, folds=len(folds))
