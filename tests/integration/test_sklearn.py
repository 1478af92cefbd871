"""`keirin.sklearn`, by scikit-learn's own checks and in its tools."""

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.inspection import permutation_importance
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils.estimator_checks import check_estimator, check_fit_idempotent

import keirin
from keirin.sklearn import KeirinClassifier, KeirinRegressor
from tests.support import samples

pytestmark = pytest.mark.filterwarnings("ignore::keirin.errors.InputWarning")

SPEC = samples.trees_spec(max_epochs=1, leaves=4, min_rows_per_leaf=1, rounds_per_epoch=20, learning_rate=0.3)
TINY = {"spec": SPEC, "folds": 1, "no_refit": True}
_SPLIT = (
    "Rows are dealt to training and validation by their number, so a repeated row is not the same as a heavier one."
)
EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": _SPLIT,
    "check_sample_weight_equivalence_on_sparse_data": _SPLIT,
}


def rows(task="binary"):
    table = samples.frame(task, n_rows=300)
    return table, table.pop("label")


def remembering(fit):
    """Many checks give the same rows in another container, and the race on those need not be run again."""
    models = {}

    def remembered(frame, **arguments):
        key = repr([[(column.name, *np.asarray(column.values).tolist()) for column in frame.columns], arguments])
        if key not in models:
            models[key] = fit(frame, **arguments)
        return models[key]

    return remembered


@pytest.mark.slow
@pytest.mark.parametrize("kind", [KeirinClassifier, KeirinRegressor])
def test_scikit_learns_checks_pass_but_for_those_listed(kind, url, monkeypatch):
    estimator = kind(**TINY, no_test=True, server=url)
    check_fit_idempotent(kind.__name__, estimator)  # with both of its races
    monkeypatch.setattr(keirin, "fit", remembering(keirin.fit))
    results = check_estimator(estimator, expected_failed_checks=EXPECTED_FAILURES, on_fail=None, on_skip=None)
    assert {one["check_name"]: one["exception"] for one in results if one["status"] == "failed"} == {}
    assert {one["check_name"] for one in results if one["status"] == "xfail"} == EXPECTED_FAILURES.keys()


def test_a_classifier_is_the_model_that_fit_gives_and_survives_joblib(url, tmp_path):
    (X, y), given = rows(), {**TINY, "server": url, "threshold": 0.2, "positive": "no"}
    classifier, model = clone(KeirinClassifier(**given, random_state=3)).fit(X, y), keirin.fit(X, y, **given, seed=3)
    assert classifier.model_.manifest["files"] == model.manifest["files"]
    assert (classifier.classes_.tolist(), classifier.feature_names_in_.tolist()) == (["no", "yes"], list(X))
    joblib.dump(classifier, tmp_path / "classifier")
    for form in (X, pl.from_pandas(X)):
        assert joblib.load(tmp_path / "classifier").predict(form).tolist() == model.predict(X).tolist()
    assert (classifier.predict(X) == "no").tolist() == (classifier.predict_proba(X)[:, 0] > 0.2).tolist()
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        assert classifier.predict(X.to_numpy()).tolist() == model.predict(X).tolist()
    with pytest.raises(ValueError, match="feature names should match"):
        classifier.predict(X.iloc[:, ::-1])

    found = permutation_importance(classifier, X, y, scoring="roc_auc", n_repeats=2, random_state=0)
    assert X.columns[found.importances_mean.argmax()] == next(iter(model.importance)) == "height"


def test_a_regressor_is_cross_validated_behind_a_transformer_whose_output_is_sparse(url):
    X, y = rows("regression")
    encoder = make_column_transformer((OneHotEncoder(), ["colour"]), remainder="passthrough", sparse_threshold=1)
    scores = cross_val_score(make_pipeline(encoder, KeirinRegressor(**TINY, server=url)), X, y, cv=2)
    assert scores.min() > 0.5


@pytest.mark.parametrize("classes", [["a", "A", "N/A"], ["10", "9", "8"], [10, 9, -8], [1.0, 2.0, 30.0]], ids=str)
def test_classes_come_back_as_they_were_given_even_those_that_a_file_would_merge(url, classes):
    X, y = rows("multiclass")
    y = np.array(classes)[pd.factorize(y)[0]]
    classifier = KeirinClassifier(**TINY, server=url).fit(X, y)
    assert classifier.classes_.tolist() == sorted(classes) and classifier.predict(X).dtype == y.dtype
    assert (classifier.classes_[classifier.predict_proba(X).argmax(axis=1)] == y).mean() > 0.7 < classifier.score(X, y)


def test_sample_weights_count_and_are_no_feature(url):
    X, y = rows()
    X = X[["height", "width"]].to_numpy()
    plain, weighted = (KeirinClassifier(**TINY, server=url).fit(X, y, w) for w in (None, np.where(y == "yes", 20, 1)))
    assert (weighted.predict(X) == "yes").mean() > (plain.predict(X) == "yes").mean() + 0.05
    assert weighted.model_.predict(X).tolist() == weighted.predict(X).tolist()


def test_a_positive_class_that_y_lacks_is_refused():
    with pytest.raises(keirin.InputError, match=r'is not a class of y\. Did you mean "yes"'):
        KeirinClassifier(positive="Yes").fit(*rows())
