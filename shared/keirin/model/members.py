"""Opens a model's members: a net or a forest for each fold, each a function from encoded rows to outputs."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from keirin import registry, tensorfile
from keirin.data.encoded import Inputs
from keirin.data.encoder import Encoder
from keirin.families import trees
from keirin.tensorfile import Arrays

if TYPE_CHECKING:
    from keirin.model.net_members import NetOpener

Run = Callable[[Inputs], NDArray[np.float32]]


class Opener:
    """`files` are the model's. Nets run on `device`, and call `on_step` at every batch."""

    def __init__(
        self,
        files: Mapping[str, bytes],
        encoders: Sequence[Encoder],
        *,
        device: str = "cpu",
        on_step: Callable[[], None] = lambda: None,
    ) -> None:
        self._files, self._encoders, self._device, self._on_step = files, encoders, device, on_step
        self._nets: NetOpener | None = None

    def open(self, member: Mapping[str, Any], weights: bytes) -> list[Run]:
        params = registry.families.create(member["family"]).schema().load(member["params"])
        folds = zip(self._encoders, weights_by_fold(weights), strict=True)
        if member["family"] == trees.NAME:
            from keirin.families.trees.forest import Forest

            return [Forest(arrays, encoder.shape) for encoder, arrays in folds]
        from keirin.model.net_members import NetOpener  # only here, so that a model of trees opens without torch

        self._nets = self._nets or NetOpener(self._files, self._device, self._on_step)
        return [self._nets.open({**member, "params": params}, encoder, arrays) for encoder, arrays in folds]


def weights_by_fold(weights: bytes) -> list[Arrays]:
    arrays, header = tensorfile.loads("weights", weights)
    return [tensorfile.under(f"fold{i}.", arrays) for i in range(header["folds"])] if "folds" in header else [arrays]
