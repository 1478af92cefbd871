"""A loss plugin that can hang mid-epoch, so a test stops a race at a known point however slow the machine is."""

import os
import threading
from itertools import count
from pathlib import Path

from keirin.losses.classification import CrossEntropy

_steps = count()


class Stalling(CrossEntropy):
    def compute(self, outputs, targets):
        if "STALL_FLAG" in os.environ and outputs.requires_grad and next(_steps) == 20:
            Path(os.environ["STALL_FLAG"]).touch()
            threading.Event().wait()
        return super().compute(outputs, targets)
