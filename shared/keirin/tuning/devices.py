"""Gives a user's code its slot's device and no other. How torch computes on it is left as the user has set it."""

import os
from typing import Any

import torch

from keirin.errors import InputError
from keirin.nets import gpu_check
from keirin.nets.devices import free_memory as free_device
from keirin.nets.devices import is_usable as is_device_usable


def claim(slot: int, wanted: str | None) -> str:
    """The other GPUs are hidden, so that `.cuda()`, XGBoost and a Trainer that would use them all get the right one."""
    n_gpus = torch.cuda.device_count()  # unlike `is_available`, it leaves CUDA unstarted
    device = torch.device(wanted or ("cuda" if n_gpus else "cpu"))
    if device.type != "cuda":
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
        return device.type
    number = slot % max(n_gpus, 1) if device.index is None else device.index
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    os.environ["CUDA_VISIBLE_DEVICES"] = visible.split(",")[number] if visible else str(number)
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # which deterministic algorithms need
    try:
        torch.cuda.init()
        torch.cuda.set_device(number if torch.cuda.device_count() > 1 else 0)  # counting may have started CUDA
    except Exception as error:
        problem: str | None = str(error).strip().partition("\n")[0].rstrip(".")
    else:
        problem = gpu_check.problem_of(torch.device("cuda"))
    if problem is None:
        return "cuda"
    if wanted:
        raise InputError(f"KEIRIN_DEVICE is {wanted}, which cannot be used: {problem}")
    print(f"Warning: this runs on the CPU, since the GPU cannot be used: {problem}.")
    return "cpu"


def facts(device: str) -> dict[str, Any]:
    """What tells whether another run would give the same bits."""
    kind = torch.cuda.get_device_name() if device == "cuda" else device
    return {
        "hardware": f"CPU ({torch.backends.cpu.get_cpu_capability()})" if device == "cpu" else kind,
        "is_deterministic": device == "cpu" or torch.are_deterministic_algorithms_enabled(),
    }


def free_memory(device: str) -> None:
    free_device(torch.device(device))


def is_usable(device: str) -> bool:
    return is_device_usable(torch.device(device))
