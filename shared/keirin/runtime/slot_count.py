"""How many train slots a machine gets, by its cores and by the GPUs on which a kernel runs."""

import json
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass

from keirin.runtime.cores import n_cores
from keirin.settings import Settings

_MOST_ON_THE_CPU = 8
_MOST_PER_GPU = 4  # the most that have been measured, and each of them added a slot's worth of work
_BYTES_PER_SLOT = 6 << 30
_SECONDS_TO_SURVEY = 120


@dataclass(frozen=True, kw_only=True)
class Gpu:
    name: str
    free_bytes: int = 0
    problem: str | None = None  # why it cannot be used


def default_workers() -> int:
    settings = Settings.from_environment()
    return n_slots(settings, survey() if (settings.device or "cuda").startswith("cuda") else [])


def n_slots(settings: Settings, gpus: Sequence[Gpu]) -> int:
    kind, _, index = (settings.device or "cuda").partition(":")
    if kind == "mps":
        return 1
    usable = [gpu for number, gpu in enumerate(gpus) if kind == "cuda" and index in ("", str(number))]
    usable = [gpu for gpu in usable if not gpu.problem]
    if isinstance(settings.slots_per_gpu, int) and (usable or (kind == "cuda" and index)):
        return max(len(usable), 1) * settings.slots_per_gpu
    if not usable:
        return min(n_cores(), _MOST_ON_THE_CPU)
    # Slots are dealt evenly round the GPUs, so the fullest decides. Each slot keeps a core busy launching kernels.
    by_memory = min(gpu.free_bytes for gpu in usable) // _BYTES_PER_SLOT
    return len(usable) * max(min(by_memory, n_cores() // len(usable), _MOST_PER_GPU), 1)


def survey() -> list[Gpu]:
    """In a process of its own: only torch knows which GPUs it can use, and this one must not touch CUDA."""
    if shutil.which("nvidia-smi") is None:
        return []
    command = [sys.executable, "-P", "-m", "keirin.nets.gpu_check"]
    try:
        done = subprocess.run(command, capture_output=True, text=True, check=False, timeout=_SECONDS_TO_SURVEY)
    except subprocess.TimeoutExpired:
        return [Gpu(name="GPU", problem=f"PyTorch did not open it within {_SECONDS_TO_SURVEY} s")]
    if done.returncode:
        last_words = done.stderr.strip().rpartition("\n")[2] or f"exit code {done.returncode}"
        return [Gpu(name="GPU", problem=f"PyTorch failed to open it: {last_words}")]
    return [Gpu(**found) for found in json.loads(done.stdout.splitlines()[-1])]
