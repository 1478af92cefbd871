"""The learner that all nets share: resident tensors sliced by index, fused steps, one sync an epoch."""

from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray

from keirin import registry, tensorfile
from keirin.model.nets import build_net, load_weights, run_net, to_arrays
from keirin.spec.records import Definition
from keirin_worker.training.batches import Batches
from keirin_worker.training.optimisers import Optimiser
from keirin_worker.training.resident import ResidentDataset
from keirin_worker.training.schedules import learning_rate
from keirin_worker.training.seeds import derive_seed


class NetLearner:
    def __init__(self, definition: Definition, data: ResidentDataset, *, seed: int, threads: int = 1) -> None:
        training = definition.training
        assert training.loss is not None
        torch.set_num_threads(threads)
        self._data = data
        self._training = training
        self._seed = derive_seed(seed, definition.name)
        self._epoch = 0
        self._reseed()
        self._net = build_net(definition.family, definition.params, data.encoder.shape).to(data.device)
        self._loss = registry.losses.create(training.loss)
        self._optimiser = Optimiser(dict(self._net.named_parameters()), training)
        self._batches = Batches(len(data.train_targets), training.batch_size, seed=self._seed, device=data.device)
        self._steps_per_epoch = training.steps_per_epoch or self._batches.steps_per_pass

    def train_epoch(self, on_step: Callable[[], None]) -> float:
        first_step = self._epoch * self._steps_per_epoch
        self._epoch += 1
        self._reseed()
        self._net.train()
        inputs, targets = self._data.train_inputs, self._data.train_targets
        total, n_rows = torch.zeros((), device=self._data.device), 0
        batches = self._batches.between(first_step, first_step + self._steps_per_epoch)
        for step, rows in enumerate(batches, start=first_step):
            on_step()
            outputs = self._net(**{name: tensor.index_select(0, rows) for name, tensor in inputs.items()})
            loss = self._loss.compute(outputs, targets.index_select(0, rows))
            loss.backward()
            lr = learning_rate(self._training, step=step, steps_per_epoch=self._steps_per_epoch)
            self._optimiser.step(lr=lr, step=step)
            total.add_(loss.detach(), alpha=len(rows))
            n_rows += len(rows)
        return total.item() / n_rows

    def predict_validation(self) -> NDArray[np.float64]:
        with np.errstate(invalid="ignore"):  # the caller reports outputs that are not finite
            return self._data.encoder.predictions(run_net(self._net, self._data.validation_inputs))

    def weights(self) -> bytes:
        return tensorfile.dumps("weights", to_arrays(self._net.state_dict()))

    def checkpoint(self) -> bytes:
        # The epoch stands for the schedule and the random state, which both derive from it.
        tensors = {f"net.{name}": tensor for name, tensor in self._net.state_dict().items()}
        tensors |= {f"optimiser.{name}": tensor for name, tensor in self._optimiser.state().items()}
        return tensorfile.dumps("checkpoint", to_arrays(tensors), epoch=self._epoch)

    def restore(self, checkpoint: bytes) -> None:
        arrays, header = tensorfile.loads("checkpoint", checkpoint)
        load_weights(self._net, tensorfile.under("net.", arrays))
        for name, tensor in self._optimiser.state().items():
            tensor.copy_(torch.from_numpy(arrays[f"optimiser.{name}"]))
        self._epoch = header["epoch"]

    def _reseed(self) -> None:
        """Seed the generators that initialisation and dropout draw on."""
        seed = derive_seed(self._seed, "epoch", self._epoch)
        torch.default_generator.manual_seed(seed)
        # Not torch.manual_seed, which queues a call for each kind of device that is not in use.
        if self._data.device.type != "cpu":
            torch.get_device_module(self._data.device).manual_seed(seed)
