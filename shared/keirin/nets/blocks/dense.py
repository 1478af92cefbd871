"""Layers that several families stack alike."""

from collections.abc import Sequence
from itertools import pairwise

from torch import nn

from keirin.nets.blocks.dropout import Dropout
from keirin.plugins.definition import Params

ACTIVATIONS = {"relu": nn.ReLU, "gelu": nn.GELU, "silu": nn.SiLU, "tanh": nn.Tanh}


def activation_and_dropout(params: Params) -> list[nn.Module]:
    activation = ACTIVATIONS[params.get("activation", "relu")]()
    return [activation, Dropout(params["dropout"])] if params["dropout"] else [activation]


def dense_stack(sizes: Sequence[int], params: Params, *, batch_norm: bool) -> nn.Sequential:
    layers = nn.Sequential()
    for d_in, d_out in pairwise(sizes[:-1]):
        layers.append(nn.Linear(d_in, d_out))
        layers.extend([*([nn.BatchNorm1d(d_out)] if batch_norm else []), *activation_and_dropout(params)])
    return layers.append(nn.Linear(sizes[-2], sizes[-1]))
