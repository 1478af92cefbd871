"""Gets and sets the state of what holds its own: anything with a `state_dict`, and generators of random numbers."""

import random
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch


class Access(NamedTuple):
    get: Callable[[], Any]
    set: Callable[[Any], object]


def access(value: Any) -> Access | None:
    """None for anything else."""
    if isinstance(value, random.Random):
        return Access(value.getstate, value.setstate)
    if isinstance(value, np.random.RandomState | torch.Generator):
        return Access(value.get_state, value.set_state)
    if isinstance(value, np.random.Generator):
        bits = value.bit_generator
        return Access(lambda: bits.state, lambda state: setattr(bits, "state", state))
    if not isinstance(value, type) and hasattr(value, "state_dict") and hasattr(value, "load_state_dict"):
        return Access(value.state_dict, value.load_state_dict)
    return None


def modes(net: torch.nn.Module) -> dict[str, list[str]]:
    """What a loop may change in a net, and its `state_dict` leaves out."""
    return {
        "evaluating": [name for name, layer in net.named_modules() if not layer.training],
        "frozen": [name for name, parameter in net.named_parameters() if not parameter.requires_grad],
    }


def set_modes(net: torch.nn.Module, saved: dict[str, list[str]]) -> None:
    evaluating, frozen = set(saved["evaluating"]), set(saved["frozen"])
    for name, layer in net.named_modules():
        layer.training = name not in evaluating
    for name, parameter in net.named_parameters():
        parameter.requires_grad_(name not in frozen)
