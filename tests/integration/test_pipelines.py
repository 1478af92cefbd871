"""Stages, several labels and datasets, and evaluators, through the API and the real tasks."""

import pytest

from keirin.errors import InputError
from keirin.runtime import broker
from keirin.sdk.reports import read_report
from keirin_worker.runtime import sweeper
from tests.support import samples
from tests.support.samples import search_spec, small_spec, trees_spec

STAGES = [
    search_spec("random", count=4),
    {"from_report": {"top": 2, "training": {"shards": 2}}, "race": {"policy": "none", "max_epochs": 5}},
    {"evaluators": [{"runtime": "torch"}]},
]


def children(api, job):
    return [api.get(f"/v1/jobs/{child}") for child in job["children"]]


def test_a_pipeline_searches_trains_the_best_for_longer_and_benchmarks_them(stack):
    job = stack.race({"stages": STAGES, "metric": "log_loss"})
    searched, trained, measured = children(stack, job)
    assert {child["parent"] for child in (searched, trained, measured)} == {job["id"]}
    best = sorted(stack.definitions(searched).values(), key=lambda d: d["score"])[:2]
    longer = stack.definitions(trained)
    assert [(d["name"], d["params"], 5, 2) for d in best] == [
        (n, d["params"], d["epoch"], d["training"]["shards"]) for n, d in longer.items()
    ]
    assert (measured["epochs_trained"], job["epochs_trained"]) == (0, searched["epochs_trained"] + 10)
    assert (job["status"], job["model"], job["winner"]) == ("succeeded", measured["model"], trained["winner"])
    for name, definition in stack.definitions(job).items():
        (evaluation,) = definition["evaluations"]
        assert evaluation["score"] == pytest.approx(longer[name]["score"]) and evaluation["latency"] > 0

    assert stack.http.delete(f"/v1/jobs/{trained['id']}").status_code == 409
    for path in (
        f"jobs/{job['id']}",
        f"datasets/{job['dataset']}",
        *(f"models/{c['model']}" for c in (searched, trained, measured)),
    ):
        assert stack.http.delete(f"/v1/{path}").status_code == 204
    assert (stack.get("/v1/jobs")["items"], stack.blobs()) == ([], set())


@pytest.mark.parametrize("chosen", [{"ensemble": True, "keep": 1}, {"metric": "f1", "positive": "no"}])
def test_a_stage_of_evaluators_changes_neither_the_model_nor_the_scores(api, chosen):
    job = api.race({"stages": [small_spec(max_epochs=1) | chosen, STAGES[2]]})
    trained, measured = children(api, job)
    assert job["winner"] == trained["winner"] and api.files(trained) == api.files(measured)
    assert all(d["evaluations"][0]["score"] == pytest.approx(d["score"]) for d in api.definitions(job).values())


@pytest.mark.parametrize(("top", "is_reproducible"), [(1, True), (2, False)])
def test_the_runners_up_of_a_stage_that_reached_stop_at_are_not_reproducible(api, top, is_reproducible):
    job = api.race({"stages": [small_spec(2, stop_at=0.6), {"from_report": {"top": top}}], "race": {"max_epochs": 1}})
    assert (job["status"], job["reproducible"]) == ("succeeded", is_reproducible)


def test_pause_resume_and_cancel_reach_the_stages(stack):
    path = stack.submit({"stages": STAGES})
    stack.run(until=lambda: stack.get(path)["status"] == "running")
    stack.http.post(f"{path}/pause")
    stack.run()
    assert [child["status"] for child in children(stack, stack.get(path))] == ["paused"] * 3
    stack.http.post(f"{path}/resume")
    stack.run(until=lambda: children(stack, stack.get(path))[1]["status"] == "running")
    stack.http.post(f"{path}/cancel")
    stack.run()
    assert [child["status"] for child in children(stack, stack.get(path))] == ["succeeded", "cancelled", "cancelled"]


def test_a_parent_is_paused_for_as_long_as_nothing_in_it_may_train(stack):
    def status_after(action, job):
        stack.http.post(f"/v1/jobs/{job['id']}/{action}")
        return stack.get(path)["status"]

    path = stack.submit({"stages": STAGES[:2]})
    first, _ = children(stack, parent := stack.get(path))
    steps = [("pause", first), ("resume", parent), ("pause", parent), ("resume", first)]
    assert [status_after(*step) for step in steps] == ["paused", "queued", "paused", "running"]
    stack.run()
    assert [job["status"] for job in (stack.get(path), *children(stack, parent))] == ["paused", "succeeded", "paused"]
    status_after("resume", parent)
    stack.run()
    assert stack.get(path)["status"] == "succeeded"


def test_a_parent_ends_when_its_last_part_is_paused_and_then_cancelled(api):
    path = api.submit({"stages": STAGES[:1]})
    (stage,) = api.get(path)["children"]
    for action in ("pause", "cancel"):
        api.http.post(f"/v1/jobs/{stage}/{action}")
    api.run()
    assert api.get(path)["error"] == "Stage 1 was cancelled."


def test_a_parent_goes_on_when_a_paused_stage_ends_its_packing(api):
    path = api.submit({"stages": [trees_spec(), trees_spec()], "refit": False})
    packing = api.take(broker.FINALIZE_JOB)
    api.http.post(f"/v1/jobs/{api.get(path)['children'][0]}/pause")
    api.deliver(broker.FINALIZE_JOB, packing)
    api.run()
    assert api.get(path)["status"] == "succeeded"


