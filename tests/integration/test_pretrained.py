"""A pretrained backbone in a race. A tiny one in a folder stands in for the hub."""

import shutil

import pytest
from sqlalchemy import select

import keirin
from keirin.families import pretrained
from keirin.runtime import broker
from keirin.store.tables import FeaturesRow
from keirin_worker.chunks.features import Features
from keirin_worker.runtime import sweeper
from keirin_worker.runtime.lease import Lease
from tests.support import pictures
from tests.support.backbones import write_backbone
from tests.support.pictures import small_net


@pytest.fixture(autouse=True)
def backbone(tmp_path, monkeypatch):
    monkeypatch.setenv("KEIRIN_BACKBONES", write_backbone(tmp_path / "backbone"))
    monkeypatch.setattr(pretrained, "_PIXELS_PER_PIECE", 16 * 28**2)
    return tmp_path / "backbone"


@pytest.fixture
def pieces(monkeypatch):
    """The number of each piece of features that is computed."""
    computed, compute = [], Features.piece
    monkeypatch.setattr(Features, "piece", lambda self, n: computed.append(n) or compute(self, n))
    return computed


def head(name, frozen=True, **training):
    params = {"resolution": 28, "frozen": frozen}
    return {
        "name": name,
        "family": "pretrained",
        "params": params,
        "training": {"epochs": 2, "steps_per_epoch": 3, **training},
    }


def prepared(api, tmp_path, folds=1):
    return api.dataset_of_files(pictures.image_zip(tmp_path), folds=folds)


SPEC = {"definitions": [head("a"), head("b", lr=0.01), head("c", shards=2)], "race": {"policy": "none"}}


def test_features_are_computed_once_for_all_definitions_folds_and_slots_and_then_freed(stack, tmp_path, pieces):
    dataset = prepared(stack, tmp_path, folds=2)
    before, path = stack.blobs(), stack.start(dataset, **SPEC, keep=1)
    while stack.messages:
        stack.slot = stack.new_slot("another")
        for message in [stack.messages.pop(0)] * 2:  # any may come twice
            stack.deliver(*message)
    assert stack.get(path)["status"] == "succeeded"
    assert {d["status"] for d in stack.definitions(path).values()} == {"completed"}
    assert sorted(pieces) == [1, 2, 3]
    assert (
        len(stack.blobs() - before) == 4
    )  # the model, its insights and validation predictions, and the winner's weights


def test_lost_features_and_a_pause_change_nothing(api, tmp_path, pieces):
    dataset = prepared(api, tmp_path)
    calm = api.start(dataset, **SPEC)
    api.run()
    pieces.clear()

    path = api.start(dataset, **SPEC)
    api.deliver(broker.COMPUTE_FEATURES, api.take(broker.COMPUTE_FEATURES))
    api.http.post(f"{path}/pause")
    api.run()
    with api.store.read() as tx:
        (stored,) = tx.scalars(select(FeaturesRow.content).where(FeaturesRow.piece == 1))
    api.store.blobs.delete(stored)
    api.http.post(f"{path}/resume")
    api.run()
    assert sorted(pieces) == [1, 1, 2, 3]
    assert api.outcome(path) == api.outcome(calm)


def test_pieces_of_features_are_counted_sent_again_and_shown_as_chunks_are(stack, tmp_path, pieces):
    def counts():
        lines = stack.http.get("/metrics").text.splitlines()
        return [float(line.split()[-1]) for line in lines if line.startswith('keirin_tasks{queue="train"')]

    path = stack.start(prepared(stack, tmp_path), definitions=[head("a")])
    Lease.claim(stack.new_slot("doomed"), stack.take(broker.COMPUTE_FEATURES))
    assert (counts(), stack.get(path)["status"]) == ([2, 1], "running")
    assert stack.definitions(path)["a"]["status"] == "training"
    sweeper.reclaim_from(stack.store, "doomed", "it was killed")
    stack.messages.clear()
    sweeper.sweep(stack.store)
    assert (counts(), [task for task, _ in stack.messages]) == ([3, 0], [broker.COMPUTE_FEATURES] * 3)
    stack.run()
    job = stack.get(path)
    assert (job["status"], job["reproducible"], sorted(pieces)) == ("succeeded", True, [1, 2, 3])
    spans = [(chunk["name"], chunk["from_epoch"], chunk["to_epoch"]) for chunk in stack.events(job, "chunk.done")]
    assert spans == [("a", 0, 0)] * 3 + [("a", 0, 1), ("a", 1, 2)]


