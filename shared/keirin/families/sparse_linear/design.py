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
_MOST_LANDMARKS, _MOST_LIKENESSES = 3072, 64_000_000  # of one featurizer, and in all training rows
_SHARPNESS = 2
_LOGITS_PER_MARGIN = {"binary": 3, "multiclass": 4, "multilabel": 4, "regression": 1}  # calibration does the rest


class Rows(NamedTuple):
    sparse: sparse.csr_array
    dense: Dense  # it ends with the likenesses to each featurizer's landmarks, and then a column of ones


class Design:
    def __init__(self, params: Params, shape: Shape, arrays: Arrays) -> None:
        assert isinstance(shape, TableShape)
        self.arrays, self._shape, self._params = arrays, shape, params
        texts = (input_key("text", one["column"]) for one in params["inputs"] if one["kind"] == "text")
        self._texts = list(dict.fromkeys(texts))

    @classmethod
    def fit(
        cls, params: Params, shape: Shape, inputs: Inputs, features: Sequence[Dense], widths: Sequence[int]
    ) -> tuple[Self, Rows]:
        """Likeness is judged by the first `widths` columns of each block of `features`."""
        design, ngrams = cls(params, shape, {}), []
        for place, key in enumerate(design._texts):
            vocabulary, matrix = Vocabulary.fit(inputs[key], _MOST_WEIGHTS // max(shape.d_out, 8) // len(design._texts))
            design.arrays |= {f"text{place}.{name}": array for name, array in vocabulary._asdict().items()}
            ngrams.append(matrix)
        for place, (block, width) in enumerate(zip(features, widths, strict=True)):
            variances = block.var(axis=0)  # one that hardly varies must not be blown up
            scales = np.sqrt(variances + 0.1 * variances.mean() + 1e-12)
            design.arrays |= {f"features{place}.means": block.mean(axis=0), f"features{place}.scales": scales}
            most = min(_MOST_LANDMARKS, _MOST_LIKENESSES // len(block) // len(features), len(block))
            rows = np.linspace(0, len(block) - 1, most if params["kernel_weight"] else 0).astype(np.int64)
            design.arrays[f"features{place}.landmarks"] = _unit(design._scaled(place, block[rows])[:, :width])
        return design, design._joined(inputs, ngrams, features)

    def rows(self, inputs: Inputs, features: Sequence[Dense]) -> Rows:
        def vocabulary(place: int) -> Vocabulary:
            return Vocabulary(*(self.arrays[f"text{place}.{name}"] for name in Vocabulary._fields))

        ngrams = [vocabulary(place).matrix(inputs[key]) for place, key in enumerate(self._texts)]
        return self._joined(inputs, ngrams, features)

    def kernels(self, n_blocks: int) -> list[Dense]:
        """Of each featurizer, the likenesses of its landmarks to each other."""
        return [_likeness(marks, marks) for marks in (self.arrays[f"features{n}.landmarks"] for n in range(n_blocks))]

    def _scaled(self, place: int, block: Dense) -> Dense:
        return np.asarray((block - self.arrays[f"features{place}.means"]) / self.arrays[f"features{place}.scales"])

    def _joined(self, inputs: Inputs, ngrams: list[sparse.csr_array], features: Sequence[Dense]) -> Rows:
        shape, n_rows, dense = self._shape, len(next(iter(inputs.values()))), []
        codes = inputs.get("categorical", np.zeros((n_rows, 0), np.int64)) + np.cumsum([0, *shape.cardinalities])[:-1]
        one_hot = (np.full(codes.size, _TABLE_WEIGHT), codes.ravel(), np.arange(n_rows + 1) * codes.shape[1])
        categories = sparse.csr_array(one_hot, shape=(n_rows, sum(shape.cardinalities)))
        if n_numbers := shape.n_numeric - shape.n_ngrams:
            dense.append(inputs["numeric"][:, :n_numbers].clip(-_FURTHEST, _FURTHEST) * _TABLE_WEIGHT)
        scaled = [self._scaled(place, block) for place, block in enumerate(features)]
        dense += [_unit(block) * self._params["feature_weight"] for block in scaled]
        for place, block in enumerate(scaled):
            marks = self.arrays[f"features{place}.landmarks"]
            dense.append(_likeness(_unit(block[:, : marks.shape[1]]), marks) * self._params["kernel_weight"])
        ones = np.ones((n_rows, 1), np.float32)
        return Rows(sparse.hstack([*ngrams, categories], format="csr"), np.hstack([*dense, ones], dtype=np.float32))


def _unit(rows: Dense) -> Dense:
    return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-6))


def _likeness(rows: Dense, landmarks: Dense) -> Dense:
    """A Gaussian kernel of the direction, which lets the model bend around the landmarks."""
    return np.asarray(np.exp(_SHARPNESS * (np.einsum("ij,kj->ik", rows, landmarks) - 1)), np.float32)


def outputs_of(rows: Rows, weights: Arrays, target: Target) -> Dense:
    """Without BLAS, whose last bits follow its threads. Two classes have one margin, that of the second."""
    of_sparse, of_dense = np.split(weights["weight"], [rows.sparse.shape[1]])
    margins = rows.sparse @ of_sparse + np.einsum("ij,jk->ik", rows.dense, of_dense)
    return np.pad(margins * _LOGITS_PER_MARGIN[target.task], ((0, 0), (target.d_out - margins.shape[1], 0)))
