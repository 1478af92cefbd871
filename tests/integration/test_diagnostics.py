"""Each epoch's figures, `validate_every`, and what `debug` records."""

import io

import numpy as np
import pytest
import torch
from sklearn.metrics import log_loss, precision_recall_fscore_support

from keirin.metrics.by_class import by_class
from keirin.metrics.scoring import Scorer
from keirin.model.bundle import Bundle
from keirin.model.members import weights_by_fold
from keirin.targets import target_of
from tests.support import pictures
from tests.support.samples import definition, frame, one_of_each_family, timeless, varied_definitions

NET_PHASES = {"data", "forward", "backward", "optimiser", "validation", "checkpoint"}
EXPLODING = definition("explodes", (16, 16), optimizer="sgd", lr=1e30)


def weights(api, job):
    bundle = Bundle.unzip(io.BytesIO(api.http.get(f"/v1/models/{job['model']}/download").data), "the model")
    return weights_by_fold(bundle.files["weights.safetensors"])[0]


def debug(api, job, name, query=""):
    return api.get(f"/v1/jobs/{job['id']}/debug/{name}{query}")


@pytest.mark.parametrize(("task", "folds"), [("binary", 1), ("multiclass", 2), ("regression", 1)])
def test_every_epoch_of_every_family_has_its_figures(api, task, folds):
    listed = [*one_of_each_family(), definition("sharded", shards=2)]
    job = api.race({"definitions": listed, "race": {"policy": "none", "max_epochs": 6}}, frame(task), folds=folds)
    for name, found in api.definitions(job).items():
        first, *_, last = found["curve"]
        phases = NET_PHASES - {"backward", "optimiser"} | {"boosting"} if name == "trees" else NET_PHASES
        assert last["seconds"].keys() == phases, name
        assert all((first if phase == "data" else last)["seconds"][phase] > 0 for phase in phases), name
        assert last["rows_per_second"] > 0 and last["bytes_per_second"] is None
        assert last["validation_loss"] < first["validation_loss"]
        if task == "regression":  # the loss is of the standardised label
            scale = last["validation"]["rmse"] / last["validation_loss"] ** 0.5
            assert last["classes"] is None and scale == pytest.approx(frame(task)["label"].std(), rel=0.1)
            # TabM's loss is its members', and its score their mean's.
            assert last["train_score"] == pytest.approx(scale * last["train_loss"] ** 0.5, rel=0.3), name
        else:
            assert job["winner"]["baseline"][job["metric"]] + 0.1 < last["train_score"] <= 1, name
            assert last["validation_loss"] == pytest.approx(last["validation"]["log_loss"], rel=1e-2)
            rows, recalls = np.array([(c["rows"], c["recall"]) for c in last["classes"]]).T
            assert rows @ recalls / rows.sum() == pytest.approx(last["validation"]["accuracy"])


def test_the_figures_by_class_are_scikit_learns():
    for seed in range(20):
        random = np.random.RandomState(seed)
        truth, predicted = random.randint(3, size=30), random.dirichlet([1, 1, 1, 0.1], 30)
        given, labels = random.rand(30) if seed % 2 else None, range(4)
        found = by_class(Scorer(truth.astype(float), target_of("multiclass", "abcd"), given), predicted, None)
        expected = precision_recall_fscore_support(
            truth, predicted.argmax(axis=1), labels=labels, sample_weight=given, zero_division=0
        )
        np.testing.assert_allclose([[c[key] for c in found] for key in ("precision", "recall", "f1")], expected[:3])
        ours = truth == 1
        loss = log_loss(
            truth[ours], predicted[ours], labels=labels, sample_weight=given if given is None else given[ours]
        )
        assert (found[1]["loss"], found[1]["rows"], found[3]["loss"]) == (pytest.approx(loss), ours.sum(), None)


def test_first_last_and_decision_epochs_validate_whatever_the_chunks(api):
    listed = [*varied_definitions()[:4], definition("sharded", shards=2, lr=0.05), definition("brief", epochs=7)]
    race = {"eta": 2, "min_epochs": 3, "max_epochs": 11, "validate_every": 4}
    paths = [api.submit({"definitions": listed, "race": race | {"epochs_per_chunk": size}}) for size in (1, 2, 20)]
    api.run()
    assert api.outcome(paths[0]) == api.outcome(paths[1]) == api.outcome(paths[2])
    found = api.definitions(paths[0]).values()
    assert max(d["epoch"] for d in found) == 11
    for d in found:
        validated = [point["epoch"] for point in d["curve"] if point["validation"]]
        assert validated == sorted({n for n in (1, 3, 4, 6, 8, d["epoch"]) if n <= d["epoch"]}), d["name"]
        assert d["best_epoch"] in validated and all(point["train_score"] for point in d["curve"])
        assert all(bool(point["seconds"]["validation"]) == (point["epoch"] in validated) for point in d["curve"])


def test_stop_at_does_not_add_validations_to_rivals(api):
    """How far a rival may go once somebody has arrived follows timing, so it must not be a chance to arrive too."""
    listed = [definition("slow", lr=1e-5), definition("quick", lr=0.003)]
    race = {"policy": "none", "max_epochs": 30, "validate_every": 5, "stop_at": 0.9, "epochs_per_chunk": 1}
    job = api.race({"definitions": listed[::-1], "race": race})
    assert job["stop_at_reached"] and job["winner"]["members"][0]["epoch"] % 5 == 0
    assert all(p["epoch"] % 5 == 0 for p in api.definitions(job)["slow"]["curve"][1:] if p["validation"])


