"""Conformal intervals for a regression, scaled by how large an error is to be expected (Lei et al., 2018).

A small forest learns the size of the validation errors from the row and its prediction. Each error is then divided by
what a forest that had not seen it expected, and the quantiles of those ratios give the ends of a new row's interval.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from msgspec import convert, to_builtins
from numpy.typing import NDArray

from keirin import tensorfile
from keirin.boosting.features import Matrix, n_own_columns, own_columns
from keirin.data.encoding.encoder import Encoder
from keirin.data.encoding.transform import Cells, encode_parts
from keirin.errors import InputError
from keirin.plugins.learner import Inputs
from keirin.runtime import imports

Floats = NDArray[np.float64]

_MOST_ROUNDS = 120
_PATIENCE = 8
_FEWEST_ROWS = 100  # from which the sizes are learnt. Below, all intervals are equally wide
_TREES = {"objective": "gamma", "num_leaves": 4, "learning_rate": 0.15, "max_bin": 63, "feature_pre_filter": False}


@dataclass(frozen=True)
class Intervals:
    encoder: Encoder  # that of the first fold, less its n-grams. It stays when the model is trained again
    forests: list[str]  # LightGBM's text. Their mean is the logarithm of the expected size
    ratios: Floats  # rising

    @classmethod
    def fit(cls, encoder: Encoder, inputs: Inputs, predicted: Floats, truth: Floats, folds: NDArray[np.int64]) -> Self:
        errors = (truth - predicted) / encoder.label_scale
        if len(errors) < _FEWEST_ROWS or not errors.any() or len(np.unique(folds)) < 2:
            return cls(encoder, [], np.sort(errors))
        library, columns = _library(), _columns(encoder, inputs, predicted)
        lightgbm, sizes = library.lightgbm, np.abs(errors) + 0.02 * np.abs(errors).mean()
        settings = (
            library.common_settings(1) | _TREES | {"metric": "gamma", "min_data_in_leaf": 20 + len(errors) // 200}
        )
        coded = list(range(encoder.shape.n_numeric, n_own_columns(encoder.shape)))
        parts = [(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)) for fold in np.unique(folds)]
        learnt = lightgbm.cv(
            settings,
            lightgbm.Dataset(columns, sizes, categorical_feature=coded, params=settings),
            _MOST_ROUNDS,
            folds=parts,
            callbacks=[lightgbm.early_stopping(_PATIENCE, verbose=False)],
            return_cvbooster=True,
        )
        boosters, n_rounds = learnt["cvbooster"].boosters, int(np.argmin(learnt["valid gamma-mean"])) + 1
        for booster, (_, unseen) in zip(boosters, parts, strict=True):
            errors[unseen] /= booster.predict(columns[unseen], num_iteration=n_rounds, num_threads=1)
        texts = [booster.model_to_string(n_rounds).partition("\nfeature_importances:")[0] for booster in boosters]
        return cls(encoder, texts, np.sort(errors))

    @classmethod
    def loads(cls, content: bytes) -> Self:
        arrays, header = tensorfile.loads("intervals", content)
        return cls(convert(header["encoder"], Encoder), header["forests"], arrays["ratios"])

    def dumps(self) -> bytes:
        header = {"encoder": to_builtins(self.encoder), "forests": self.forests}
        return tensorfile.dumps("intervals", {"ratios": self.ratios}, **header)

    def ranks(self, coverage: float) -> list[int]:
        """Of the two ratios. The outer one is taken on each side, as conformal prediction asks."""
        n_rows = len(self.ratios)
        n_outside = math.floor((n_rows + 1) * (1 - coverage) / 2 + 1e-9)
        if n_outside < 1:
            most = math.floor((n_rows - 1) / (n_rows + 1) * 1e4) / 1e4
            raise InputError.at("interval", f"The model's {n_rows:,} validation errors support at most {most:g}.")
        return [n_outside - 1, n_rows - n_outside]

    def around(self, predicted: Floats, cells: Cells, coverage: float) -> Floats:
        """(n_rows, 2). Each holds its prediction, and keeps the label's sign."""
        low, high = self.ratios[self.ranks(coverage)]
        sizes = np.full(len(predicted), self.encoder.label_scale)
        if self.forests and len(predicted):
            columns = _columns(self.encoder, encode_parts([(self.encoder, None)], cells)[0], predicted)
            sizes *= np.exp(
                np.mean([b.predict(columns, raw_score=True, num_threads=1) for b in self._boosters], axis=0)
            )
        ends, sign = predicted[:, None] + sizes[:, None] * [min(low, 0), max(high, 0)], self.encoder.label_sign
        return np.where((ends * sign < 0) & (predicted[:, None] * sign >= 0), 0, ends)

    @cached_property
    def _boosters(self) -> list[Any]:
        return [_library().lightgbm.Booster(model_str=text) for text in self.forests]


def _columns(encoder: Encoder, inputs: Inputs, predicted: Floats) -> Matrix:
    numeric = inputs["numeric"][:, : encoder.shape.n_numeric]
    columns = own_columns(inputs | {"numeric": numeric}, encoder.shape, n_spare=1)
    columns[:, -1] = (predicted - encoder.label_mean) / encoder.label_scale
    return columns


def _library() -> Any:
    imports.lightgbm_alone()
    from keirin.boosting import lightgbm_library

    return lightgbm_library
