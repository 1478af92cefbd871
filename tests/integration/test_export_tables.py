"""`keirin export --onnx` for the families of tables that are no plain nets, and for cells as a file spells them."""

import io
from importlib.util import find_spec
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import keirin
from keirin.boosting.features import Features, Operation
from keirin.data.cells.values import feature_cells
from keirin.data.encoding.transform import encode_parts
from keirin.data.reading import table_from_records
from keirin.families.trees.forest import text_of
from keirin.families.trees.text import read_trees
from keirin.model.bundle import Bundle
from keirin.model.members import weights_by_fold
from keirin.plugins import TableShape
from keirin.settings import Settings
from tests.support.exporting import MANUAL, assert_agrees, assert_runtime_agrees, export, mixed, odd_rows, zipped
from tests.support.inline import Inline
from tests.support.samples import definition, frame, trees_spec

pytestmark = pytest.mark.filterwarnings("ignore::keirin.errors.InputWarning")

GENERATED = {"target_encoding_from": 4, "category_pairs": 4, "arithmetic_features": 8}
TREES = {"rounds_per_epoch": 10, "leaves": 12, "min_rows_per_leaf": 4}
NEEDS_CATBOOST = pytest.mark.skipif(find_spec("catboost") is None, reason="it needs the catboost extra")


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    inline = Inline(Settings(home=tmp_path_factory.mktemp("home")))
    yield inline
    inline.store.close()


def relabelled(rows, task):
    """With a label that also follows a category of many values, and a ratio."""
    shop = rows["shop"].str.split().str[-1].astype(int)
    signal = rows["height"].clip(-9, 9) * rows["width"].fillna(2) + (shop % 3 == 0) + (rows["colour"] == "red")
    labels = {"binary": signal > 0.5, "multiclass": np.digitize(signal, [0, 1]), "regression": np.exp(signal / 2)}
    return rows.assign(label=labels[task])


@pytest.fixture(scope="module")
def datasets(lab):
    """Two folds each."""
    made = {}

    def of(task):
        if task not in made:
            rows = relabelled(mixed(500, seed=0), task).drop(columns="note")
            made[task] = lab.dataset(rows, folds=2, kind="code=categorical", task=task)
        return made[task]

    return of


def trained(lab, dataset, family, params):
    listed = [{"family": family, "params": params, "training": {"epochs": 1}}]
    return lab.bundle(lab.race_on(dataset, definitions=listed, refit=False))


def encoded(bundle, rows):
    cells = feature_cells(table_from_records(rows, like=bundle.profile()), bundle.profile())
    return encode_parts([(encoder, None) for encoder in bundle.encoders()], cells)


@pytest.mark.parametrize(
    ("task", "family", "params"),
    [
        ("multiclass", "trees", TREES | GENERATED | {"linear_leaves": True}),
        ("regression", "trees", TREES | {"linear_leaves": True, "extra_trees": True, "tweedie_power": 1.5}),
        ("regression", "trees", {"min_rows_per_leaf": 1000}),
        ("binary", "trees", {"min_rows_per_leaf": 1000, "linear_leaves": True}),
        pytest.param("multiclass", "catboost", GENERATED | {"rounds_per_epoch": 35, "depth": 3}, marks=NEEDS_CATBOOST),
        pytest.param("regression", "catboost", {"depth": 1, "tweedie_power": 1.5}, marks=NEEDS_CATBOOST),
        ("multiclass", "neighbours", {"steps": 2}),
        ("regression", "neighbours", {"steps": 2, "numeric_encoding": "piecewise_linear"}),
        ("multiclass", "gaussian_process", {"steps": 2, "cell_rows": 128}),
        ("regression", "gaussian_process", {"steps": 2, "numeric_encoding": "standard"}),
    ],
)
def test_the_graph_answers_as_keirin_does_for_training_rows_and_odd_ones(lab, datasets, tmp_path, task, family, params):
    bundle = trained(lab, datasets(task), family, params)
    assert_agrees(bundle, tmp_path, pd.concat([mixed(500, seed=0), odd_rows()]), odd_rows()[:1])
    if "category_pairs" in params:
        folds = weights_by_fold(bundle.files[bundle.manifest.members[0].weights])
        assert {Operation.LABEL_MEAN, Operation.PRODUCT} <= {row[0] for fold in folds for row in fold["recipe"]}


def test_splits_on_sets_of_categories_and_on_gaps_hold_in_the_graph_and_in_an_evaluator(lab, tmp_path):
    rows = frame("regression", 3000).assign(shop=[f"s{number % 70}" for number in range(3000)])
    rows["label"] += 40 * (np.arange(3000) % 70 % 9)
    bundle = trained(lab, lab.dataset(rows[["height", "width", "colour", "shop", "label"]]), "trees", TREES)
    (weights,) = weights_by_fold(bundle.files[bundle.manifest.members[0].weights])
    splits = [split for tree in read_trees(text_of(weights)) for split in tree.splits]
    assert {split.gaps_go_left for split in splits if split.categories is None} == {True, False}
    assert any(len(split.categories or ()) > 9 and max(split.categories) > 64 for split in splits)
    rows.loc[:9, ["height", "shop"]] = [np.nan, "new"]
    assert_agrees(bundle, tmp_path, rows)
    assert_runtime_agrees(bundle, encoded(bundle, rows[:50]))


