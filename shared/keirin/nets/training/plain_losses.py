"""The two usual losses, with their gradients written out, for nets that are differentiated by hand."""

from functools import lru_cache

import torch
from torch import Tensor


def cross_entropy(outputs: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """The rows lie last meanwhile, which vectorises where classes are few."""
    logs, places = outputs.t().log_softmax(0), targets.unsqueeze(0)
    minus_ones, share = _constants(places.shape[1])
    loss = logs.gather(0, places).mv(minus_ones[0]).squeeze().mul_(share)
    return loss, logs.exp_().scatter_add_(0, places, minus_ones).mul_(share).t()


def mse(outputs: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    errors = outputs - targets
    return errors.square().mean(), errors.mul_(2 / errors.numel())


LOSSES = {"cross_entropy": cross_entropy, "mse": mse}  # each gives the rows' mean, and its gradient


@lru_cache(maxsize=8)
def _constants(n_rows: int) -> tuple[Tensor, Tensor]:
    return torch.full((1, n_rows), -1.0), torch.tensor(1 / n_rows)
