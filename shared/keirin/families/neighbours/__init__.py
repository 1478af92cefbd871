"""Nearest neighbours, by a distance learnt as in neighbourhood components analysis (Goldberger et al., 2004)."""

from collections.abc import Mapping
from typing import Any

from keirin.checks import whole
from keirin.families.instances import INSTANCE_SPACE, InstanceFamily, InstanceSchema


class NeighboursSchema(InstanceSchema):
    max_neighbours = whole(
        1, 512, load_default=64, doc="The most rows that may vote. How many do is chosen on the training rows."
    )
    cell_rows = whole(
        512, 65_536, load_default=2048, doc="The rows in a cell. A row is answered from the nearest cell."
    )


class Neighbours(InstanceFamily):
    schema = NeighboursSchema
    net = "keirin.families.neighbours.net:NeighboursNet"
    learner_class = "keirin.families.neighbours.learner:NeighboursLearner"
    onnx_answer = "keirin.families.neighbours.onnx_nodes:answer"
    space: Mapping[str, Any] = {**INSTANCE_SPACE, "max_neighbours": [16, 64, 256]}
