"""A family that only builds a PyTorch net, and leaves training, predicting and measuring to `keirin.nets`."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from marshmallow import ValidationError

from keirin import limits
from keirin.errors import InputError
from keirin.families.base import BaseFamily
from keirin.learning.context import ChunkContext, MemberContext
from keirin.plugins import Definition, Fold, Learner
from keirin.plugins.definition import DefinitionSpec, Params, TrainingSpec
from keirin.plugins.learner import Arrays, Inputs, Predict
from keirin.plugins.shapes import Shape
from keirin.targets import TASKS

if TYPE_CHECKING:
    from torch import Tensor, device
    from torch.nn import Module

    from keirin.learning.onnx_graph import Graph
    from keirin.nets.feeds import Feed

AUGMENTED = {"crop": 0.06, "flip": True, "cutout": 0.25}


class NetFamily(BaseFamily):
    net: str  # its class, as an entry point names one, so that torch is imported only to build it
    space: Mapping[str, Any] = {
        "lr": {"float": [0.0003, 0.02], "log": True},
        "weight_decay": {"float": [0.001, 0.5], "log": True},
    }
    training_keys: Sequence[str] = tuple(vars(TrainingSpec()))
    tasks: Sequence[str] = TASKS
    losses: Sequence[str] | None = None
    is_net = True
    why_no_onnx: str | None = None

    def build(self, params: Params, shape: Any) -> "Module":
        net: Module = resolve_name(self.net)(params, shape)
        return net

    def new_net(self, params: Params, shape: Shape) -> "Module":
        if (count := self.n_parameters(params, shape)) > limits.PARAMETERS:
            raise InputError(f"it has {count:,} parameters, and the limit is {limits.PARAMETERS:,}")
        return self.build(params, shape)

    def size_seen(self, params: Params, height: int, width: int) -> tuple[int, int]:
        """What images are shrunk to before the net sees them, which is cheapest while pixels are bytes."""
        return height, width

    def feed(
        self, params: Params, inputs: Inputs, device: "device", held: Callable[[], "Tensor | None"] = lambda: None
    ) -> "Feed":
        """`held` gives all the dataset's images, if they are on the device."""
        from keirin.data.encoding.raw_inputs import BYTES, IMAGES
        from keirin.nets.feeds import ArrayFeed, ByteFeed, ImageFeed

        if self.takes == "images":
            return ImageFeed(inputs[IMAGES], device, held(), self.size_seen(params, *inputs[IMAGES].pixels.shape[1:3]))
        if self.takes == "bytes":
            return ByteFeed(inputs[BYTES + (params["column"] or "")], params["max_bytes"], device)
        return ArrayFeed({name: inputs[name] for name in ("numeric", "categorical")}, device)

    def training_defaults(self, params: Params) -> dict[str, Any]:
        sees_pixels = self.takes == "images" and not self.featurizers(params)
        return {**(AUGMENTED if sees_pixels else {}), **self.training(params)}

    def check(self, definition: DefinitionSpec) -> None:
        super().check(definition)
        training, is_frozen = definition.training, bool(self.featurizers(definition.params))
        for key in AUGMENTED:
            if getattr(training, key) and (is_frozen or self.takes != "images"):
                why = (
                    "A frozen backbone sees each image only once."
                    if is_frozen
                    else f"{definition.family} takes no images."
                )
                raise ValidationError({"training": {key: [f"Nothing is augmented here. {why}"]}})
        if is_frozen and training.devices > 1:
            raise ValidationError({"training": {"devices": ["A frozen backbone's head trains on one device."]}})

    def for_more_rows(self, definition: Definition, n_raced: int, n_rows: int) -> Definition:
        """The same passes, in batches of like size: a last one of a few rows would leave batch norm's means askew."""
        training = definition.training
        steps = training.steps_per_epoch and round(training.steps_per_epoch * n_rows / n_raced)
        batch_size = math.ceil(n_rows / math.ceil(n_rows / training.batch_size))
        return replace(definition, training=replace(training, steps_per_epoch=steps, batch_size=batch_size))

    def learner(self, definition: Definition, fold: Fold, context: ChunkContext, **options: Any) -> Learner:
        from keirin.nets.training.learner import NetLearner

        build, feed = partial(self.new_net, definition.params, fold.shape), partial(self.feed, definition.params)
        return NetLearner(definition, fold, context, **{"build": build, "feed": feed, **options})

    def open(self, params: Params, weights: Arrays, context: MemberContext) -> Predict:
        from keirin.nets.inference import open_net

        return open_net(partial(self.new_net, params, context.shape), weights, partial(self.feed, params), context)

    def to_onnx(
        self, params: Params, weights: Arrays, context: MemberContext, graph: "Graph", inputs: Mapping[str, str]
    ) -> str:
        from keirin.nets.probes import probe
        from keirin.nets.tracing import loaded_net, traced

        net = loaded_net(partial(self.new_net, params, context.shape), weights)
        return graph.call(traced(net, partial(probe, partial(self.feed, params), params, context.shape)), inputs)

    def measure(self, name: str, definition: Definition, folds: Sequence[Fold], context: ChunkContext) -> float:
        from keirin.nets.untrained import measure_net

        params = definition.params
        if name == "parameters" and not self.backbones(params):  # whose weights only the built net can count
            return max(self.n_parameters(params, fold.shape) for fold in folds)
        n_nets = 1 if name == "parameters" or self.featurizers(params) else len(folds)
        build, feed = partial(self.new_net, params, folds[0].shape), partial(self.feed, params)
        return n_nets * measure_net(name, build, feed, folds[0], context)

    def score(self, name: str, definition: Definition, fold: Fold, context: ChunkContext) -> float:
        """Of the untrained net, for a search's filter."""
        from keirin.nets.untrained import score_net

        build, feed = partial(self.new_net, definition.params, fold.shape), partial(self.feed, definition.params)
        return score_net(name, build, feed, fold, context, loss=definition.training.loss)
