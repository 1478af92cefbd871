"""Both families of trees, and the features that they generate."""

import sys
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest

from benchmarks.portfolio.candidates import CANDIDATES
from keirin.boosting import selection, target_encoding
from keirin.boosting.features import Features, Operation
from keirin.boosting.selection import Wanted, choose_recipe
from keirin.boosting.target_encoding import OutOfFold
from keirin.data.options import DatasetOptions
from keirin.data.prepared import prepare
from keirin.data.profiling.describe import describe
from keirin.data.reading import read_table
from keirin.errors import InputError, UnavailableError
from keirin.metrics.scoring import Scorer
from keirin.model.manifest import Member
from keirin.model.members import Opener
from keirin.planning.planner import plan_job
from keirin.plugins import Part
from keirin.spec.schemas import load_spec
from keirin_worker.chunks.setup import Setup
from tests.support.encoded import familys_own, new_learner, train
from tests.support.samples import frame

needs_catboost = pytest.mark.skipif(not find_spec("catboost"), reason="it needs the catboost extra")
each_family = pytest.mark.parametrize("family", ["trees", pytest.param("catboost", marks=needs_catboost)])
ALL_FEATURES = {"target_encoding_from": 2, "category_pairs": 2, "arithmetic_features": 2}


@pytest.fixture
def planned(tmp_path):
    def setup_of(table, family="trees", params=None, **training):
        table.to_csv(tmp_path / "rows.csv", index=False)
        rows = read_table(tmp_path / "rows.csv")
        dataset = prepare(rows, describe(rows), DatasetOptions(folds=1, no_test=True))
        params = {"rounds_per_epoch": 8, "max_bins": 32, **(params or {})}
        spec = load_spec({"dataset": "-", "definitions": [{"family": family, "params": params, "training": training}]})
        plan, (definition,) = plan_job(spec, dataset.profile, dataset.parts)
        return Setup(definition, plan, dataset.encoded, plan.target(dataset.profile))

    return setup_of


def trained(setup, n_epochs=3):
    learner = new_learner(setup)
    train(learner, n_epochs)
    return learner


def score(setup, metric, n_epochs=5):
    return Scorer(setup.data.validation.labels, setup.target).value(
        metric, trained(setup, n_epochs).predict_validation()
    )


def packed(setup, learner):
    member = Member(**setup.definition.settings(), epoch=learner.epoch, weight=1.0, weights="file")
    (predict,) = Opener({"file": learner.weights()}, [setup.data.folds[0].encoder], setup.target).open(member)
    return predict


def with_shop(task):
    return frame(task).assign(shop=np.random.RandomState(1).choice(list("abcdef"), 600)).iloc[:, [0, 1, 2, 4, 3]]


def postal_codes(n_rows=2400):
    random = np.random.RandomState(0)
    codes = random.randint(400, size=n_rows)
    label = np.where((random.rand(400) < 0.5)[codes] ^ (random.rand(n_rows) < 0.05), "yes", "no")
    return pd.DataFrame({"code": [f"z{code}" for code in codes], "noise": random.normal(size=n_rows), "label": label})


def amounts(sign=1):
    random = np.random.RandomState(0)
    a, b = random.normal(size=(2, 1500))
    return pd.DataFrame({"a": a, "b": b, "label": sign * random.poisson(np.exp(a + b)) * 2.5})


@each_family
@pytest.mark.parametrize("task", ["binary", "multiclass", "regression", "tweedie"])
def test_chunks_on_other_workers_give_the_same_bits_and_the_packed_model_predicts_the_margins(planned, family, task):
    params = ALL_FEATURES | {"row_share": 0.7, "column_share": 0.7, "learning_rate": 0.5}
    params |= {"tweedie_power": 1.5} if task == "tweedie" else {}
    setup = planned(with_shop(task.replace("tweedie", "regression")), family, params)
    whole, checkpoint = trained(setup), new_learner(setup).checkpoint()
    for _ in range(3):
        setup.data.folds[0].cache.clear()
        learner = new_learner(setup)
        learner.restore(checkpoint)
        learner.train_epoch()
        checkpoint = learner.checkpoint()
    assert checkpoint == whole.checkpoint()
    assert {Operation.LABEL_MEAN} < set(familys_own(whole).weights()["recipe"][:, 0])
    assert packed(setup, whole)(setup.fold(0).validation.inputs) == pytest.approx(whole.predict_validation(), abs=1e-4)
    assert len(packed(setup, whole)({name: rows[:0] for name, rows in setup.fold(0).train.inputs.items()})) == 0


