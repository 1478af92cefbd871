"""Gradient-boosted trees, from LightGBM. An epoch is a fixed number of boosting rounds."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from marshmallow import ValidationError

from keirin.boosting.schema import BoostingSchema
from keirin.checks import flag, number, whole
from keirin.families.boosted import BoostedFamily
from keirin.learning.context import ChunkContext, MemberContext
from keirin.learning.latency import latency
from keirin.plugins import Definition, Fold, Learner, TableShape
from keirin.plugins.definition import DefinitionSpec, Params
from keirin.plugins.learner import Arrays, Predict
from keirin.runtime import imports
from keirin.targets import TASKS


class TreesSchema(BoostingSchema):
    leaves = whole(2, 2**17, load_default=31, doc="The most leaves in a tree.")
    max_depth = whole(1, 1000, load_default=None, allow_none=True, doc="The most levels in a tree.")
    min_rows_per_leaf = whole(load_default=20, doc="The fewest training rows in a leaf.")
    row_share = number(
        above=0, most=1, load_default=1.0, doc="The share of the rows that a round sees, drawn anew for each."
    )
    l2 = number(least=0, load_default=0.0, doc="The penalty on a leaf's value.")
    max_bins = whole(
        2,
        65_535,
        load_default=255,
        doc="The bins of a numeric column. On a few thousand rows, 63 is often as good, and quicker.",
    )
    extra_trees = flag(load_default=False, doc="Tries one random cut for each column, and not the best.")
    linear_leaves = flag(
        load_default=False,
        doc="Makes each leaf a linear model of the numbers that were split on the way to it. It cannot go "
        "with the loss `mae`.",
    )
    split_column_share = number(
        above=0, most=1, load_default=1.0, doc="The share of a tree's columns that a split sees, drawn anew for each."
    )


class Trees(BoostedFamily):
    schema = TreesSchema
    onnx_forest = "keirin.families.trees.onnx_nodes:OnnxTrees"
    losses = ("mse", "mae", "huber", "cross_entropy", "binary_cross_entropy")
    tasks = TASKS
    later_params: Mapping[str, Any] = {
        "target_encoding_from": None,
        "category_pairs": 0,
        "arithmetic_features": 0,
        "tweedie_power": None,
        "linear_leaves": False,
        "split_column_share": 1.0,
    }
    space: Mapping[str, Any] = {
        "learning_rate": {"float": [0.03, 0.2], "log": True},
        "leaves": {"integer": [4, 128], "log": True},
        "min_rows_per_leaf": {"integer": [2, 60], "log": True},
        "row_share": {"float": [0.6, 1]},
        "column_share": {"float": [0.25, 1]},
        "l2": {"float": [0.01, 30], "log": True},
        "max_bins": [63, 255],
        "extra_trees": [False, True],
        "linear_leaves": [False, True],
        "target_encoding_from": [4, 32],
        "category_pairs": [0, 8],
        "arithmetic_features": [0, 16],
    }

    def check(self, definition: DefinitionSpec) -> None:
        super().check(definition)
        if definition.params.get("linear_leaves") and definition.training.loss == "mae":
            raise ValidationError({"params": {"linear_leaves": ["They cannot go with the loss mae."]}})

    def keeps_directions(self, params: Params, loss: str | None) -> bool:
        """LightGBM would go past the bounds that it sets its leaves, to fit a line or a median."""
        return not params.get("linear_leaves") and loss != "mae"

    def learner(self, definition: Definition, fold: Fold, context: ChunkContext) -> Learner:
        imports.lightgbm_alone()
        from keirin.families.trees.learner import TreeLearner

        return TreeLearner(replace(definition, params={**self.later_params, **definition.params}), fold, context)

    def open(self, params: Params, weights: Arrays, context: MemberContext) -> Predict:
        from keirin.boosting.link import Link
        from keirin.families.trees.forest import Forest

        assert isinstance(context.shape, TableShape)
        return Forest(weights, context.shape, Link.of(params, context.target))

    def measure(self, name: str, definition: Definition, folds: Sequence[Fold], context: ChunkContext) -> float:
        """As if they trained to their last epoch, and all were as large as they may be or as the first are."""
        params, fold, n_epochs = definition.params, folds[0], definition.last_epoch
        n_trees = n_epochs * params["rounds_per_epoch"] * (fold.shape.d_out if fold.shape.d_out > 2 else 1)
        if name == "parameters":
            return int(n_trees * (2 * params["leaves"] - 1))
        if name == "flops":
            return int(len(folds) * n_trees * min(params["leaves"] - 1, params["max_depth"] or math.inf))
        learner = self.learner(definition, fold, context)
        learner.train_epoch(1)
        from keirin.data.encoding.raw_inputs import first_rows
        from keirin.families.trees.forest import repeated

        weights = repeated(learner.weights(), n_epochs)
        if name == "size":
            return len(folds) * sum(array.nbytes for array in weights.values())
        run = self.open(self.schema().load(params), weights, MemberContext(shape=fold.shape, target=fold.target))
        return len(folds) * latency(partial(run, first_rows(fold.validation.inputs, 1)))