def test_a_stage_that_fails_fails_the_whole_and_a_bad_one_is_refused_by_its_place(api):
    job = api.race({"stages": [small_spec() | {"limits": {"size": 1}}, STAGES[1]]})
    assert job["error"].startswith("Stage 1 failed. All 3 definitions failed")
    assert [child["status"] for child in children(api, job)] == ["failed", "cancelled"]
    dataset = api.dataset()
    assert api.refusal(dataset, stages=[STAGES[1]]).startswith("stages[0].from_report.report: There is no stage before")
    assert api.refusal(dataset, stages=[{}, {"metric": "rmse"}]).startswith("stages[1].metric: ")
    assert api.refusal(dataset, stages=[{}], time=5).startswith("time: Beside `stages`")


def test_a_job_starts_from_an_earlier_ones_report_by_its_id_or_its_file(api, tmp_path):
    dataset = api.dataset()
    earlier = api.race_on(
        dataset, definitions=[*samples.one_of_each_family()[-2:], samples.definition("=1+1")], race={"max_epochs": 1}
    )
    (tmp_path / "report.csv").write_text(api.http.get(f"/v1/jobs/{earlier['id']}/report.csv").text, "utf-16")
    paths = [
        api.start(dataset, from_report={"report": given, "training": {"lr": 0.02}}, race={"max_epochs": 2})
        for given in (earlier["id"], read_report(tmp_path))
    ]
    api.http.delete(f"/v1/jobs/{earlier['id']}")
    api.run()
    assert api.outcome(paths[0]) == api.outcome(paths[1])
    assert {name: d["training"]["lr"] for name, d in api.definitions(paths[0]).items()} == {
        "field_mlp": 0.02,
        "=1+1": 0.02,
        "trees": 0.001,
    }


def test_a_report_that_was_edited_is_read_or_refused_with_the_cause(tmp_path):
    report = tmp_path / "report.csv"
    report.write_text('Rank , Name, family, params, training\n  \n1, a, mlp, "{""dropout"": 0.1}", {}\n')
    assert read_report(report) == [{"name": "a", "family": "mlp", "params": {"dropout": 0.1}, "training": {}}]
    report.write_text("rank,name,family,training\n1,a,mlp,{}\n")
    with pytest.raises(InputError, match="no column params"):
        read_report(report)


def test_the_datasets_own_label_must_be_known_and_keeps_its_task(api):
    assert "not known yet" in api.refusal(api.post_table().json, labels=["height"])
    dataset = api.dataset(samples.frame().assign(label=lambda t: t.index % 3), task="regression")
    job = api.race_on(dataset, labels=["label", "colour"], **small_spec(1, max_epochs=1))
    assert [child["task"] for child in children(api, job)] == ["regression", "multiclass"]


def test_each_label_and_dataset_gets_a_winner_that_does_not_see_the_other_labels(api):
    dataset, other = api.dataset(), api.dataset(samples.frame(seed=1))
    job = api.race_on(dataset, labels=["label", "height"], datasets=[other["id"]], **small_spec(1))
    assert (job["status"], job["winner"]) == ("succeeded", None)
    leaves = [leaf for child in children(api, job) for leaf in children(api, child)]
    assert [(leaf["label"], leaf["task"]) for leaf in leaves] == [("label", "binary"), ("height", "regression")] * 2
    for leaf in leaves:
        columns = api.get(f"/v1/datasets/{leaf['dataset']}")["columns"]
        assert leaf["model"] and [c["name"] for c in columns if c["role"] == "feature"] == ["width", "colour"]
    assert 'no column "hieght". Did you mean "height"?' in api.refusal(dataset, labels=["hieght"])


def test_an_evaluator_runs_on_its_own_queue_and_a_failure_is_shown_in_place_of_numbers(api):
    pytest.importorskip("onnxruntime", reason="it needs the onnx extra")
    evaluators = [{"runtime": "onnxruntime", "queue": "evaluate-board"}, {"queue": "evaluate-nobody", "wait": 1e-6}]
    path = api.submit(
        {"definitions": samples.one_of_each_family()[-2:], "race": {"max_epochs": 1}, "evaluators": evaluators}
    )
    api.run()
    assert (api.get(path)["status"], api.get(path)["winner"]) == ("running", None)
    for task, subject in api.elsewhere["evaluate-board"]:
        assert task == broker.EVALUATE_FINALIST
        api.deliver(task, subject)
    sweeper.sweep(api.store)
    assert api.get(path)["status"] == "succeeded"
    net, trees = api.definitions(path).values()
    for one in (net, trees):
        measured, failed = one["evaluations"]
        assert measured["score"] == pytest.approx(one["score"], abs=1e-4) and measured["latency"] > 0
        assert "no worker of the queue evaluate-nobody" in failed["error"]
        assert (failed["score"], failed["latency"]) == (None, None)
    assert "no worker of the queue evaluate-nobody" in api.http.get(f"{path}/report.csv").text


def test_a_definition_that_cannot_train_with_the_loss_of_a_later_stage_keeps_its_own(api):
    listed = [{"name": "ridge", "family": "linear"}, samples.definition("net")]
    stages = [{"definitions": listed}, {"from_report": {"training": {"loss": "mae"}}}]
    job = api.race({"stages": stages, "race": {"max_epochs": 1}, "refit": False}, samples.frame("regression"))
    later = children(api, job)[1]
    assert {name: d["training"]["loss"] for name, d in api.definitions(later).items()} == {"ridge": "mse", "net": "mae"}
    assert '"ridge" cannot train with the loss mae, so it keeps its own.' in api.warnings(later)