@pytest.mark.parametrize("learning_rate", [0.1, 1.0])
@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
@pytest.mark.parametrize(
    ("family", "params"),
    [
        ("trees", {"l2": 0, "min_rows_per_leaf": 2, "max_bins": 255, "rounds_per_epoch": 20}),
        ("trees", {"linear_leaves": True}),
        pytest.param("catboost", {"target_encoding_from": None}, marks=needs_catboost),
    ],
)
def test_the_margins_that_trees_go_on_from_are_what_the_forest_predicts(planned, family, params, task, learning_rate):
    setup = planned(frame(task), family, params | {"learning_rate": learning_rate, "row_share": 0.7})
    learner, fold = trained(setup), setup.fold(0)
    own = familys_own(learner)
    kept = fold.target.predictions(own._link.outputs(own.checkpoint()["train"]))
    assert kept == pytest.approx(packed(setup, learner)(fold.train.inputs), rel=1e-4, abs=1e-5)


@each_family
def test_the_portfolios_trees_learn_from_categories_of_a_few_rows_each(planned, family):
    assert score(planned(postal_codes(), family, CANDIDATES[family].params), "auc") > 0.9


def test_a_stored_definition_without_the_newer_params_trains_as_it_did(planned):
    setup = planned(postal_codes())
    released = "rounds_per_epoch learning_rate leaves max_depth min_rows_per_leaf row_share column_share l2 max_bins"
    params = {key: setup.definition.params[key] for key in [*released.split(), "extra_trees"]}
    stored = replace(setup, definition=replace(setup.definition, params=params))
    assert trained(stored).checkpoint() == trained(setup).checkpoint()
    assert familys_own(trained(stored)).weights().keys() == {"trees", "start"}


def test_a_rows_encoding_does_not_follow_its_own_label():
    random = np.random.RandomState(0)
    keys, labels = random.randint(1000, size=4000), random.normal(size=(4000, 1)).astype("f")
    means, of_others = OutOfFold(labels, None).fit(keys)
    assert np.corrcoef(means.of(keys)[:, 0], labels[:, 0])[0, 1] > 0.4
    assert abs(np.corrcoef(of_others[:, 0], labels[:, 0])[0, 1]) < 0.05


def test_only_the_commonest_keys_are_kept_and_rows_count_by_their_weight(monkeypatch):
    monkeypatch.setattr(target_encoding, "_MOST_KEYS", 2)
    keys, labels = np.repeat([7, 7, 5, 9], [99, 50, 99, 2]), np.repeat([1, 100, -1, 0], [99, 50, 99, 2])
    means, of_others = OutOfFold(labels[:, None].astype("f"), (labels != 100) * 1.0).fit(keys)
    assert means.of(np.array([5, 6, 7, 9]))[:, 0] == pytest.approx([-0.99, 0, 0.99, 0])
    assert not of_others[keys == 9].any()


def test_a_ratio_of_columns_in_any_units_is_found(planned):
    random = np.random.RandomState(0)
    table = pd.DataFrame(random.uniform(1, 5, (1000, 5)) * [1e40, 1, 1e-9, 1, 1], columns=list("abcde"))
    table["label"] = np.where(table.a / table.c > 1e49, "yes", "no")
    setup = planned(table, params={"arithmetic_features": 4})
    assert [Operation.RATIO, {0, 2}] in [[op, {a, b}] for op, a, b in familys_own(trained(setup)).weights()["recipe"]]
    assert score(setup, "log_loss") < 0.5 * score(planned(table), "log_loss")


def test_arithmetic_is_on_the_cells_values_and_a_ratio_to_zero_is_a_gap(planned):
    random = np.random.RandomState(0)
    a, b = random.randint(0, 30, 300) * 10.1, random.randint(0, 25, 300) * 0.7
    fold = planned(pd.DataFrame({"a": a, "b": b, "label": a * 1000 + b})).fold(0)
    a, b = np.round(fold.train.inputs["numeric"] * fold.shape.scales + fold.shape.means, 3).T
    recipe = np.array([[operation, 0, 1] for operation in range(4)])
    made = np.sinh(Features(fold.shape, recipe, {}).matrix(fold.train.inputs)[:, 2:]).T
    assert (np.isnan(made[3]) == (b == 0)).all() and (b == 0).any()
    for found, expected in zip(made, (a + b, a - b, a * b, a / np.where(b, b, 1)), strict=True):
        assert np.corrcoef(found[b != 0], expected[b != 0])[0, 1] == pytest.approx(1, abs=1e-6)


@each_family
def test_a_pair_of_categories_that_tell_nothing_alone_is_found(planned, family):
    random = np.random.RandomState(0)
    a, b, c = random.randint(20, size=(3, 3000))
    table = pd.DataFrame({"a": a, "b": b, "c": c}).map("v{}".format).assign(label=np.where((a + b) % 2, "yes", "no"))
    assert score(planned(table, family, {"category_pairs": 1}), "auc", n_epochs=1) > 0.97


def test_generated_features_keep_within_their_room(planned, monkeypatch):
    fold = planned(with_shop("binary")).fold(0)
    monkeypatch.setattr(selection, "_MOST_CELLS", 3 * len(fold.train.labels))
    recipe = choose_recipe(Wanted(2, 9, 9), fold.train, fold.shape, fold.target, lambda: None)
    assert len(recipe) == 3 and recipe[:2].tolist() == [[Operation.LABEL_MEAN, n, n] for n in (3, 2)]


