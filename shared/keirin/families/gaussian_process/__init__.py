"""A Gaussian process with a learnt scale for each column (Rasmussen and Williams, 2006), one for each cell of rows.

Classes are learnt as a regression on their one-hot codes.
"""

from collections.abc import Mapping
from typing import Any

from keirin.checks import whole
from keirin.families.instances import INSTANCE_SPACE, InstanceFamily, InstanceSchema


class GaussianProcessSchema(InstanceSchema):
    cell_rows = whole(
        128,
        4096,
        load_default=768,
        doc="The rows in a cell, whose cost grows as their cube. A row is answered from the nearest cell.",
    )


class GaussianProcess(InstanceFamily):
    schema = GaussianProcessSchema
    net = "keirin.families.gaussian_process.net:GaussianProcessNet"
    learner_class = "keirin.families.gaussian_process.learner:GaussianProcessLearner"
    onnx_answer = "keirin.families.gaussian_process.onnx_nodes:answer"
    space: Mapping[str, Any] = {**INSTANCE_SPACE, "batch_rows": [128, 256, 512], "cell_rows": [768, 1536]}
