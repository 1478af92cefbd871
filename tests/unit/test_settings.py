import os
import sys

import pytest

from keirin.errors import InputError
from keirin.runtime import stack
from keirin.settings import Settings


def test_settings_reach_a_child_process_unchanged(home, monkeypatch):
    for settings in (Settings(home=home), Settings(home=home, task_events=True, slots_per_gpu=3, cache_gib=0.5)):
        for name, value in settings.to_environment().items():
            monkeypatch.setenv(name, value)
        assert Settings.from_environment() == settings


@pytest.mark.parametrize(
    ("name", "value"), [("LEASE_SECONDS", "0"), ("CACHE_GIB", "4G"), ("SLOTS_PER_GPU", "1.5"), ("TASK_EVENTS", "maybe")]
)
def test_a_bad_setting_is_named(monkeypatch, name, value):
    monkeypatch.setenv(f"KEIRIN_{name}", value)
    with pytest.raises(InputError, match=f'KEIRIN_{name} is "{value}"'):
        Settings.from_environment()


@pytest.mark.parametrize(("device", "n_slots"), [("", 6), ("cuda", 6), ("cuda:1", 2), ("cpu", 5)])
def test_a_worker_has_its_slots_for_each_gpu(monkeypatch, device, n_slots):
    monkeypatch.setattr(stack, "_count_gpus", lambda: 3)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(5), raising=False)
    monkeypatch.setenv("KEIRIN_SLOTS_PER_GPU", "2")
    monkeypatch.setenv("KEIRIN_DEVICE", device)
    assert stack.default_workers() == n_slots


def test_gpus_are_counted_by_torch_in_another_process(monkeypatch):
    import torch

    monkeypatch.setattr(stack.shutil, "which", lambda _: sys.executable)
    assert stack._count_gpus() == torch.cuda.device_count()
