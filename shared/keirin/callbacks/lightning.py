"""Runs a Lightning Trainer's epochs within `run.epochs`."""

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from keirin.errors import InputError
from keirin.tuning.run import Run

if "pytorch_lightning" in sys.modules and "lightning" not in sys.modules and not TYPE_CHECKING:
    import pytorch_lightning as pl  # its older name. A Trainer takes only callbacks of its own package
else:
    import lightning.pytorch as pl


class LightningCallback(pl.Callback):  # type: ignore[misc]
    """Reports all that the module logs, and keeps the module, its optimisers and schedulers, and the other callbacks.

    `kept` are further objects for `run.epochs`. Give the Trainer `max_epochs=run.max_epochs`.
    """

    def __init__(self, run: Run, /, **kept: Any) -> None:
        self._run, self._kept = run, kept
        self._epochs: Iterator[int] = iter(())
        self._is_within_epoch = False

    def on_train_start(self, trainer: Any, module: Any) -> None:
        if trainer.world_size > 1:
            raise InputError("A run has one device. Give the Trainer devices=1.")
        # A ModelCheckpoint's state is paths on one machine.
        others = [one for one in trainer.callbacks if not isinstance(one, pl.callbacks.Checkpoint | LightningCallback)]
        self._epochs = self._run.epochs(
            model=module,
            optimizers=list(trainer.optimizers),
            schedulers=[config.scheduler for config in trainer.lr_scheduler_configs],
            precision=trainer.precision_plugin,
            datamodule=trainer.datamodule,
            callbacks={one.state_key: one for one in others if not isinstance(one, pl.callbacks.Timer)},
            loop=_Counters(trainer.fit_loop),
            **self._kept,
        )

    def on_train_epoch_start(self, trainer: Any, module: Any) -> None:
        """Only now has the epoch before ended: Lightning steps some schedulers after its last hook."""
        self._advance(trainer)
        self._is_within_epoch = True

    def on_train_epoch_end(self, trainer: Any, module: Any) -> None:
        if trainer.current_epoch + 1 >= self._run.max_epochs:
            trainer.should_stop, trainer.fit_loop.min_epochs = True, 0

    def on_train_end(self, trainer: Any, module: Any) -> None:
        if trainer.current_epoch >= self._run.max_epochs:
            self._advance(trainer)
        else:  # it stopped by itself, so the function's end ends this epoch
            self._report(trainer)

    def _advance(self, trainer: Any) -> None:
        self._report(trainer)
        next(self._epochs, None)

    def _report(self, trainer: Any) -> None:
        if self._is_within_epoch:
            self._run.report(**trainer.callback_metrics)


class _Counters:
    """The Trainer's counts of epochs, batches and steps, as they stand between two epochs."""

    def __init__(self, loop: Any) -> None:
        self._loop = loop

    def state_dict(self) -> dict[str, Any]:
        state: dict[str, Any] = self._loop.state_dict()
        for counts in state["epoch_progress"].values():
            counts["ready"] = counts["completed"]  # the next epoch has been announced already
        return state

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._loop.load_state_dict(state)
        _as_if_unbroken(self._loop)


def _as_if_unbroken(loop: Any) -> None:
    """Lightning would take this for a restart within an epoch, and keep the batches that it has drawn already."""
    loop.on_iteration_done()
    for inner in vars(loop).values():
        if hasattr(inner, "on_iteration_done"):
            _as_if_unbroken(inner)
