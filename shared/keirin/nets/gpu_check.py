"""Tells whether a GPU works, by running a kernel on it. As a script, it prints what it finds of each, as JSON.

Torch also counts those whose driver is too old for it, and those that its build has no kernels for.
"""

import json
import shutil
from contextlib import suppress
from dataclasses import asdict

import torch

from keirin.runtime.slot_count import Gpu


def problem_of(device: torch.device) -> str | None:
    try:
        ones = torch.ones(2, 2, device=device)
        total = (ones @ ones).sum().item()
    except Exception as error:  # a build without CUDA raises AssertionError, and a failed start has a class of its own
        return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
    return None if total == 8 else "it computes wrong results"


def n_to_try() -> int:
    """A machine with NVIDIA's tools is meant to have a GPU, and trying one tells why torch counts none."""
    return torch.cuda.device_count() or int(shutil.which("nvidia-smi") is not None)


def examine(index: int) -> Gpu:
    name = "GPU"
    with suppress(Exception):
        name = torch.cuda.get_device_name(index)
    if problem := problem_of(torch.device("cuda", index)):
        return Gpu(name=name, problem=problem)
    return Gpu(name=name, free_bytes=torch.cuda.mem_get_info(index)[0])


if __name__ == "__main__":
    print(json.dumps([asdict(examine(index)) for index in range(n_to_try())]))
