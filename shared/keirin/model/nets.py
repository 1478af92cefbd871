"""Builds, saves, restores and runs a net. Validation and prediction share this, so their scores agree."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from keirin import limits, registry
from keirin.errors import InputError
from keirin.plugins import TableShape
from keirin.tensorfile import Arrays

ROWS_PER_BATCH = 2048


def build_net(family_name: str, params: Mapping[str, Any], shape: TableShape) -> nn.Module:
    family = registry.families.create(family_name)
    if (count := family.n_parameters(params, shape)) > limits.PARAMETERS:
        raise InputError(f"it has {count:,} parameters, and the limit is {limits.PARAMETERS:,}")
    return family.build(params, shape)


def to_arrays(tensors: Mapping[str, Tensor]) -> Arrays:
    return {name: tensor.detach().cpu().numpy() for name, tensor in tensors.items()}


def load_weights(net: nn.Module, arrays: Arrays) -> None:
    net.load_state_dict({name: torch.from_numpy(array) for name, array in arrays.items()})


def run_net(net: nn.Module, inputs: Mapping[str, Tensor], rows_per_batch: int = ROWS_PER_BATCH) -> NDArray[np.float32]:
    """The net's outputs (n_rows, d_out) in evaluation mode."""
    net.eval()
    batches = zip(*(tensor.split(rows_per_batch) for tensor in inputs.values()), strict=True)
    with torch.inference_mode():
        return torch.cat([net(**dict(zip(inputs, batch, strict=True))) for batch in batches]).cpu().numpy()