def test_chunks_tell_which_worker_trained_what_and_when(stack):
    job = stack.race({"definitions": [definition("net")], "race": {"max_epochs": 5, "epochs_per_chunk": 2}})
    chunks = stack.events(job, "chunk.done")
    assert [(c["name"], c["worker"], c["from_epoch"], c["to_epoch"]) for c in chunks] == [
        ("net", "first", *epochs) for epochs in ((0, 2), (2, 4), (4, 5))
    ]
    times = [chunk[key] for chunk in chunks for key in ("started", "ended")]
    assert times == sorted(times) and times[0] > 0


def test_time_left_counts_what_the_caller_spent(api):
    spec = {"dataset": api.dataset()["id"], "definitions": [definition("net")], "time": 100, "metric": "log_loss"}
    path = api.http.post("/v1/jobs", json=spec, headers={"Keirin-Seconds-Spent": "7"}).headers["Location"]
    api.deliver(*api.messages.pop(0))
    assert (api.get(path)["seconds_left"], api.get(path)["maximize"]) == (93, False)
    api.run()
    assert api.get(path)["seconds_left"] is None


def test_a_huge_learning_rate_names_the_first_layer_that_went_bad_and_its_rivals_finish(stack):
    job = stack.race({"definitions": [EXPLODING, definition("calm")], "race": {"max_epochs": 3}, "debug": True})
    found, recorded = stack.definitions(job), debug(stack, job, "explodes")
    assert (job["winner"]["name"], found["calm"]["epoch"], found["explodes"]["status"]) == ("calm", 3, "failed")
    # One step leaves weights near 1e28, so the first layer's output is still finite and the second's is not.
    linear = [node["name"] for node in recorded["graph"] if node["kind"] == "Linear"]
    assert recorded["fault"] == {"layer": linear[1], "part": "output", "epoch": 1, "batch": 2}
    assert found["explodes"]["reason"] == (
        f"diverged in epoch 1: the output of layer {linear[1]} (Linear) became NaN or infinite in batch 2; "
        "try a lower lr"
    )
    assert [len(epoch["losses"]) for epoch in recorded["batches"]] == [1]
    assert debug(stack, job, "calm")["fault"] is None


@pytest.mark.parametrize(
    ("training", "folds", "part"),
    [
        ({"shards": 2}, 1, "output"),
        ({"devices": 2}, 1, "output"),
        ({}, 2, "output"),
        ({"weight_decay": 1e30}, 1, "weights"),
    ],
    ids=str,
)
def test_the_watch_works_wherever_a_net_trains(api, training, folds, part):
    api.slot.device = torch.device("cpu")  # which has as many devices as are asked for
    listed = [EXPLODING | {"training": EXPLODING["training"] | training}, definition("calm", **training)]
    job = api.race({"definitions": listed, "race": {"max_epochs": 1}, "debug": True}, folds=folds)
    recorded = debug(api, job, "explodes")
    assert (
        recorded["fault"]["part"] == part and recorded["fault"]["layer"] in api.definitions(job)["explodes"]["reason"]
    )
    assert part == "weights" or debug(api, job, "calm")["heatmap_epochs"] == [1]
    api.slot.ranks.stop()


def test_debug_changes_no_weight_and_without_it_nothing_is_recorded(api):
    spec = {"definitions": [*one_of_each_family(), varied_definitions()[0]], "race": {"max_epochs": 3}}
    plain, watched = api.race(spec), api.race(spec | {"debug": True})
    assert api.outcome(f"/v1/jobs/{plain['id']}") == api.outcome(f"/v1/jobs/{watched['id']}")
    assert api.http.get(f"/v1/jobs/{plain['id']}/debug/mlp").status_code == 409
    assert debug(api, watched, "trees") == {
        "graph": [],
        "batches": [],
        "fault": None,
        "heatmaps": None,
        "heatmap_epochs": [],
    }
    for name, found in api.definitions(watched).items():
        batches = debug(api, watched, name)["batches"]
        assert name == "trees" or [np.mean(epoch["losses"]) for epoch in batches] == pytest.approx(
            [point["train_loss"] for point in timeless(found)["curve"]], rel=1e-3
        )


def test_the_graph_has_shapes_counts_and_residual_edges_and_the_heatmaps_are_the_weights(api, tmp_path):
    dataset = api.dataset_of_files(pictures.image_zip(tmp_path), folds=1)
    job = api.race_on(dataset, definitions=[pictures.small_net(family="resnet", epochs=2)], debug=True)
    recorded, arrays = debug(api, job, "net"), weights(api, job)
    graph, size = recorded["graph"], dataset["format"]
    assert graph[0] == {
        "name": "images",
        "kind": "Input",
        "inputs": [],
        "shape": [size["channels"], size["height"], size["width"]],
        "parameters": 0,
    }
    assert graph[-1]["shape"] == [len(dataset["classes"])] and any(len(node["inputs"]) == 2 for node in graph)
    assert all({*node["inputs"]} <= {earlier["name"] for earlier in graph[:place]} for place, node in enumerate(graph))
    learnt = [array for name, array in arrays.items() if name.endswith(("weight", "bias"))]
    assert sum(node["parameters"] for node in graph) == sum(array.size for array in learnt)

    assert (recorded["heatmap_epochs"], recorded["heatmaps"]["epoch"]) == ([1, 2], 2)
    layers = debug(api, job, "net", f"?epoch={job['winner']['members'][0]['epoch']}")["heatmaps"]["layers"]
    assert all(max(np.shape(layer[kind]["cells"])) <= 16 for layer in layers for kind in ("weights", "gradients"))
    shown = layers[-1]["weights"]  # as it was one step before the epoch's end
    np.testing.assert_allclose(np.array(shown["cells"]) / 127 * shown["limit"], arrays["output.weight"], atol=0.03)
    assert api.http.get(f"/v1/jobs/{job['id']}/debug/net?epoch=3").status_code == 404
