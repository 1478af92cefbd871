"""Adds to the learner of all nets a start that follows the data, and regularisation that fades."""

import math
from typing import Any

import torch

from keirin.families.realmlp.gradients import RealMlpGradients
from keirin.families.realmlp.net import RealMlpNet
from keirin.learning.context import ChunkContext
from keirin.learning.seeds import derive_seed
from keirin.nets.training.learner import NetLearner
from keirin.plugins import Definition, Fold

_N_ROWS_TO_START = 1024
_OF_QUANTITIES = ("mse", "mae", "huber")  # the losses whose outputs are in the targets' unit


class RealMlpLearner(NetLearner):
    _net: RealMlpNet

    def __init__(self, definition: Definition, fold: Fold, context: ChunkContext, **options: Any) -> None:
        super().__init__(definition, fold, context, gradients=RealMlpGradients, beta2=0.95, **options)
        self._dropout = definition.params["dropout"]

    def train_epoch(self, epoch: int) -> float:
        if epoch == 1:
            self._initialise()
        return super().train_epoch(epoch)

    def _anneal(self, progress: float) -> float:
        """Dropout and weight decay are flat for half of the training, and then fall to 0 along a cosine."""
        left = (1 + math.cos(math.pi * max(2 * progress - 1, 0))) / 2
        self._net.dropout.set_rate(self._dropout * left)
        return left

    def _initialise(self) -> None:
        """From the definition's own seed, so that all shards and ranks start alike."""
        torch.default_generator.manual_seed(derive_seed(self._context.seed, "start"))
        rows = torch.randperm(self._feed.n_rows)[:_N_ROWS_TO_START]
        self._net.initialise(**self._feed.take(rows.to(self._feed.rows_device)))
        if self._training.loss in _OF_QUANTITIES:
            targets = self._fold.target.encode(self._fold.train.labels)
            self._net.bounds.copy_(torch.tensor([targets.min(), targets.max()]))
