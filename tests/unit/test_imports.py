"""A train slot loads nothing that would only delay its first chunk."""

import subprocess
import sys

TRAIN_SLOT = """
import sys
from keirin_worker.runtime.consumer import handlers

handlers("train")
print(*sys.modules)
"""


def test_a_train_slot_starts_with_torch_and_without_its_compiler_or_any_parser():
    modules = set(subprocess.check_output([sys.executable, "-c", TRAIN_SLOT], text=True).split())
    assert "torch" in modules
    assert not {"torch._dynamo", "pyarrow", "pandas", "lightgbm", "catboost"} & modules
