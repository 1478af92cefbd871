"""Trains a definition with a user's own function, in the slot's child process."""

import time
from collections.abc import Callable

from keirin.learning.observed import Observed
from keirin.planning.plan import Plan
from keirin.plugins import Definition
from keirin.tuning.process import CodeError, CodeProcess, Step
from keirin_worker.chunks.run import Epoch
from keirin_worker.race.merit import MeritScale
from keirin_worker.scheduler.warm_runs import Turn

Leg = tuple[Definition, int]  # a definition or a forebear of it, and the epoch that it trained to


class CodeTrainer:
    """`saved` gives the state to start from. Without it, the definition's run stands in the process, ready to go on."""

    def __init__(
        self,
        process: CodeProcess,
        plan: Plan,
        definition: Definition,
        turn: Turn,
        saved: Callable[[], bytes | None] | None,
    ) -> None:
        self.step: Step | None = None  # the latest
        self._process, self._plan, self._definition, self._turn, self._saved = process, plan, definition, turn, saved
        self._sign = MeritScale.of(plan).sign
        self._state: bytes | None = None  # after the latest epoch, once it has been asked for

    def train(self, number: int) -> Epoch | str:
        self._state, started, phases = None, time.monotonic(), {}
        if self._saved is not None:
            self.step, self._saved = self._process.start(self._definition, self._plan, self._saved()), None
            if not self.step.has_returned:
                phases["set-up"] = self._turn.to_set_up = time.monotonic() - started
                self._turn.trained, started = 0.0, time.monotonic()
        if self.step is None or not self.step.has_returned:
            self.step = self._process.train()
        if (figures := self.step.figures) is None:
            return f"its function returned after epoch {number - 1}"
        phases["training"] = seconds = time.monotonic() - started
        self._turn.trained += seconds
        return Epoch(
            number=number,
            train_loss=None,
            observed=Observed(seconds=phases),
            seconds=seconds,
            validation=figures,
            merit=self._sign * figures[self._plan.metric],
            ending=f"its function returned in epoch {number}" if self.step.has_returned else None,
        )

    def checkpoint(self) -> bytes:
        self._state = self._state or self._process.state()
        return self._state

    weights = checkpoint

    def finish(self) -> None:
        """After the last epoch, let the loop end and the function run on to its end."""
        if self.step and not self.step.has_returned:
            self.step = self._process.train()


def trained_again(process: CodeProcess, plan: Plan, legs: list[Leg]) -> bytes | None:
    """The state after the last leg, for a definition whose checkpoint is lost."""
    state, epoch = None, 0
    for definition, last in legs:
        step = process.start(definition, plan, state)
        while epoch < last and not step.has_returned:
            step, epoch = process.train(), epoch + 1
        if step.has_returned:
            raise CodeError("its state is lost, and its function ended early when it was trained again")
        state = process.state()
    return state