@pytest.mark.parametrize("frozen", [True, False])
def test_the_model_predicts_with_no_backbone_in_reach(api, tmp_path, backbone, monkeypatch, frozen):
    tested = pictures.image_zip(tmp_path, "test.zip", n_each=3, start=100)
    dataset = api.dataset_of_files(pictures.image_zip(tmp_path), test=(tested.open("rb"), "test.zip"), folds=2)
    job = api.race_on(dataset, definitions=[head("a", frozen), head("b", frozen, lr=0.01)], ensemble=True)
    again = api.race_on(dataset, start_from=job["model"], race={"max_epochs": 1})
    assert again["winner"]["validation"]["log_loss"] < job["winner"]["baseline"]["log_loss"]

    (tmp_path / "model.zip").write_bytes(api.http.get(f"/v1/models/{job['model']}/download").data)
    shutil.rmtree(backbone)
    monkeypatch.setenv("KEIRIN_BACKBONES", "none")
    assert keirin.load(tmp_path / "model.zip").evaluate(tested) == pytest.approx(job["winner"]["test"], abs=1e-4)


@pytest.mark.parametrize("frozen", [True, False])
def test_the_worker_that_packs_needs_no_hub(api, tmp_path, backbone, frozen):
    path = api.start(prepared(api, tmp_path), definitions=[head("a", frozen)])
    task = api.take(broker.FINALIZE_JOB)
    shutil.rmtree(backbone)
    api.slot = api.new_slot("another")
    api.deliver(broker.FINALIZE_JOB, task)
    assert api.get(path)["status"] == "succeeded"


def test_a_kept_head_is_packed_after_the_job_has_let_its_features_go(api, tmp_path):
    job = api.race_on(prepared(api, tmp_path), **SPEC)
    location = api.http.post(f"/v1/jobs/{job['id']}/models", json={"definition": job["winner"]["name"]}).headers[
        "Location"
    ]
    api.run()
    assert api.get(location)["test"] == pytest.approx(job["winner"]["test"], abs=0.02)


def test_a_backbone_out_of_reach_is_reported_and_the_race_goes_on(stack, tmp_path, backbone):
    shutil.rmtree(backbone)
    listed = [head("a"), head("b"), head("tuned", False), small_net(epochs=1)]
    job = stack.race_on(prepared(stack, tmp_path), definitions=listed)
    assert (job["winner"]["name"], job["reproducible"]) == ("net", False)
    assert [d["status"] for d in stack.definitions(job).values()] == ["failed"] * 3 + ["completed"]
    (warning,) = stack.warnings(job)
    assert "backbone" in warning and warning.endswith("The race goes on without it.")


@pytest.mark.parametrize("lack", [None, "extra", "KEIRIN_BACKBONES"])
def test_it_joins_the_default_portfolio_or_the_job_says_why_not(api, tmp_path, monkeypatch, lack):
    if lack == "extra":
        monkeypatch.setattr("keirin.backbones.is_installed", lambda: False)
    elif lack:
        monkeypatch.setenv("KEIRIN_BACKBONES", "none")
    path = api.start(prepared(api, tmp_path))
    api.run(until=lambda: api.messages[0][0] in broker.CHUNKS)
    families = {d["family"] for d in api.definitions(path).values()}
    assert families == {"convnet", "resnet", *([] if lack else ["pretrained"])}
    assert [lack in warning for warning in api.warnings(api.get(path))] == [True] * bool(lack)
