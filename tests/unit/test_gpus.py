"""Which GPUs are used, and by how many slots. Those here are made up, but for one that truly cannot be opened."""

import os

import pytest
import torch

from keirin.errors import InputError
from keirin.families.layers.net import _AvgPool2d
from keirin.nets import devices, gpu_check
from keirin.runtime import imports, slot_count
from keirin.runtime.slot_count import Gpu
from keirin.settings import Settings
from keirin.tuning import devices as code_devices

WITHOUT_GPU = pytest.mark.skipif(torch.cuda.is_available(), reason="it needs a torch that cannot open CUDA")
LARGE, SMALL = Gpu(name="large", free_bytes=80 << 30), Gpu(name="small", free_bytes=13 << 30)
OLD = Gpu(name="old", problem="no kernel image is available")


@pytest.fixture(autouse=True)
def afresh(monkeypatch):
    monkeypatch.setattr(os, "environ", dict(os.environ))
    devices.working_gpu.cache_clear()
    yield
    devices.working_gpu.cache_clear()


@pytest.mark.parametrize(
    ("device", "per_gpu", "gpus", "n_slots"),
    [
        ("", "2", [LARGE] * 3, 6),
        ("cuda", "2", [LARGE, OLD], 2),
        ("cuda:1", "2", [LARGE] * 3, 2),
        ("cpu", "2", [LARGE], 7),
        ("mps", "", [], 1),
        ("", "", [LARGE], 1),
        ("", "", [OLD], 7),
        ("", "auto", [], 7),
        ("", "auto", [LARGE], 4),
        ("", "auto", [LARGE] * 2, 6),
        ("", "auto", [LARGE] * 8, 8),
        ("", "auto", [LARGE, SMALL], 4),
        ("cuda:0", "auto", [LARGE, SMALL], 4),
    ],
)
def test_slots_go_by_the_gpus_that_work_and_by_the_cores(monkeypatch, device, per_gpu, gpus, n_slots):
    monkeypatch.setattr(slot_count, "n_cores", lambda: 7)
    os.environ.update(KEIRIN_SLOTS_PER_GPU=per_gpu, KEIRIN_DEVICE=device)
    assert slot_count.n_slots(Settings.from_environment(), gpus) == n_slots


def test_the_kernel_runs_on_a_device_that_works():
    assert gpu_check.problem_of(torch.device("cpu")) is None


def test_a_slot_whose_gpu_fails_takes_the_next_that_works(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 3)
    monkeypatch.setattr(gpu_check, "problem_of", lambda device: "too old" if device.index == 1 else None)
    assert [devices.working_gpu(slot, None)[0].index for slot in range(4)] == [0, 2, 2, 0]


@WITHOUT_GPU
def test_a_gpu_that_is_counted_but_runs_no_kernel_gives_way_to_the_cpu_unless_it_was_asked_for(monkeypatch, capsys):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    assert (devices.claim_device(0).type, code_devices.claim(0, None)) == ("cpu", "cpu")
    assert "runs on the CPU, since the GPU cannot be used: " in capsys.readouterr().out
    for claim in (devices.claim_device, code_devices.claim):
        with pytest.raises(InputError, match=r"KEIRIN_DEVICE is cuda, which cannot be used: \w"):
            claim(0, "cuda")


@WITHOUT_GPU
def test_mps_is_not_chosen_unasked(monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert devices.claim_device(0).type == "cpu"


def test_torch_knows_the_switch_that_spares_it_a_c_compiler():
    native = pytest.importorskip("torch._native.common_utils")
    os.environ.pop("TORCH_DISABLE_NATIVE_JIT", None)
    imports.torch_without_compiler()
    assert native.check_native_jit_disabled.__wrapped__()


@pytest.mark.parametrize(("device", "is_contiguous"), [("meta", True), ("cpu", False)])
def test_off_the_cpu_an_average_pool_gets_contiguous_maps(monkeypatch, device, is_contiguous):
    monkeypatch.setattr(torch.nn.functional, "avg_pool2d", lambda maps, *_: maps)
    maps = torch.empty(2, 3, 8, 8, device=device, memory_format=torch.channels_last)
    assert _AvgPool2d(3, 1, 1)(maps).is_contiguous() == is_contiguous
