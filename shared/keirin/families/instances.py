"""A family whose model holds its training rows, and predicts from those that lie near a row."""

from collections.abc import Mapping, Sequence
from functools import partial
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from keirin.checks import StrictSchema, number, whole
from keirin.families.base import BaseFamily
from keirin.families.net import NetFamily
from keirin.learning.context import ChunkContext, MemberContext
from keirin.nets.blocks.column_layout import FIXED_ENCODINGS
from keirin.nets.blocks.params import encoding_field
from keirin.plugins import Definition, Fold
from keirin.plugins.definition import Params
from keirin.plugins.learner import Arrays

if TYPE_CHECKING:
    from keirin.learning.onnx_graph import Graph

INSTANCE_SPACE = {
    "numeric_encoding": list(FIXED_ENCODINGS),
    "shrinkage": {"float": [0.1, 10], "log": True},
    "steps": [15, 30, 60],
}


class InstanceSchema(StrictSchema):
    numeric_encoding = encoding_field(FIXED_ENCODINGS, default="robust")
    steps = whole(
        0, 10_000, load_default=30, doc="The steps in an epoch of learning how much each column counts in the distance."
    )
    batch_rows = whole(16, 4096, load_default=128, doc="The rows in each of those steps.")
    shrinkage = number(least=0, most=1e6, load_default=5.0, doc="How strongly all columns are held to count alike.")
    max_rows = whole(
        100,
        200_000,
        load_default=100_000,
        doc="The most training rows that the model holds. A longer table is sampled, as is one of over 16 "
        "million cells.",
    )


class InstanceFamily(NetFamily):
    learner_class: str  # named as `net` is
    onnx_answer: str  # likewise: the net's `answer` as nodes
    is_net = False
    training_keys: Sequence[str] = BaseFamily.training_keys
    tasks, losses = BaseFamily.tasks, BaseFamily.losses
    holds_rows = True

    def training(self, params: Params) -> dict[str, Any]:
        return {"epochs": 1, "patience": 1}

    def learner(self, definition: Definition, fold: Fold, context: ChunkContext, **options: Any) -> Any:
        return resolve_name(self.learner_class)(self.build(definition.params, fold.shape), definition, fold, context)

    def to_onnx(
        self, params: Params, weights: Arrays, context: MemberContext, graph: "Graph", inputs: Mapping[str, str]
    ) -> str:
        """Only the encoding is traced. A trace would fix which cells answer."""
        from keirin.nets.instances import onnx_nodes
        from keirin.nets.probes import probe
        from keirin.nets.tracing import loaded_net

        net: Any = loaded_net(partial(self.build, params, context.shape), weights)
        made_up = partial(probe, partial(self.feed, params), params, context.shape)
        points = onnx_nodes.points_of(graph, net.space, inputs, made_up)
        return onnx_nodes.by_cell(graph, net, points, partial(resolve_name(self.onnx_answer), graph, net))

    def measure(self, name: str, definition: Definition, folds: Sequence[Fold], context: ChunkContext) -> float:
        """Every number that it holds counts as a parameter. Learning the scales changes none of the measures."""
        from keirin.nets.untrained import measure_net

        learner = self.learner(definition, folds[0], context)
        n_held = sum(array.size for array in learner.weights().values())
        if name == "parameters":
            return int(n_held)
        feed = partial(self.feed, definition.params)
        return len(folds) * measure_net(name, lambda: learner.net, feed, folds[0], context)
