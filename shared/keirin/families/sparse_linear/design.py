"""The matrix that the model is linear in. Training and prediction share this."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from keirin.data.encoding.raw_inputs import input_key
from keirin.families.sparse_linear.tfidf import Vocabulary
from keirin.plugins import TableShape, Target
from keirin.plugins.definition import Params
from keirin.plugins.learner import Arrays, Inputs
from keirin.plugins.shapes import Shape

Dense = NDArray[np.float32]

_MOST_WEIGHTS = 16_000_000  # of the n-grams
_TABLE_WEIGHT = np.float32(0.3)  # of each of a table's own inputs, where all of a text's n-grams weigh about 1
_FURTHEST = 5  # deviations
_LOGITS_PER_MARGIN = {"binary": 3, "multiclass": 4, "multilabel": 4, "regression": 1}  # calibration does the rest


class Rows(NamedTuple):
    sparse: sparse.csr_array
    dense: Dense  # its last column is all ones


class Design:
    def __init__(self, params: Params, shape: Shape, arrays: Arrays) -> None:
        assert isinstance(shape, TableShape)
        self.arrays, self._shape, self._feature_weight = arrays, shape, params["feature_weight"]
        texts = (input_key("text", one["column"]) for one in params["inputs"] if one["kind"] == "text")
        self._texts = list(dict.fromkeys(texts))

    @classmethod
    def fit(cls, params: Params, shape: Shape, inputs: Inputs, features: Sequence[Dense]) -> tuple[Self, Rows]:
        design, ngrams = cls(params, shape, {}), []
        for place, key in enumerate(design._texts):
            vocabulary, matrix = Vocabulary.fit(inputs[key], _MOST_WEIGHTS // max(shape.d_out, 8) // len(design._texts))
            design.arrays |= {f"text{place}.{name}": array for name, array in vocabulary._asdict().items()}
            ngrams.append(matrix)
        for place, block in enumerate(features):
            variances = block.var(axis=0)  # one that hardly varies must not be blown up
            scales = np.sqrt(variances + 0.1 * variances.mean() + 1e-12)
            design.arrays |= {f"features{place}.means": block.mean(axis=0), f"features{place}.scales": scales}
        return design, design._joined(inputs, ngrams, features)

    def rows(self, inputs: Inputs, features: Sequence[Dense]) -> Rows:
        def vocabulary(place: int) -> Vocabulary:
            return Vocabulary(*(self.arrays[f"text{place}.{name}"] for name in Vocabulary._fields))

        ngrams = [vocabulary(place).matrix(inputs[key]) for place, key in enumerate(self._texts)]
        return self._joined(inputs, ngrams, features)

    def _joined(self, inputs: Inputs, ngrams: list[sparse.csr_array], features: Sequence[Dense]) -> Rows:
        shape, n_rows, dense = self._shape, len(next(iter(inputs.values()))), []
        codes = inputs.get("categorical", np.zeros((n_rows, 0), np.int64)) + np.cumsum([0, *shape.cardinalities])[:-1]
        one_hot = (np.full(codes.size, _TABLE_WEIGHT), codes.ravel(), np.arange(n_rows + 1) * codes.shape[1])
        categories = sparse.csr_array(one_hot, shape=(n_rows, sum(shape.cardinalities)))
        if n_numbers := shape.n_numeric - shape.n_ngrams:
            dense.append(inputs["numeric"][:, :n_numbers].clip(-_FURTHEST, _FURTHEST) * _TABLE_WEIGHT)
        for place, block in enumerate(features):
            scaled = (block - self.arrays[f"features{place}.means"]) / self.arrays[f"features{place}.scales"]
            dense.append(scaled * (self._feature_weight / np.linalg.norm(scaled, axis=1, keepdims=True).clip(1e-6)))
        ones = np.ones((n_rows, 1), np.float32)
        return Rows(sparse.hstack([*ngrams, categories], format="csr"), np.hstack([*dense, ones], dtype=np.float32))


def outputs_of(rows: Rows, weights: Arrays, target: Target) -> Dense:
    """Without BLAS, whose last bits follow its threads. Two classes have one margin, that of the second."""
    of_sparse, of_dense = np.split(weights["weight"], [rows.sparse.shape[1]])
    margins = rows.sparse @ of_sparse + np.einsum("ij,jk->ik", rows.dense, of_dense)
    return np.pad(margins * _LOGITS_PER_MARGIN[target.task], ((0, 0), (target.d_out - margins.shape[1], 0)))
