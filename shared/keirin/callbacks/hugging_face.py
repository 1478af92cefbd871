"""Runs the epochs of a Hugging Face Trainer within `run.epochs`."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from transformers import TrainerCallback

from keirin.tuning.run import Run

_TIMINGS = ("_runtime", "_per_second", "_time")


class HuggingFaceCallback(TrainerCallback):
    """Evaluates after each epoch and reports that, as `eval_loss` and so on. It keeps the model and its schedule.

    `kept` are further objects for `run.epochs`. Give the Trainer `num_train_epochs=run.max_epochs`.
    """

    def __init__(self, run: Run, /, **kept: Any) -> None:
        self._run, self._kept = run, kept
        self._epochs: Iterator[int] = iter(())
        self._epoch = 0  # the run's. The Trainer's own count starts from nothing with every set-up
        self._n_begun = 0
        self._is_at_epochs_end = False

    def on_train_begin(self, args: Any, state: Any, control: Any, **parts: Any) -> None:
        self._epochs = self._run.epochs(
            model=parts["model"],
            optimizer=parts["optimizer"],  # accelerate's wrapper
            scheduler=parts["lr_scheduler"],
            scaler=getattr(parts["optimizer"], "scaler", None),
            progress=_Progress(state),
            **self._kept,
        )
        if hasattr(loader := parts["train_dataloader"], "set_epoch"):  # by which it shuffles
            loader.set_epoch = partial(self._set_epoch, loader.set_epoch)

    def on_epoch_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._epoch, self._is_at_epochs_end = next(self._epochs), False
        self._n_begun += 1

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        state.epoch += self._epoch - self._n_begun

    def on_epoch_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        control.should_evaluate = self._is_at_epochs_end = True
        control.should_training_stop |= self._epoch >= self._run.max_epochs

    def on_evaluate(self, args: Any, state: Any, control: Any, **parts: Any) -> None:
        if self._is_at_epochs_end:
            metrics = parts["metrics"].items()
            self._run.report(**{name: value for name, value in metrics if _is_score(name, value)})

    def on_train_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._is_at_epochs_end = False
        if self._epoch >= self._run.max_epochs:  # else it stopped by itself, and the function's end ends this epoch
            next(self._epochs, None)

    def _set_epoch(self, set_epoch: Any, _: int) -> None:
        set_epoch(self._epoch - 1)


class _Progress:
    """What of the Trainer's state bears on later epochs. Its history holds timings, and paths of one machine."""

    _KEYS = ("epoch", "global_step", "num_input_tokens_seen", "best_metric", "best_global_step")

    def __init__(self, state: Any) -> None:
        self._state = state

    def state_dict(self) -> dict[str, Any]:
        return {key: getattr(self._state, key) for key in self._KEYS}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        vars(self._state).update(saved)


def _is_score(name: str, value: Any) -> bool:
    return name != "epoch" and not name.endswith(_TIMINGS) and isinstance(value, int | float)
