"""A train slot loads nothing that would only delay its first chunk."""

import subprocess
import sys
from importlib import import_module

import pytest

from keirin import deferred_imports, registry
from tests.support import plugins

TRAIN_SLOT = """
import sys
from keirin_worker.runtime.consumer import handlers

handlers("train")
print(*sys.modules)
import torch._dynamo  # which would fail, were the rest of torch not loaded first

torch.nn.functional.batch_norm(torch.empty(4, 3, device="meta"), None, None, training=True)
"""


def test_a_train_slot_starts_with_torch_and_without_its_compiler_or_any_parser():
    modules = set(subprocess.check_output([sys.executable, "-c", TRAIN_SLOT], text=True).split())
    assert "torch" in modules
    assert not {"torch._dynamo", "torch._refs", "pyarrow", "pandas", "lightgbm"} & modules


@pytest.mark.parametrize(
    "need",
    [lambda module: module.ANSWER, lambda _: import_module("dependant"), lambda _: registry.metrics.create("own")],
    ids=["an attribute", "a dependant", "a plugin"],
)
def test_a_deferred_module_runs_once_it_is_needed(need, tmp_path, monkeypatch):
    (tmp_path / "dear.py").write_text("ANSWER = 42")
    (tmp_path / "dependant.py").touch()
    monkeypatch.setattr(sys, "meta_path", list(sys.meta_path))
    monkeypatch.setattr(registry, "_load", registry._load.__wrapped__)
    with plugins.on_the_path(plugins.install(tmp_path, "own", {"keirin.metrics": {"own": "builtins:object"}})):
        deferred_imports.defer("dear", needed_by=["dependant"])
        module = import_module("dear")
        assert not hasattr(module, "__wrapped__") and "ANSWER" not in vars(module)
        need(module)
    sys.modules.pop("dependant", None)
    assert vars(sys.modules.pop("dear"))["ANSWER"] == 42
