"""Boosted symmetric trees, from CatBoost (Prokhorenkova et al., 2018). Only training needs that library."""

from collections.abc import Mapping, Sequence
from functools import partial
from importlib.util import find_spec
from typing import Any

from keirin.boosting.schema import BoostingSchema
from keirin.checks import number, whole
from keirin.errors import UnavailableError
from keirin.families.boosted import BoostedFamily
from keirin.learning.context import ChunkContext, MemberContext
from keirin.learning.latency import latency
from keirin.plugins import Definition, Fold, Learner, TableShape
from keirin.plugins.definition import Params
from keirin.plugins.learner import Arrays, Predict


def is_installed() -> bool:
    return find_spec("catboost") is not None


class CatBoostSchema(BoostingSchema):
    target_encoding_from = whole(
        2,
        load_default=4,
        allow_none=True,
        doc="A column with this many categories or more also gets the mean label of each.",
    )
    depth = whole(1, 12, load_default=6, doc="The levels of a tree. All nodes of a level make the same split.")
    row_share = number(
        above=0,
        most=1,
        load_default=0.8,
        doc="The share of the rows that a round sees. With up to two classes, it favours those with large errors.",
    )
    l2 = number(least=0, load_default=3.0, doc="The penalty on a leaf's value.")
    max_bins = whole(3, 255, load_default=255, doc="The bins of a numeric column.")
    split_noise = number(
        least=0,
        load_default=1.0,
        doc="How much chance is added to the scores of splits. CatBoost calls it `random_strength`.",
    )


class CatBoost(BoostedFamily):
    schema = CatBoostSchema
    onnx_forest = "keirin.families.catboost.onnx_nodes:OnnxSymmetricTrees"
    space: Mapping[str, Any] = {
        "learning_rate": {"float": [0.04, 0.2], "log": True},
        "depth": {"integer": [4, 8]},
        "column_share": {"float": [0.3, 1]},
        "l2": {"float": [0.5, 20], "log": True},
        "split_noise": {"float": [0.2, 5], "log": True},
        "category_pairs": [0, 8],
        "arithmetic_features": [0, 16],
    }

    def keeps_directions(self, params: Params, loss: str | None) -> bool:
        return True

    def learner(self, definition: Definition, fold: Fold, context: ChunkContext) -> Learner:
        if not is_installed():
            raise UnavailableError("The family catboost needs its library: pip install 'keirin[catboost]'.")
        from keirin.families.catboost.learner import CatBoostLearner

        return CatBoostLearner(definition, fold, context)

    def open(self, params: Params, weights: Arrays, context: MemberContext) -> Predict:
        from keirin.boosting.link import Link
        from keirin.families.catboost.forest import Forest

        assert isinstance(context.shape, TableShape)
        return Forest(weights, context.shape, Link.of(params, context.target))

    def measure(self, name: str, definition: Definition, folds: Sequence[Fold], context: ChunkContext) -> float:
        """As if they trained to their last epoch."""
        params, fold, n_epochs = definition.params, folds[0], definition.last_epoch
        n_trees, n_margins = n_epochs * params["rounds_per_epoch"], fold.shape.d_out if fold.shape.d_out > 2 else 1
        if name == "parameters":
            return int(n_trees * (params["depth"] + 2 ** params["depth"] * n_margins))
        if name == "flops":
            return int(len(folds) * n_trees * (params["depth"] + n_margins))
        learner = self.learner(definition, fold, context)
        learner.train_epoch(1)
        from keirin.data.encoding.raw_inputs import first_rows
        from keirin.families.catboost.forest import repeated

        weights = repeated(learner.weights(), n_epochs)
        if name == "size":
            return len(folds) * sum(array.nbytes for array in weights.values())
        run = self.open(params, weights, MemberContext(shape=fold.shape, target=fold.target))
        return len(folds) * latency(partial(run, first_rows(fold.validation.inputs, 1)))
