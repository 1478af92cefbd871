"""Builds, saves, restores and runs a net. Validation and prediction share this, so their scores agree."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from keirin import limits, registry
from keirin.errors import InputError
from keirin.families.mlp.net import MlpNet
from keirin.nets.feeds import Feed
from keirin.plugins.family import Shape
from keirin.tensorfile import Arrays


def build_net(family_name: str, params: Mapping[str, Any], shape: Shape) -> nn.Module:
    family = registry.families.create(family_name)
    if (count := family.n_parameters(params, shape)) > limits.PARAMETERS:
        raise InputError(f"it has {count:,} parameters, and the limit is {limits.PARAMETERS:,}")
    return family.build(params, shape)


def to_arrays(tensors: Mapping[str, Tensor]) -> Arrays:
    return {name: tensor.detach().cpu().numpy() for name, tensor in tensors.items()}


def load_weights(net: nn.Module, arrays: Arrays) -> None:
    net.load_state_dict({name: torch.from_numpy(array) for name, array in arrays.items()})


def run_net(
    net: nn.Module, feed: Feed, *, rows_per_batch: int | None = None, on_step: Callable[[], None] = lambda: None
) -> NDArray[np.float32]:
    """The net's outputs (n_rows, d_out) in evaluation mode."""
    net.eval()
    order = np.arange(feed.n_rows) if feed.lengths is None else np.argsort(feed.lengths, kind="stable")
    run, batches = net.infer if type(net) is MlpNet else net, []
    with torch.inference_mode():
        for rows in torch.from_numpy(order).to(feed.rows_device).split(rows_per_batch or feed.rows_per_batch):
            on_step()
            batches.append(run(**feed.take(rows)))
        outputs = torch.cat(batches).float().cpu().numpy()
    return outputs if feed.lengths is None else outputs[np.argsort(order)]
