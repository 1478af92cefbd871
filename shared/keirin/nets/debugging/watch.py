"""Records each batch's loss, and stops at the first NaN or infinity, naming where it arose."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, NoReturn

import numpy as np
import torch
from torch import Tensor, nn

from keirin.learning.observed import DivergedError, Trace
from keirin.nets.debugging.heatmaps import heatmaps
from keirin.nets.debugging.layers import describe, layer_name, tensors_in

_MOST_LOSSES = 1000  # of an epoch; more are averaged
_MOST_MAPPED_EPOCHS = 100

_SUBJECTS = {
    "input": "the input of layer {}",
    "output": "the output of layer {}",
    "loss": "the loss on the output of layer {}",
    "gradient": "the gradient of layer {}",
    "weights": "a weight of layer {}",
}


class Watch:
    def __init__(self, net: nn.Module, *, n_epochs: int) -> None:
        self._net, self._n_epochs = net, n_epochs
        self._epoch = self._batch = 0
        self._losses: list[float] = []
        self._extras: Trace = {}
        self._ran: dict[str, nn.Module] = {}  # in the order in which they first returned
        self._last_layer = layer_name("")
        self._hooks: list[Any] = []

    @property
    def trace(self) -> Trace:
        every = max(-(-len(self._losses) // _MOST_LOSSES), 1)
        means = (np.mean(self._losses[at : at + every]) for at in range(0, len(self._losses), every))
        return {"batches": {"every": every, "losses": [float(f"{mean:.5g}") for mean in means]}, **self._extras}

    def begin_epoch(self, epoch: int, graph: list[dict[str, Any]] | None) -> None:
        self._epoch, self._batch, self._losses, self._extras = epoch, 0, [], {"graph": graph} if graph else {}
        self._hooks = self._hooks or [
            module.register_forward_hook(partial(self._after_layer, layer_name(name)), with_kwargs=True)
            for name, module in self._net.named_modules()
        ]

    def begin_batch(self, inputs: dict[str, Tensor] | None = None) -> None:
        """A step that calls no module gives its `inputs`, which then pass the hooks in a run that leaves no trace."""
        self._batch += 1
        if inputs is not None:
            before = [(buffer, buffer.clone()) for buffer in self._net.buffers()]
            with torch.no_grad(), torch.random.fork_rng(devices=[]):
                self._net(**inputs)
            for buffer, content in before:
                buffer.copy_(content)

    def after_backward(self, loss: Tensor, *, is_last: bool) -> None:
        if not _are_finite([loss]):
            self._stop(self._last_layer, "loss")
        self._losses.append(loss.item())
        for name, parameters in reversed(list(self._with_parameters())):  # the way that gradients flow
            if not _are_finite(parameter.grad for parameter in parameters if parameter.grad is not None):
                self._stop(name, "gradient")
        stride = -(-self._n_epochs // _MOST_MAPPED_EPOCHS)
        if is_last and (self._epoch % stride == 0 or self._epoch in (1, self._n_epochs)):
            self._extras["heatmaps"] = heatmaps(self._net)

    def after_step(self) -> None:
        for name, parameters in self._with_parameters():
            if not _are_finite(parameters):
                self._stop(name, "weights")

    def _with_parameters(self) -> Iterator[tuple[str, list[nn.Parameter]]]:
        never_called = {layer_name(name): module for name, module in self._net.named_modules()}
        for name, module in (self._ran | never_called).items():
            if parameters := list(module.parameters(recurse=False)):
                yield name, parameters

    def _after_layer(self, name: str, module: nn.Module, arguments: Any, options: Any, output: Any) -> None:
        self._ran[name] = module
        if next(module.children(), None) is None:
            self._last_layer = name
        if not _are_finite(tensors_in(output)):
            self._stop(name, "output" if _are_finite(tensors_in([arguments, options])) else "input")

    def _stop(self, layer: str, part: str) -> NoReturn:
        subject = _SUBJECTS[part].format(describe(layer, self._net))
        when = f"in batch {self._batch}" if self._net.training else f"in validation, after batch {self._batch}"
        fault = {"layer": layer, "part": part, "epoch": self._epoch, "batch": self._batch}
        raise DivergedError(f"{subject} became NaN or infinite {when}; try a lower lr", self.trace | {"fault": fault})


def _are_finite(tensors: Iterable[Tensor]) -> bool:
    return all(bool(torch.isfinite(tensor).all()) for tensor in tensors if tensor.is_floating_point())
