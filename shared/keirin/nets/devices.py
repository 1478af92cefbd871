"""Finds the device that a slot trains on, and what it can do."""

import ctypes
import gc
import logging
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch

from keirin.errors import InputError
from keirin.learning.context import ChunkContext
from keirin.nets import gpu_check, private_torch
from keirin.plugins.learner import Predict

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from malloc.h

log = logging.getLogger(__name__)


def claim_device(slot: int, wanted: str | None = None) -> torch.device:
    """Unasked, it is a GPU on which a kernel runs, or else the CPU. Never MPS, which trains some nets wrongly."""
    device = torch.device(wanted or "cuda")
    if device.type == "cuda":
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # before the first kernel
        device, problem = working_gpu(slot, device.index)
        if device.type == "cpu" and wanted:
            raise InputError(f"KEIRIN_DEVICE is {wanted}, which cannot be used: {problem or 'there is no GPU'}.")
        if problem:
            log.warning("a GPU cannot be used: %s", problem)
    if device.type == "cuda":
        # Without these, CUDA sums in the order in which its threads finish.
        torch.use_deterministic_algorithms(True, warn_only=True)
        torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
        # Fused attention does too, in its backward pass, and is only warned of.
        torch.backends.cuda.enable_flash_sdp(False)
        torch.backends.cuda.enable_mem_efficient_sdp(False)
        torch.backends.cuda.enable_cudnn_sdp(False)
        torch.backends.cudnn.allow_tf32 = False  # or a test score would not be that of the same model on a CPU
        torch.cuda.set_device(device)
    if device.type == "cpu":
        _keep_freed_memory()
    else:
        gc.freeze()  # so that `free_memory` need not walk all that has been imported
    private_torch.missing()  # so that the log tells of any as the slot starts
    return device


@cache
def working_gpu(slot: int, index: int | None) -> tuple[torch.device, str | None]:
    """The slot's own, with slots dealt round the GPUs; else the next that works; else the CPU. And what went wrong."""
    n_gpus, problem = gpu_check.n_to_try(), None
    for number in [(slot + step) % n_gpus for step in range(n_gpus)] if index is None else [index]:
        if (found := gpu_check.problem_of(device := torch.device("cuda", number))) is None:
            return device, problem
        problem = problem or found
    return torch.device("cpu"), problem


def _keep_freed_memory() -> None:
    """Left to itself, glibc gives every step's activations back to the system, and faults them in again."""
    if platform.libc_ver()[0] == "glibc":
        for option, n_bytes in ((_M_MMAP_THRESHOLD, 32 << 20), (_M_TRIM_THRESHOLD, 512 << 20)):
            ctypes.CDLL(None).mallopt(option, n_bytes)


def kind_of(device: torch.device) -> str:
    """Devices of one kind, with the same kernels, give the same bits."""
    kind = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
    if device.type == "cpu":
        kind = f"CPU ({torch.backends.cpu.get_cpu_capability()}{', bf16' * has_bf16(device)})"
    return f"{kind} without torch's {', '.join(missing)} kernels" if (missing := private_torch.missing()) else kind


def best_precision(device: torch.device, data_kind: str) -> str:
    """On a CPU, casting costs a small net more than it saves, so there only images get bf16 unasked."""
    return "bf16" if has_bf16(device) and (device.type == "cuda" or data_kind == "images") else "fp32"


def as_job_computes(features: Predict, context: ChunkContext) -> Predict:
    """On the job's threads, and at its precision."""
    torch.set_num_threads(context.threads)
    device = torch.device(context.device)
    cast: Predict = torch.autocast(device.type, torch.bfloat16, context.precision == "bf16" and can_autocast(device))(
        features
    )
    return cast


def has_bf16(device: torch.device) -> bool:
    """Whether it has instructions for it. Emulated, it is slower than fp32."""
    if device.type == "cpu":
        return private_torch.cpu_has_bf16()
    return device.type == "cuda" and can_autocast(device)


def can_autocast(device: torch.device) -> bool:
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" or torch.backends.mps.is_macos_or_newer(14, 0)


def free_memory(device: torch.device) -> None:
    """Give back what torch holds in reserve, for the next definition and for other slots on the device."""
    if device.type != "cpu":
        gc.collect()
        torch.get_device_module(device).empty_cache()


def is_usable(device: torch.device) -> bool:
    """After some errors, CUDA fails every later call of the process."""
    try:
        if device.type == "cuda":
            torch.cuda.synchronize(device)
    except RuntimeError:
        return False
    return True


def exit_if_unusable(device: torch.device) -> None:
    """The slot's successor counts the crash, and has the task tried again."""
    if not is_usable(device):
        log.error("%s is unusable, so this process ends", device)
        os._exit(1)


@contextmanager
def watched(device: torch.device) -> Iterator[None]:
    try:
        yield
    except Exception:
        exit_if_unusable(device)
        raise
