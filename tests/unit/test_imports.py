"""What makes imports quicker changes none of their results."""

import subprocess
import sys

IDLE_SLOT = """
import sys
from pathlib import Path
from keirin.runtime.broker import TRAIN_CHUNK
from keirin.settings import Settings
from keirin.store import Store
from keirin_worker.runtime.slot import Slot, SlotConfig
from keirin_worker.tasks.finalize import get_ready_if_idle

for name, n_waiting in (("busy", 1), ("idle", 0)):
    store = Store(Settings(home=Path(sys.argv[1], name)))
    for _ in range(n_waiting):
        store.broker.send(TRAIN_CHUNK, "task")
    get_ready_if_idle(Slot(store, SlotConfig(queue="train", index=0, name=name)))
    print(*(module in sys.modules for module in ("keirin_worker.packing.insights.document", "pyarrow", "pandas")))
"""


def test_a_train_slot_imports_what_packing_needs_only_while_no_task_waits(tmp_path):
    printed = subprocess.check_output([sys.executable, "-c", IDLE_SLOT, tmp_path], text=True)
    assert printed.splitlines() == ["False False False", "True True False"]
