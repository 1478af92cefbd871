"""Principal components of each input's features, added to a table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from keirin import tensorfile
from keirin.plugins import TableShape
from keirin.plugins.learner import Arrays, Inputs
from keirin.plugins.shapes import Shape

Features = NDArray[np.float32]

_PREFIX = "keirin.components."
_EDGES = (-3.0, -1.15, -0.67, -0.32, 0.0, 0.32, 0.67, 1.15, 3.0)  # the eighths of a normal distribution


@dataclass(frozen=True)
class Components:
    projections: list[Features]  # for each input, (1 + d_features, n_components): the first row is added

    @classmethod
    def taken_from(cls, arrays: Arrays) -> tuple[Self, Arrays]:
        """And the rest of the arrays."""
        own = tensorfile.under(_PREFIX, arrays)
        rest = {name: array for name, array in arrays.items() if not name.startswith(_PREFIX)}
        return cls([own[str(place)] for place in range(len(own))]), rest

    def to_arrays(self) -> Arrays:
        return {f"{_PREFIX}{place}": projection for place, projection in enumerate(self.projections)}

    def shape_with(self, shape: Shape) -> TableShape:
        assert isinstance(shape, TableShape)
        count = sum(projection.shape[1] for projection in self.projections)
        each = {"bin_edges": _EDGES, "tree_edges": _EDGES, "medians": 0.0, "spreads": 1.35, "means": 0.0, "scales": 1.0}
        return replace(shape, n_ngrams=0, **{key: getattr(shape, key) + (one,) * count for key, one in each.items()})

    def inputs_with(self, inputs: Inputs, features: Sequence[Features]) -> Inputs:
        """Without BLAS, whose last bits follow its threads."""
        none = np.zeros((len(next(iter(inputs.values()))), 0), np.float32)
        added = [
            np.einsum("ij,jk->ik", one, of[1:]) + of[0] for one, of in zip(features, self.projections, strict=True)
        ]
        numeric = np.hstack([inputs.get("numeric", none), *added])
        return {"numeric": numeric, "categorical": inputs.get("categorical", none.astype(np.int64))}
