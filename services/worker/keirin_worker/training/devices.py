"""Finds the device that a slot trains on."""

import os

import torch


def claim_device(slot: int, wanted: str | None = None) -> torch.device:
    """CUDA if there is any, with slots dealt round the visible GPUs; else MPS; else the CPU."""
    if wanted is None:
        wanted = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    device = torch.device(wanted)
    if device.type == "cuda":
        if device.index is None:
            device = torch.device("cuda", slot % max(torch.cuda.device_count(), 1))
        # Without these, CUDA sums in the order in which its threads finish.
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
        torch.use_deterministic_algorithms(True, warn_only=True)
        torch.cuda.set_device(device)
    return device
