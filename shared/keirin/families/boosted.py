"""A family of gradient boosting, whose learner builds on `keirin.boosting`."""

from collections.abc import Mapping
from dataclasses import replace
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from marshmallow import ValidationError

from keirin.families.base import BaseFamily
from keirin.learning.context import MemberContext
from keirin.plugins import Definition, TableShape
from keirin.plugins.definition import DefinitionSpec, Params
from keirin.plugins.learner import Arrays

if TYPE_CHECKING:
    from keirin.learning.onnx_graph import Graph

_GROWTH = 0.6  # the best number of rounds grows as this power of the rows


class BoostedFamily(BaseFamily):
    onnx_forest: str  # its `OnnxForest`, as an entry point names a class, so that ONNX is imported only to export
    is_thread_safe = True
    why_no_onnx = None

    def check(self, definition: DefinitionSpec) -> None:
        super().check(definition)
        if definition.params.get("tweedie_power") and (loss := definition.training.loss) not in (None, "mse"):
            raise ValidationError({"params": {"tweedie_power": [f"It aims at the mean, so it cannot go with {loss}."]}})

    def for_more_rows(self, definition: Definition, n_raced: int, n_rows: int) -> Definition:
        n_rounds = round(definition.params["rounds_per_epoch"] * (n_rows / n_raced) ** _GROWTH)
        return replace(definition, params={**definition.params, "rounds_per_epoch": n_rounds})

    def to_onnx(
        self, params: Params, weights: Arrays, context: MemberContext, graph: "Graph", inputs: Mapping[str, str]
    ) -> str:
        from keirin.boosting import onnx_nodes
        from keirin.boosting.features import Features
        from keirin.boosting.link import Link

        assert isinstance(context.shape, TableShape)
        forest: onnx_nodes.OnnxForest = resolve_name(self.onnx_forest)(weights)
        matrix = onnx_nodes.matrix(graph, Features.from_arrays(weights, context.shape), inputs, forest)
        margins = graph.op("Add", forest.margins(graph, matrix), weights["start"].astype("float64"))
        return onnx_nodes.outputs(graph, Link.of(params, context.target), margins)
