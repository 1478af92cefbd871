"""Keirin as scikit-learn's estimators. Each `fit` is a whole race, by `keirin.fit`."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

import keirin
from keirin.data.profiling.labels import read_label
from keirin.data.reading.frames import Frame, single_column
from keirin.data.reading.objects import text_column, typed_table
from keirin.data.uploads import as_frame
from keirin.errors import InputError, quoted, suggest

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.utils import Tags, check_array, check_random_state, column_or_1d
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError('keirin.sklearn needs scikit-learn 1.6 or later: pip install "keirin[sklearn]"') from error

__all__ = ["KeirinClassifier", "KeirinRegressor"]


# scikit-learn wants each parameter to be stored as it was given, which is what a dataclass does.
@dataclass(kw_only=True, eq=False, repr=False)
class _Estimator(BaseEstimator):  # type: ignore[misc]
    time: float | str | None = None
    metric: str | None = None
    stop_at: float | None = None
    families: Sequence[str] = ()
    ensemble: bool = False
    spec: Mapping[str, Any] | str | None = None
    drop: Sequence[str] = ()
    kinds: Mapping[str, str] | None = None
    group: str | None = None
    order_by: str | None = None
    increasing: Sequence[str] = ()
    decreasing: Sequence[str] = ()
    folds: int | None = None
    no_test: bool = False
    no_refit: bool = False
    random_state: int | np.random.RandomState | None = None
    workers: int | None = None
    server: str | None = None
    progress: bool = False

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        tags.non_deterministic = self.time is not None
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def _race(self, X: Any, y: NDArray[Any], name: object, sample_weight: Any, **settled: Any) -> None:
        frame = self._frame(X, reset=True)
        names, arguments = frame.names, self.get_params(deep=False) | settled
        if sample_weight is not None:
            weights = check_array(sample_weight, ensure_2d=False, input_name="sample_weight")
            if not weights.any():
                raise InputError.at("sample_weight", "Every weight is zero. Give some rows a weight above that.")
            frame = frame.with_column(single_column(weights, "sample_weight", len(frame)), "sample_weight")
            arguments["weight"] = frame.names[-1]
        frame = frame.with_column(
            single_column(y, "y", len(frame)), name if name and isinstance(name, str) else "label"
        )
        self.model_ = keirin.fit(frame, seed=_seed(arguments.pop("random_state")), **arguments)
        self._names = names

    def _frame(self, X: Any, *, reset: bool) -> Frame:
        if not hasattr(X, "columns"):  # a DataFrame keeps each column's own type
            X = check_array(X, dtype=None, accept_sparse=True, ensure_all_finite=False, estimator=self)
        validate_data(self, X, reset=reset, skip_check_array=True)
        return as_frame(X)

    def _rows(self, X: Any) -> Frame:
        """scikit-learn has checked the columns' names, and goes by their order if either side has none."""
        check_is_fitted(self)
        return self._frame(X, reset=False).named(self._names)

    def _labels(self, y: Any, dtype: type | None) -> NDArray[Any]:
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        checked = check_array(y, dtype=dtype, ensure_2d=False, ensure_min_samples=2, input_name="y")
        return np.asarray(column_or_1d(checked, warn=True))


@dataclass(kw_only=True, eq=False, repr=False)
class KeirinClassifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    """A classifier for scikit-learn. Its parameters are those of `keirin.fit`, with `random_state` for `seed`.

    After `fit`, `model_` is the winner as a `keirin.Model`. Every distinct value of `y` is a class. Where a file's
    reader would merge two, as `a` and `A`, the classes of `model_` are the positions in `classes_`.
    """

    positive: object = None
    threshold: float | str | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        labels = self._labels(y, None)
        check_classification_targets(labels)
        classes, indices = np.unique(labels, return_inverse=True)
        if len(classes) == 1:
            raise InputError(f"y has only one class, {quoted(classes[0])}, so there is nothing to learn.")
        spellings = _spellings(classes, indices)
        if spellings is None:
            labels, spellings = indices, [str(index) for index in range(len(classes))]
        by_class = dict(zip(classes.tolist(), spellings, strict=True))
        if self.positive is not None and self.positive not in by_class:
            hint = suggest(self.positive, map(str, by_class))
            raise InputError.at("positive", f"{self.positive!r} is not a class of y. {hint}")
        name, positive = getattr(y, "name", None), by_class.get(self.positive)
        self._race(X, labels, name, sample_weight, task="classification", positive=positive)
        places = {spelling: place for place, spelling in enumerate(self.model_.manifest["classes"])}
        self.classes_, self._places = classes, [places[spelling] for spelling in spellings]
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """The class that the model chooses, which after a `threshold` need not be the likeliest."""
        rows = self._rows(X)
        indices = {name: index for index, name in enumerate(self.model_.classes_[self._places].tolist())}
        return self.classes_[[indices[name] for name in self.model_.predict(rows).tolist()]]

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        rows = self._rows(X)
        return self.model_.predict_proba(rows)[:, self._places]


class KeirinRegressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    """A regressor for scikit-learn, with the parameters and the `model_` of `KeirinClassifier`."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self._race(X, self._labels(y, np.float64), getattr(y, "name", None), sample_weight, task="regression")
        return self

    def predict(self, X: Any) -> NDArray[np.float64]:
        rows = self._rows(X)
        return self.model_.predict(rows)


def _seed(random_state: Any) -> int | None:
    if random_state is None:
        return None
    return int(random_state if isinstance(random_state, Integral) else check_random_state(random_state).randint(2**31))


def _spellings(classes: NDArray[Any], indices: NDArray[np.intp]) -> list[str] | None:
    """What the model will call each class. None if it would not keep them all: "a" and "A" are one, "N/A" is a gap."""
    cells = text_column(classes, name="y", mark=".", source="y")[0]
    table = typed_table(pa.table({"y": cells.take(indices)}), {}, source="y", like=None)
    spellings: list[str] = cells.to_pylist()
    with suppress(InputError):  # if numbering the classes does not mend it, the race raises it
        if sorted(read_label(table, "y", "classification").classes) == sorted(spellings):
            return spellings
    return None
