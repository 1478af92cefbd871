"""`keirin.Run`: all that a user's training function sees of Keirin."""

import math
import random
from collections.abc import Iterator, Mapping
from copy import deepcopy
from typing import Any

import numpy as np
import torch

from keirin.errors import InputError, quoted
from keirin.learning.seeds import derive_seed
from keirin.limits import REPORTED_FIGURES
from keirin.spec.records import Race
from keirin.tuning.kept import Kept

Figures = dict[str, float]


class Run:
    """One definition's training, which your function is called with.

    `params` is a dict of its parameters, and `name` its name. `device` is `"cpu"` or `"cuda"`, or what
    `KEIRIN_DEVICE` names, and the worker's other GPUs are hidden. A learning rate's schedule should span
    `max_epochs`.

    Make one yourself to call your function with no race, as in a debugger. That seeds Python, numpy and torch, and
    `reports` gathers what each epoch reports. With a definition's `name` and `params`, its job's `seed` and
    `max_epochs`, and as many threads, it trains as that definition did.
    """

    def __init__(
        self,
        params: Mapping[str, Any] | None = None,
        *,
        name: str = "run",
        seed: int = 0,
        max_epochs: int = Race.max_epochs,
        device: str | None = None,
    ) -> None:
        self.params: dict[str, Any] = deepcopy(dict(params or {}))
        self.name, self.max_epochs = name, max_epochs
        self.device = device or ("cuda" if torch.cuda.is_available() else "cpu")
        self.reports: list[Figures] = []
        self._seed, self._epoch = derive_seed(seed, name), 0
        self._kept: Kept | None = None
        self._figures: Figures = {}
        self._has_left_loop = False
        seed_everything(self._seed)

    def epochs(self, /, *unnamed: Any, **kept: Any) -> Iterator[int]:
        """Count the epochs, from 1 to `max_epochs`. Between any two, the run may be paused and go on elsewhere.

        Pass all that changes from one epoch to the next. It is saved, and restored in place before the loop goes on.
        """
        if unnamed:
            raise InputError("Give each object a name, as in run.epochs(net=net). race.max_epochs counts the epochs.")
        if self._kept is not None:
            raise InputError("run.epochs was called a second time. A function has one loop of epochs.")
        self._kept = Kept(kept)
        self._restore(self._kept)
        return self._loop()

    def report(self, /, *unnamed: Any, **figures: Any) -> None:
        """Report numbers for this epoch, the race's score among them. Several calls add up."""
        if unnamed:
            raise InputError("Give each figure a name, as in run.report(accuracy=0.9) or run.report(**figures).")
        if self._has_left_loop:  # these would pass for the last epoch's
            return
        self._figures |= {name: _as_number(name, value) for name, value in figures.items()}
        if len(self._figures) > REPORTED_FIGURES:
            raise InputError(f"An epoch may report {REPORTED_FIGURES} figures, and this one has {len(self._figures)}.")

    def _loop(self) -> Iterator[int]:
        try:
            while self._goes_on():
                self._epoch, self._figures = self._epoch + 1, {}
                seed_everything(derive_seed(self._seed, self._epoch))
                yield self._epoch
                self._end_epoch()
        finally:
            self._has_left_loop = True

    def _restore(self, kept: Kept) -> None:
        """Without a race there is nothing to go on from."""

    def _goes_on(self) -> bool:
        return self._epoch < self.max_epochs

    def _end_epoch(self) -> None:
        if not self._figures:
            raise InputError(f"Epoch {self._epoch} reported nothing. Call run.report(NAME=…) in every epoch.")
        self.reports.append(self._figures)
        self._figures = {}


def seed_everything(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed % 2**32)
    # Not torch.manual_seed, which formats the whole stack for each kind of device that has not been started.
    torch.default_generator.manual_seed(seed)
    if accelerator := torch.accelerator.current_accelerator():
        torch.get_device_module(accelerator).manual_seed(seed)


def _as_number(name: str, value: Any) -> float:
    if not (0 < len(name) <= 200 and name.isprintable()):
        raise InputError(f"{quoted(name)} cannot name a figure. Use 1 to 200 printable characters.")
    if isinstance(value, torch.Tensor | np.ndarray) and math.prod(value.shape) == 1:
        value = value.item()
    if not isinstance(value, int | float | np.integer | np.floating):
        raise InputError(f"{name} must be one number, and is of type {type(value).__name__}.")
    if not math.isfinite(value):
        raise InputError(f"{name} is {'NaN' if math.isnan(value) else 'infinite'}.")
    return float(value)
