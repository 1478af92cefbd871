"""An epoch learns the columns' scales on small batches, and then fits the model to all the rows that it holds."""

from typing import Generic, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from keirin.learning.context import ChunkContext
from keirin.learning.seeds import derive_seed
from keirin.nets.feeds import CPU, ArrayFeed
from keirin.nets.inference import run_net, to_arrays
from keirin.nets.instances.net import InstanceNet
from keirin.nets.instances.space import squared_distances
from keirin.nets.training.optimisers import Optimiser
from keirin.nets.training.sample import Sample
from keirin.plugins import Definition, Fold
from keirin.plugins.learner import Arrays

Net = TypeVar("Net", bound=InstanceNet)

_MOST_CELLS = 2**24  # of the held rows' inputs and labels
_BATCHES_PER_POOL = 64  # a batch is sought among so many rows at random
_LR = 0.2


class InstanceLearner(Generic[Net]):
    def __init__(self, net: Net, definition: Definition, fold: Fold, context: ChunkContext) -> None:
        torch.set_num_threads(context.threads)
        self.net, self._params, self._context = net, definition.params, context
        most_rows = max(_MOST_CELLS // (len(net.space.column) + self._numbers_per_label()), 100)
        self._sample = Sample.of(fold, most_rows=min(self._params["max_rows"], most_rows), seed=context.seed)
        self._inputs = net.space.encode(**self._sample.inputs)
        self._validation = ArrayFeed({name: fold.validation.inputs[name] for name in self._sample.inputs}, CPU)
        self._optimiser, self._is_fitted = Optimiser(net, definition.training), False

    def train_epoch(self, epoch: int) -> float:
        n_steps, space = self._params["steps"], self.net.space
        generator = torch.Generator().manual_seed(derive_seed(self._context.seed, "epoch", epoch))
        for step in range(n_steps):
            self._context.on_step()
            rows = self._batch(generator)
            loss = self._batch_loss(self._inputs[rows] * space.scales(), rows)
            (loss + self._params["shrinkage"] / len(self._inputs) * space.log_relevance.square().sum()).backward()
            lr = _LR * (1 - step / n_steps) / epoch
            self._optimiser.step(lr=lr, step=(epoch - 1) * n_steps + step)
        return self._fit()

    def validate(self) -> NDArray[np.float32]:
        return run_net(self._fitted(), self._validation, on_step=self._context.on_step)

    def weights(self) -> Arrays:
        return to_arrays(self._fitted().state_dict())

    def checkpoint(self) -> Arrays:
        """It holds no row, since the rest follows from the parameters."""
        return to_arrays(self._state())

    def restore(self, checkpoint: Arrays) -> None:
        for name, tensor in self._state().items():
            tensor.detach().copy_(torch.from_numpy(checkpoint[name]))
        self._is_fitted = False

    def _numbers_per_label(self) -> int:
        return 1

    def _batch_loss(self, points: Tensor, rows: Tensor) -> Tensor:
        """What the parameters descend: a mean over these rows."""
        raise NotImplementedError

    def _solve(self) -> float:
        """Fit the rest of the net to the points that it now holds, and return the loss of rows left out in turn."""
        raise NotImplementedError

    def _state(self) -> dict[str, Tensor]:
        return dict(self.net.named_parameters()) | self._optimiser.state()

    def _fitted(self) -> Net:
        if not self._is_fitted:
            self._fit()
        return self.net

    @torch.no_grad()
    def _fit(self) -> float:
        self.net.hold(self._inputs * self.net.space.scales())
        loss, self._is_fitted = self._solve(), True
        return loss

    @torch.no_grad()
    def _batch(self, generator: torch.Generator) -> Tensor:
        """The rows around a random one. Rows from all over would lie much further apart than the held ones do."""
        size = self._params["batch_rows"]
        pool = torch.randperm(len(self._inputs), generator=generator)[: size * _BATCHES_PER_POOL]
        if len(pool) <= size:
            return pool
        points = self._inputs[pool].mul_(self.net.space.scales())
        return pool[squared_distances(points[:1], points)[0].topk(size, largest=False).indices]
