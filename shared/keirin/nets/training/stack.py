"""Trains the folds of a small net as one, since such a net leaves a GPU waiting for Python to launch its kernels.

A step of all folds is one CUDA graph and one call of the optimiser. The folds' weights are not stacked into one tensor:
each fold fits its own encoding, so their shapes differ. A fold gets the same result in a stack as it would alone.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from time import perf_counter

import torch
from torch import Tensor, nn

from keirin.learning.context import ChunkContext
from keirin.learning.observed import N_SCORED, Observed
from keirin.nets.training.batches import Batches
from keirin.nets.training.cuda_graph import CudaGraph
from keirin.nets.training.gradients import Gradients
from keirin.nets.training.optimisers import Optimiser
from keirin.nets.training.schedules import learning_rate
from keirin.plugins.definition import Training

MOST_PARAMETERS = 2**22  # a larger net keeps a GPU busy by itself
_N_WARM_UPS = 3


@dataclass(frozen=True, kw_only=True)
class FoldNet:
    """What a stack needs of one fold's learner."""

    net: nn.Module
    gradients: Gradients
    optimiser: Optimiser
    batches: Batches
    steps_per_epoch: int
    seed_of_epoch: Callable[[int], int]
    training: Training
    context: ChunkContext


def stacked(folds: Sequence[FoldNet]) -> list["Stack"]:
    """One stack, unless the folds' batches differ or each must clip its gradients by their own norm."""
    paces = {(fold.steps_per_epoch, fold.batches.usual_size) for fold in folds}
    are_alike = len(paces) == 1 and folds[0].training.clip_norm is None
    return [Stack(folds)] if are_alike else [Stack([fold]) for fold in folds]


class Stack:
    def __init__(self, folds: Sequence[FoldNet]) -> None:
        first = folds[0]
        self._folds, self._training, self._steps_per_epoch = folds, first.training, first.steps_per_epoch
        self._nets, device = nn.ModuleList(fold.net for fold in folds), torch.device(first.context.device)
        self._optimiser = Optimiser.joined([fold.optimiser for fold in folds])
        self._totals = torch.zeros(len(folds), device=device)  # of the epoch's losses
        self._size = first.batches.usual_size
        self._rows = torch.zeros(len(folds), self._size, dtype=torch.int64, device=device)
        self._graph = CudaGraph(device, len(folds))
        self._warm_up()
        self._outputs = self._graph.capture(self._branches(self._rows.unbind()))
        self._captured_grads = [(parameter, parameter.grad) for parameter in self._nets.parameters()]
        self._nets.zero_grad()
        self._warm_up()  # a pass's last batch runs outside the graph, and must fit in memory beside it

    def train_epoch(self, epoch: int) -> list[tuple[float, Observed]]:
        """Each fold's loss, and what was seen of it."""
        first_step, end = (epoch - 1) * self._steps_per_epoch, epoch * self._steps_per_epoch
        scored_from = end - math.ceil(N_SCORED / self._training.batch_size)
        started = perf_counter()
        self._graph.seed([fold.seed_of_epoch(epoch) for fold in self._folds])
        self._nets.train()
        self._totals.zero_()
        taken, scored = [], []
        batches = zip(*(fold.batches.between(first_step, end) for fold in self._folds), strict=True)
        for step, rows in enumerate(batches, start=first_step):
            self._folds[0].context.on_step()
            outputs = self._differentiate(rows)
            taken.append([len(own) for own in rows])
            if step >= scored_from:
                scored.append([(own, output.clone()) for own, output in zip(rows, outputs, strict=True)])
            lr = learning_rate(self._training, step=step, steps_per_epoch=self._steps_per_epoch)
            self._optimiser.step(lr=lr, step=step)
        totals = self._totals.tolist()  # which waits for the device
        seconds = (perf_counter() - started) / len(self._folds)
        results = []
        for number, fold in enumerate(self._folds):
            own = [batch[number] for batch in scored]
            score = fold.context.train_score(*(torch.cat(part).cpu().numpy() for part in zip(*own, strict=True)))
            n_rows = sum(sizes[number] for sizes in taken)
            observed = Observed(n_rows=n_rows, seconds={"training": seconds}, train_score=score)
            results.append((totals[number] / n_rows, observed))
        return results

    def _differentiate(self, rows: Sequence[Tensor]) -> list[Tensor]:
        if any(len(own) != self._size for own in rows):  # the last batch of a pass
            return self._graph.run(self._branches(rows))
        torch.stack(list(rows), out=self._rows)
        self._graph.replay()
        for parameter, gradient in self._captured_grads:  # the optimiser clears them after each step
            parameter.grad = gradient
        return self._outputs

    def _branches(self, rows: Sequence[Tensor]) -> list[Callable[[], Tensor]]:
        def branch(fold: FoldNet, own: Tensor, total: Tensor) -> Tensor:
            loss, outputs = fold.gradients.set(own, 1.0)
            total.add_(loss, alpha=len(own))
            return outputs if outputs.ndim == 2 else outputs.mean(dim=0)

        return [partial(branch, *given) for given in zip(self._folds, rows, self._totals, strict=True)]

    def _warm_up(self) -> None:
        """CUDA's libraries must set themselves up before a capture. Batch norm's running means keep no trace of it."""
        buffers = [(buffer, buffer.clone()) for buffer in self._nets.buffers()]
        self._nets.train()
        try:
            for _ in range(_N_WARM_UPS):
                self._graph.run(self._branches(self._rows.unbind()))
                self._nets.zero_grad()
        finally:
            self._nets.zero_grad()
            for buffer, before in buffers:
                buffer.copy_(before)
