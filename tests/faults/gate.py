"""Plugins that let a test ration training steps, so that no race ends before its fault, however slow the test."""

import mmap
import os
import shutil
import signal
import time
from pathlib import Path

from keirin.families.sparse_linear import SparseLinear
from keirin.featurizers import ColumnFeaturizer
from keirin.losses.classification import CrossEntropy

_TAKEN, _ALLOWED = range(2)


class Gate:
    """Two counters in a mapped file. Taking a step takes no lock, since a frozen worker would keep it."""

    def __init__(self, path):
        with Path(path).open("r+b") as file:
            self._counters = memoryview(mmap.mmap(file.fileno(), 0)).cast("q")

    def allow(self, n_steps):
        """So many more, for all workers together."""
        self._counters[_ALLOWED] = self._counters[_TAKEN] + n_steps

    def open(self):
        self.allow(2**40)

    def take_step(self):
        while self._counters[_TAKEN] >= self._counters[_ALLOWED]:
            time.sleep(0.01)
        self._counters[_TAKEN] += 1


class Gated(CrossEntropy):
    def __init__(self):
        self._gate = Gate(os.environ["FAULT_GATE"])

    def compute(self, outputs, targets):
        if outputs.requires_grad:  # else it is the validation loss
            self._gate.take_step()
        return super().compute(outputs, targets)


class Deadly(CrossEntropy):
    def compute(self, outputs, targets):
        os.kill(os.getpid(), signal.SIGKILL)


class GatedFeaturizer(ColumnFeaturizer):
    def n_pieces(self, n_rows):
        return 4

    def open(self, context):
        Gate(os.environ["FAULT_GATE"]).take_step()
        return super().open(context)


class OnGatedFeatures(SparseLinear):
    def featurizers(self, params):
        return [GatedFeaturizer(**vars(one)) for one in super().featurizers(params)]


def install(folder):
    """Return a shut gate, and the environment in which a service finds it and the plugins."""
    metadata = folder / "fault_gate-0.dist-info"
    metadata.mkdir(parents=True)
    (metadata / "METADATA").write_text("Name: fault-gate\nVersion: 0\n")
    (metadata / "entry_points.txt").write_text(
        "[keirin.losses]\ngated = fault_gate:Gated\ndeadly = fault_gate:Deadly\n"
        "[keirin.families]\non_gated_features = fault_gate:OnGatedFeatures\n"
    )
    shutil.copy(__file__, folder / "fault_gate.py")
    (folder / "gate").write_bytes(bytes(16))
    return Gate(folder / "gate"), {"PYTHONPATH": str(folder), "FAULT_GATE": str(folder / "gate")}
