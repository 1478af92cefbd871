"""A linear SVM, or ridge regression, on all n-grams of the texts, any frozen features, and a table's own inputs.

Each epoch goes on under a weaker penalty, so the best epoch chooses the penalty. It predicts with NumPy and SciPy.
"""

from collections.abc import Mapping
from typing import Any

from keirin.checks import number, whole
from keirin.families.contents import FeaturizedFamily, InputsSchema
from keirin.learning.context import ChunkContext, MemberContext
from keirin.plugins import Definition, Fold, Learner
from keirin.plugins.definition import Params
from keirin.plugins.learner import Arrays, Predict


class SparseLinearSchema(InputsSchema):
    l2 = number(above=0, most=1e12, load_default=2.0, doc="The penalty in the first epoch.")
    l2_factor = number(above=0, most=1, load_default=0.4, doc="What each further epoch multiplies the penalty by.")
    steps = whole(1, 1000, load_default=15, doc="The steps of conjugate gradients in an epoch.")
    feature_weight = number(
        above=0, most=100, load_default=0.9, doc="How much the features count, where a text's n-grams count about 1."
    )
    kernel_weight = number(
        least=0,
        most=100,
        load_default=1.7,
        doc="How much it counts that a row's features are like those of up to 3,072 training rows, which the "
        "model then holds. With 0, it holds none.",
    )


class SparseLinear(FeaturizedFamily):
    schema = SparseLinearSchema
    losses = ("squared_hinge", "mse")
    space: Mapping[str, Any] = {"l2": {"float": [0.5, 8], "log": True}, "kernel_weight": {"float": [0.5, 3]}}

    def training(self, params: Params) -> dict[str, Any]:
        return {"epochs": 6, "patience": 2}

    def learner(self, definition: Definition, fold: Fold, context: ChunkContext) -> Learner:
        from keirin.families.sparse_linear.learner import SparseLinearLearner

        return SparseLinearLearner(definition.params, fold, context, self.featurizers(definition.params))

    def open(self, params: Params, weights: Arrays, context: MemberContext) -> Predict:
        from keirin.families.sparse_linear.design import Design, outputs_of
        from keirin.featurizers import open_stored

        design, runs = Design(params, context.shape, weights), open_stored(self.featurizers(params), context)
        return lambda inputs: outputs_of(design.rows(inputs, [run(inputs) for run in runs]), weights, context.target)
