"""Saves, restores and runs a net. Validation and prediction share this, so their scores agree."""

from collections.abc import Callable, Mapping

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from keirin.nets.feeds import Feed, MakeFeed
from keirin.plugins.learner import Arrays, ModelContext, Predict


def to_arrays(tensors: Mapping[str, Tensor]) -> Arrays:
    return {name: tensor.detach().cpu().numpy() for name, tensor in tensors.items()}


def load_weights(net: nn.Module, arrays: Arrays) -> None:
    net.load_state_dict({name: torch.from_numpy(array) for name, array in arrays.items()})


def open_net(build: Callable[[], nn.Module], weights: Arrays, feed: MakeFeed, context: ModelContext) -> Predict:
    with torch.random.fork_rng(devices=[]):  # building draws weights; the caller's stream must not move
        net, device = build(), torch.device(context.device)
    load_weights(net, weights)
    net.to(device)
    return lambda inputs: run_net(net, feed(inputs, device), on_step=context.on_step)


def run_net(
    net: nn.Module, feed: Feed, *, rows_per_batch: int | None = None, on_step: Callable[[], None] = lambda: None
) -> NDArray[np.float32]:
    """The net's outputs (n_rows, d_out) in evaluation mode."""
    net.eval()
    order = np.arange(feed.n_rows) if feed.lengths is None else np.argsort(feed.lengths, kind="stable")
    batches = []
    with torch.inference_mode():
        for rows in torch.from_numpy(order).to(feed.rows_device).split(rows_per_batch or feed.rows_per_batch):
            on_step()
            batches.append(net(**feed.take(rows)))
        outputs = torch.cat(batches).float().cpu().numpy()
    return outputs if feed.lengths is None else outputs[np.argsort(order)]