@pytest.mark.parametrize("operation", [Operation.SUM, Operation.DIFFERENCE, Operation.PRODUCT, Operation.RATIO])
def test_a_generated_feature_on_a_threshold_goes_the_same_way_to_the_last_bit(operation):
    from keirin.boosting import onnx_nodes
    from keirin.learning.onnx_graph import Graph
    from keirin.learning.onnx_session import Session

    random = np.random.RandomState(0)
    numeric = (random.normal(size=(2000, 2)) * 10.0 ** random.randint(-5, 6, (2000, 2))).astype(np.float32)
    numeric[:3] = [[0, 0], [1, 0], [-3e38, 1e-30]]
    inputs = {"numeric": numeric, "categorical": np.zeros((2000, 0), np.int64)}
    shape = TableShape(bin_edges=((0, 1),) * 2, cardinalities=(), d_out=1, means=(0.3, 0.0), scales=(1.7, 0.9))
    features = Features(shape, np.array([[operation, 0, 1]]), {})
    expected = features.matrix(inputs)[:, 2]
    finite = expected[np.isfinite(expected)]
    thresholds = np.unique([finite, np.nextafter(finite, -np.inf)]).astype(np.float64)

    graph = Graph()
    names = {name: graph.input(name, array.dtype, ["n", array.shape[1]]) for name, array in inputs.items()}
    matrix = onnx_nodes.matrix(graph, features, names, SimpleNamespace(thresholds=lambda column: thresholds))
    graph.output("matrix", matrix, np.float32, ["n", 3])
    np.testing.assert_array_equal(Session(graph.serialised({}))(inputs)[:, 2], expected)


def test_neighbours_that_are_equally_far_vote_as_in_keirin_in_every_cell(lab, tmp_path):
    rows = frame("multiclass", 2400).round(1)
    bundle = trained(lab, lab.dataset(rows), "neighbours", {"steps": 2, "cell_rows": 512})
    assert len(weights_by_fold(bundle.files[bundle.manifest.members[0].weights])[0]["centres"]) > 1
    assert_agrees(bundle, tmp_path, frame("multiclass", 3000, seed=1).round(1))


def test_a_mixed_ensemble_keeps_its_threshold(lab, datasets, tmp_path):
    listed = [
        {"family": "trees", "params": TREES | GENERATED},
        {"family": "gaussian_process", "params": {"steps": 2}},
        definition("net"),
    ]
    race = {"policy": "none", "max_epochs": 2}
    bundle = lab.bundle(
        lab.race_on(datasets("binary"), definitions=listed, race=race, ensemble=True, threshold=0.3, refit=False)
    )
    assert len({member.family for member in bundle.manifest.members}) > 1
    assert_agrees(bundle, tmp_path, rows := mixed(300, seed=1))
    found = MANUAL["predict_table"](tmp_path / "model.onnx", rows)
    chances = found["probabilities"][:, bundle.manifest.target.positive]
    assert ((chances > 0.3) & (chances < 0.5)).any()
    assert ((found["prediction"] == bundle.manifest.target.positive) == (chances > 0.3)).all()


SPELLED = {
    "job": ["Self-emp-NOT-inc", "HS-grad", "Private", "?"],
    "spaced": [" Never-married", " Divorced", " 'Widowed'"],
    "city": ["Évry", "ÖREBRO", "São Paulo", "Москва", ""],
    "street": ["Große Straße", "O’Neil  Road", "Main St.", "ＡＢＣ", "x"],
    "size": ["03", "1,200", "2.50", "XL"],
    "day": ["31/01/2024", "06/05/2023", "01/12/2021"],
    "code": ["1", "20", "-3", ""],
    "member": ["Yes", "no", "Y", ""],
    "active": ["True", "FALSE"],
    "paid": ["true", "false", ""],
    "flag": ["t", "f"],
    "when": ["2024-01-31", "2023-05-06", "2021-12-01", ""],
}


def assert_takes_the_file_as_pandas_reads_it(lab, folder, spelled, **form):
    random = np.random.RandomState(0)
    places = {name: random.randint(len(words), size=300) for name, words in spelled.items()}
    cells = {name: np.array(spelled[name])[places[name]] for name in spelled}
    text = pd.DataFrame(cells | {"label": sum(places.values()) + random.rand(300)}).to_csv(index=False)
    (folder / "rows.csv").write_text(text)
    dataset = lab.dataset_of_files(folder / "rows.csv", folds=1, **form)
    bundle = lab.bundle(lab.race_on(dataset, definitions=[{"family": "linear"}]))
    assert [column.name for column in bundle.profile().features] == list(spelled)
    export(zipped(bundle, folder), folder / "model.onnx")
    found = MANUAL["predict_table"](folder / "model.onnx", pd.read_csv(io.StringIO(text)))
    np.testing.assert_allclose(found["prediction"], keirin.Model(bundle).predict(folder / "rows.csv"), atol=1e-5)


def test_categories_and_booleans_are_taken_as_pandas_reads_the_training_file(lab, tmp_path):
    assert_takes_the_file_as_pandas_reads_it(
        lab, tmp_path, SPELLED, kind=["code=categorical", "when=date", "day=categorical"]
    )


def test_damaged_trees_are_refused_by_name(lab, tmp_path):
    bundle = lab.bundle(lab.race(trees_spec(1)))
    name = bundle.manifest.members[0].weights
    files = bundle.files | {name: bundle.files[name].replace(b"left_child", b"lost_child")}
    damaged = zipped(Bundle.create(bundle.manifest, files), tmp_path)
    assert "cannot be exported to ONNX" in export(damaged, tmp_path / "model.onnx", code=2).stderr