@each_family
def test_many_classes_are_learnt_though_one_has_no_training_row_and_some_rows_no_weight(planned, family):
    codes = np.random.RandomState(0).randint(48, size=900)
    table = pd.DataFrame({"code": [f"c{code}" for code in codes], "label": [f"k{code % 12}" for code in codes]})
    setup = planned(table, family, {"learning_rate": 0.5})
    fold = setup.data.folds[0]
    rows = np.flatnonzero(fold.train.labels != 3)
    part = Part({key: x[rows] for key, x in fold.train.inputs.items()}, fold.train.labels[rows], rows % 5 / 2)
    setup = replace(setup, data=replace(setup.data, folds=(replace(fold, train=part),)))
    chosen, truth = trained(setup, 2).predict_validation().argmax(axis=1), fold.validation.labels
    assert (chosen == truth)[truth != 3].mean() > 0.97 and 3 not in chosen


@each_family
@pytest.mark.parametrize("sign", [1, -1])
def test_the_tweedie_form_aims_at_the_mean_of_labels_of_either_sign(planned, family, sign):
    setup = planned(amounts(sign), family, {"tweedie_power": 1.2, "learning_rate": 0.2})
    predicted = packed(setup, trained(setup, 6))(setup.fold(0).train.inputs)
    assert (sign * predicted > 0).all() and np.corrcoef(predicted, setup.fold(0).train.labels)[0, 1] > 0.8
    assert predicted.mean() == pytest.approx(setup.fold(0).train.labels.mean(), rel=0.08)


@pytest.mark.parametrize("table", [frame("binary"), amounts().eval("label = label - 1")], ids=["classes", "both signs"])
def test_the_tweedie_form_refuses_other_labels(planned, table):
    with pytest.raises(InputError, match="tweedie_power needs a regression whose labels are all at least 0"):
        new_learner(planned(table, params={"tweedie_power": 1.5}))


@pytest.mark.parametrize("params", [{"tweedie_power": 1.5}, {"linear_leaves": True}], ids=str)
def test_params_that_cannot_go_with_the_loss_are_refused(planned, params):
    with pytest.raises(InputError, match=f"{next(iter(params))}.*cannot go with.* mae"):
        planned(amounts(), params=params, loss="mae")


@each_family
def test_what_on_step_raises_comes_through_and_nothing_is_printed_or_written(
    planned, family, tmp_path, monkeypatch, capfd
):
    def stop():
        raise TimeoutError

    setup = planned(frame(), family)
    monkeypatch.chdir(tmp_path)
    trained(setup, 1)
    with pytest.raises(TimeoutError):
        new_learner(setup, on_step=stop).train_epoch()
    assert capfd.readouterr() == ("", "") and [path.name for path in tmp_path.iterdir()] == ["rows.csv"]


@needs_catboost
def test_catboost_is_measured_as_it_will_be_and_needs_its_library_only_to_train(planned, monkeypatch):
    setup = planned(frame("multiclass"), "catboost", {"depth": 3}, epochs=3)
    learner = trained(setup)
    weights = familys_own(learner).weights()
    size, n_parameters = (
        setup.family.measure(name, setup.definition, [setup.fold(0)], setup.context())
        for name in ("size", "parameters")
    )
    assert size == sum(array.nbytes for array in weights.values())
    assert n_parameters == weights["thresholds"].size + weights["leaves"].size
    monkeypatch.setitem(sys.modules, "catboost", None)
    assert packed(setup, learner)(setup.fold(0).validation.inputs) == pytest.approx(
        learner.predict_validation(), abs=1e-5
    )
    with pytest.raises(UnavailableError, match=r"pip install 'keirin\[catboost\]'"):
        new_learner(setup)


@each_family
@pytest.mark.parametrize("constant", ["labels", "inputs"])
def test_a_fold_with_nothing_to_learn_predicts_its_mean(planned, family, constant):
    setup = planned(frame("regression"), family)
    fold = setup.fold(0)
    same = {name: np.repeat(rows[:1], len(rows), axis=0) for name, rows in fold.train.inputs.items()}
    part = replace(fold.train, **{constant: same if constant == "inputs" else np.full_like(fold.train.labels, 1000)})
    learner = setup.family.learner(setup.definition, replace(fold, train=part), setup.context())
    for epoch in (1, 2):
        learner.train_epoch(epoch)
    assert fold.target.predictions(learner.validate()) == pytest.approx(part.labels.mean(), rel=2e-3)


@each_family
def test_a_refit_grows_more_rounds_for_more_rows(planned, family):
    setup = planned(frame(), family, {"rounds_per_epoch": 20})
    assert setup.family.for_more_rows(setup.definition, 640, 1000).params["rounds_per_epoch"] == 26
