"""Opens one member's weights: a net or a forest for each fold, each a function from encoded rows to outputs."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keirin import registry, tensorfile
from keirin.families import trees
from keirin.plugins import TableShape
from keirin.tensorfile import Arrays

Run = Callable[[Arrays], NDArray[np.float32]]


def open_member(member: Mapping[str, Any], weights: bytes, shapes: Sequence[TableShape]) -> list[Run]:
    params = registry.families.create(member["family"]).schema().load(member["params"])
    arrays = tensorfile.loads("weights", weights)[0]
    by_fold = [arrays] if len(shapes) == 1 else [tensorfile.under(f"fold{i}.", arrays) for i in range(len(shapes))]
    if member["family"] == trees.NAME:
        from keirin.families.trees.forest import Forest

        return [Forest(ours, shape) for ours, shape in zip(by_fold, shapes, strict=True)]
    return [_net(member["family"], params, shape, ours) for ours, shape in zip(by_fold, shapes, strict=True)]


def _net(family: str, params: Mapping[str, Any], shape: TableShape, arrays: Arrays) -> Run:
    import torch  # only here, so that a model of trees opens without it

    from keirin.model.nets import build_net, load_weights, run_net

    with torch.random.fork_rng(devices=[]):  # building draws weights; the caller's stream must not move
        net = build_net(family, params, shape)
    load_weights(net, arrays)
    return lambda inputs: run_net(net, {name: torch.from_numpy(array) for name, array in inputs.items()})
