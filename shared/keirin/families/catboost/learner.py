"""Grows symmetric trees with CatBoost.

It gets numbers alone. Its own counters of categories would be made anew in every epoch, cost several times as much as
the trees, and tie a model to the library.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from keirin.boosting.features import Matrix
from keirin.boosting.learner import BoostingLearner, Margins
from keirin.families.catboost.forest import SymmetricTrees
from keirin.learning.context import ChunkContext
from keirin.plugins import Definition, Fold
from keirin.plugins.learner import Arrays
from keirin.runtime import imports

with imports.gc_frozen(), imports.hiding("IPython", "ipywidgets", "polars"):  # unused, and slow to import
    import catboost

_MOST_CLASSES_FOR_NEWTON = 64  # its cost grows as their square
_MOST_SAMPLED_ROWS = 4096


class Binned(NamedTuple):
    """The pool holds bins' numbers, since CatBoost tells its thresholds only to six digits."""

    pool: catboost.Pool | None  # None if there is nothing to learn, which CatBoost would refuse
    edges: list[NDArray[np.float32]]  # for each column. A value's bin is the number of edges below it
    learnt: NDArray[np.int64]  # of the margins. CatBoost knows only the classes that it has rows of
    sample: Matrix  # rows to count in each leaf, which CatBoost does not tell of many classes


class CatBoostLearner(BoostingLearner[Binned]):
    def __init__(self, definition: Definition, fold: Fold, context: ChunkContext) -> None:
        super().__init__(definition, fold, context)
        self._trees = SymmetricTrees.blank(0, self._params["depth"], self._link.n_margins)

    def restore(self, checkpoint: Arrays) -> None:
        super().restore(checkpoint)
        self._trees = SymmetricTrees.from_arrays(checkpoint)

    def _grown(self) -> Arrays:
        return self._trees._asdict()

    def _bin(self, columns: Matrix) -> Binned:
        edges, threads = [], self._context.threads
        sample = columns[:: -(-len(columns) // _MOST_SAMPLED_ROWS)].copy()
        for column in columns.T:
            self._context.on_step()
            edges.append(bin_edges(column, self._params["max_bins"]))
            column[:] = np.where(np.isnan(column), 0, np.searchsorted(edges[-1], column))
        labels, learnt = self._link.labels(self._fold.train), np.zeros(1, np.int64)
        if not np.ptp(labels) or not np.ptp(columns, axis=0).any():
            return Binned(None, edges, learnt, sample)
        if self._link.n_margins > 1:
            learnt, labels = np.unique(labels, return_inverse=True)
        pool = catboost.Pool(columns, labels.astype(np.float32), weight=self._fold.train.weights, thread_count=threads)
        pool.quantize(border_count=254)
        return Binned(pool, edges, learnt, sample)

    def _grow(self, epoch: int) -> tuple[Margins, Callable[[Matrix], Margins]]:
        (pool, _, learnt, _), margins = self._rows.train, self._margins["train"].copy()
        if pool is None:
            self._trees = SymmetricTrees.blank(1, self._params["depth"], self._link.n_margins)
            return margins, self._trees.margins
        pool.set_baseline(margins[:, learnt])
        model, progress = catboost.CatBoost(self._settings(epoch)), _Progress(self._context.on_step)
        model.fit(pool, callbacks=[progress])
        if progress.error:
            raise progress.error
        predicted = model.predict(pool, "RawFormulaVal", thread_count=self._context.threads)
        margins[:, learnt] = predicted.reshape(len(margins), -1)
        added = self._trees_of(model)
        self._trees = SymmetricTrees.joined(self._trees, added)
        return margins, added.margins

    def _settings(self, epoch: int) -> dict[str, Any]:
        params, d_out = self._params, self._shape.d_out
        loss = "RMSE" if d_out == 1 else "Logloss" if d_out == 2 else "MultiClass"
        sampling = {"bootstrap_type": "Bernoulli" if d_out > 2 else "MVS", "subsample": params["row_share"]}
        monotone = (
            {"monotone_constraints": self._directions, "model_shrink_rate": 0} if self._context.directions else {}
        )
        return {
            **sampling,
            **monotone,
            "loss_function": f"Tweedie:variance_power={params['tweedie_power']}" if self._link.is_log else loss,
            "iterations": params["rounds_per_epoch"],
            "learning_rate": params["learning_rate"],
            "depth": params["depth"],
            "rsm": params["column_share"],
            "l2_leaf_reg": params["l2"],
            "random_strength": params["split_noise"],
            "random_seed": self._seed(epoch),
            "leaf_estimation_method": "Newton" if d_out <= _MOST_CLASSES_FOR_NEWTON else "Gradient",
            "leaf_estimation_iterations": 1,
            "boosting_type": "Plain",
            "boost_from_average": False,
            "has_time": True,  # which spares a shuffle
            "allow_const_label": True,
            "thread_count": self._context.threads,
            "allow_writing_files": False,
            "logging_level": "Silent",
        }

    def _trees_of(self, model: catboost.CatBoost) -> SymmetricTrees:
        _, edges, learnt, sample = self._rows.train
        trees = SymmetricTrees.blank(model.tree_count_, self._params["depth"], self._link.n_margins)
        values = np.split(model.get_leaf_values().reshape(-1, len(learnt)), model.get_tree_leaf_counts().cumsum()[:-1])
        for tree, leaves in enumerate(values):
            trees.leaves[tree][: len(leaves), learnt] = leaves
            for level, split in enumerate(model._get_tree_splits(tree, None)):  # such as "3, bin=12.5"
                column, border = split.split(", bin=")
                trees.columns[tree, level] = int(column)
                trees.thresholds[tree, level] = edges[int(column)][int(float(border))]
        trees.covers[:] = [np.bincount(row, minlength=trees.covers.shape[1]) for row in trees.leaf_numbers(sample)]
        return trees


def bin_edges(column: NDArray[np.float32], max_bins: int) -> NDArray[np.float32]:
    """Gaps have the first bin. The others hold about as many rows each, but a common value takes up only one."""
    values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    tops, n_bins = np.arange(len(values) - 1), max_bins - 1
    if len(values) > n_bins:
        filled = np.minimum(counts, counts.sum() / n_bins).cumsum()
        tops = np.intersect1d(tops, np.searchsorted(filled, filled[-1] * np.arange(1, n_bins) / n_bins))
    return np.concatenate([[-np.inf], values[tops] / 2 + values[tops + 1] / 2], dtype=np.float32)


class _Progress:
    """Holds back what `on_step` raises, which CatBoost would turn into an error of its own."""

    def __init__(self, on_step: Callable[[], None]) -> None:
        self._on_step = on_step
        self.error: Exception | None = None

    def after_iteration(self, _: object) -> bool:
        try:
            self._on_step()
        except Exception as error:
            self.error = error
        return self.error is None
