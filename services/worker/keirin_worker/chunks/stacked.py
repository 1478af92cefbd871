"""KEIRIN_CUDA_GRAPHS: the folds' own learners validate and store, and a stack of their nets trains."""

from functools import cached_property

from keirin.learning.memory import is_out_of_memory
from keirin.learning.observed import Observed, together
from keirin.nets.training.learner import NetLearner
from keirin.nets.training.stack import Stack, stacked
from keirin_worker.chunks.folds import FoldedLearner


class StackedLearner(FoldedLearner):
    _did_not_fit = False

    def _train(self, epoch: int) -> tuple[float, Observed]:
        if not self._stacks:
            loss, observed = super()._train(epoch)
            observed.ran_out_of_memory |= self._did_not_fit
            return loss, observed
        losses, seen = zip(*(fold for stack in self._stacks for fold in stack.train_epoch(epoch)), strict=True)
        return sum(losses) / len(losses), together(seen)

    @cached_property
    def _stacks(self) -> list[Stack]:
        """Empty where the nets do not suit, or do not fit. The learners then train as ever, and may split batches."""
        nets = [net for one in self._learners if isinstance(one, NetLearner) and (net := one.for_stack())]
        try:
            return stacked(nets) if len(nets) == len(self._learners) else []
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
        self._did_not_fit = True
        for net in nets:
            net.net.zero_grad()
        return []
