"""Races of a user's own code, with its real process."""

import csv
import io
import re
from dataclasses import replace

import psutil
import pytest
from sqlalchemy import select, update

from keirin.runtime.broker import CODE_CHUNK
from keirin.settings import Settings
from keirin.store.tables import CodeRow, DefinitionRow
from keirin.tuning import state_file
from keirin_worker.runtime import garbage, sweeper
from keirin_worker.scheduler import warm_runs
from tests.support import samples
from tests.support.commands import alive
from tests.support.own_code import InlineWithCode, listed, zipped
from tests.support.waiting import until

# It climbs towards 1 at the rate `lr`, with noise from all three generators.
CLIMB = """
    import random, numpy as np, torch
    print("loaded")

    class Climber:
        def __init__(self, lr):
            self.lr = lr
        def state_dict(self):
            return {"lr": self.lr}
        def load_state_dict(self, state):
            self.lr = state["lr"]

    def train(run):
        print("set up")
        climber, x, start = Climber(run.params["lr"]), np.zeros(1), random.random() / 100
        for epoch in run.epochs(climber=climber, x=x):
            x += climber.lr * (1 - x) + (random.random() + np.random.rand() + torch.rand(1).item()) / 1000
            run.report(score=x + start, lr=climber.lr, start=start)
        print("after the loop")
"""
RATES = {"lr": {"float": [0.01, 0.3], "log": True}}


@pytest.fixture
def own(home):
    inline = InlineWithCode(Settings(home=home, allow_code=True, sweep_seconds=1e-6))
    yield inline
    inline.close()


@pytest.fixture
def own_on_either(settings):
    inline = InlineWithCode(replace(settings, allow_code=True))
    yield inline
    inline.close()


def outcome(own, job):
    definitions = {name: samples.timeless(one) for name, one in own.definitions(job).items()}
    return job["winner"], definitions, own.state(job)


def test_a_race_prunes_and_its_winner_has_params_figures_and_state(own_on_either):
    own = own_on_either
    job = own.tune(CLIMB, definitions=listed({"lr": 0.1}, {"lr": 0.3}, {"lr": 0.2}), race={"max_epochs": 4})
    winner, definitions = job["winner"], own.definitions(job)
    assert (job["function"], job["maximize"], job["reproducible"], job["model"]) == ("train.py:train", True, True, None)
    assert (winner["name"], winner["params"], winner["validation"]["lr"]) == ("d1", {"lr": 0.3}, 0.3)
    assert winner["validation"]["score"] == pytest.approx(1 - 0.7**4, abs=0.02)
    assert [(one["status"], one["epoch"]) for one in definitions.values()] == [
        ("pruned", 1),
        ("completed", 4),
        ("pruned", 1),
    ]
    state = state_file.loads(own.state(job))
    assert state["x"][0] + winner["validation"]["start"] == winner["validation"]["score"]
    assert [name for name in definitions if "after the loop" in own.output(job, name)] == ["d1"]
    report = list(csv.DictReader(io.StringIO(own.http.get(f"/v1/jobs/{job['id']}/report.csv").text)))
    assert [(row["name"], row["params.lr"]) for row in report] == [("d1", "0.3"), ("d2", "0.2"), ("d0", "0.1")]
    assert own.http.post(f"/v1/jobs/{job['id']}/models").status_code == 409

    with own.store.write() as tx:
        tx.execute(update(CodeRow).values(used_at=0))
    garbage.drop_stale_rows(own.store)
    own.http.delete(f"/v1/jobs/{job['id']}")
    assert own.blobs() == set()


def test_set_up_is_paid_once_and_neither_a_restart_nor_a_lost_checkpoint_changes_a_bit(own, monkeypatch):
    spec = {"definitions": listed({"lr": 0.1}, {"lr": 0.2}), "race": {"policy": "none", "max_epochs": 4}}
    spec["race"]["epochs_per_chunk"] = 1
    warm = own.tune(CLIMB, **spec)
    assert len(own.events(warm, "chunk.done")) == 8
    assert [own.output(warm).count(line) for line in ("loaded", "set up")] == [1, 2]

    monkeypatch.setattr(warm_runs, "next_chunk_here", lambda *_: None)
    location = own.start_code(CLIMB, **spec)
    own.run(until=lambda: own.get(location)["epochs_trained"] == 4)
    with own.store.read() as tx:
        own.store.blobs.delete(tx.scalars(select(DefinitionRow.checkpoint).where(DefinitionRow.epoch == 2)).first())
    own.run()
    cold = own.get(location)
    assert own.output(cold).count("set up") > 6
    assert outcome(own, cold) == outcome(own, warm)


@pytest.mark.parametrize(
    ("algorithm", "policy"), [("tpe", "asha"), ("bohb", "hyperband"), ("evolution", "margin"), ("grid", "halving")]
)
@pytest.mark.slow
def test_every_algorithm_and_policy_finds_the_quickest_climb(own, algorithm, policy):
    space = {"lr": {"float": [0.01, 0.3], "steps": 12}, "idle": ["a", "b"]}
    search = {"algorithm": algorithm, "space": space, "count": 24, "batch": 6}
    job = own.tune(CLIMB, search=search, race={"policy": policy, "max_epochs": 4, "eta": 2})
    assert job["winner"]["params"]["lr"] > 0.25
    assert "pruned" in {one["status"] for one in own.definitions(job).values()}
    first, second = own.get(f"/v1/jobs/{job['id']}/importance")["items"]
    assert (first["name"], second["name"]) == ("lr", "idle") and first["importance"] > 0.5 > second["importance"]


def test_under_pbt_a_copy_goes_on_from_its_parents_state_and_set_up_with_its_own_rate(own):
    search = {"algorithm": "pbt", "count": 4, "interval": 2, "space": RATES | {"width": [8, 16]}}
    location = own.start_code(CLIMB, search=search, race={"max_epochs": 6})
    own.run(until=lambda: len(own.get(f"{location}/definitions")["items"]) == 6)
    with own.store.read() as tx:  # the last copy must then be trained again, by way of its forebears
        own.store.blobs.delete(tx.scalars(select(DefinitionRow.checkpoint).where(DefinitionRow.position == 5)).one())
    own.run()
    definitions = own.definitions(location)
    copies = [one for one in definitions.values() if one["parent"]]
    assert len(copies) == 2
    for copy in copies:
        parent = definitions[copy["parent"]]
        before, after = (epoch["validation"] for epoch in copy["curve"][copy["forked_at"] - 1 :][:2])
        assert copy["params"]["width"] == parent["params"]["width"]
        assert after["lr"] == copy["params"]["lr"] != parent["params"]["lr"] == before["lr"]
        assert after["start"] == before["start"]
        x = before["score"] - before["start"]
        assert after["score"] - after["start"] == pytest.approx(x + after["lr"] * (1 - x), abs=0.003)


ENDINGS = """
    def train(run):
        how = run.params["how"]
        if how == "number":
            return 3
        if how == "dict":
            return {"score": 2, "other": 1}
        if how == "report":
            return run.report(score=4)
        for epoch in run.epochs():
            if how == "break first" and epoch == 3:
                break
            run.report(score=10 - epoch)
            if how == "break last" and epoch == 3:
                break
        run.report(score=-99)
        return -99
"""


def test_a_function_may_just_return_its_score_or_leave_its_loop_early(own):
    ways = ("number", "dict", "report", "break first", "break last", "never")
    race = {"policy": "none", "max_epochs": 4}
    job = own.tune(ENDINGS, definitions=listed(*({"how": how} for how in ways)), race=race, minimize="score")
    ended = [(one["status"], one["epoch"], one["score"]) for one in own.definitions(job).values()]
    assert ended == [("completed", *pair) for pair in [(1, 3), (1, 2), (1, 4), (2, 8), (3, 7), (4, 6)]]
    assert (job["winner"]["validation"], state_file.loads(own.state(job))) == ({"score": 2, "other": 1}, {})


def test_a_loop_that_is_not_over_run_epochs_is_refused_but_a_score_may_be_reported_and_returned(own):
    script = "def train(run):\n    for _ in range(run.params['n']):\n        run.report(score=1)\n    return 1"
    job = own.tune(script, definitions=listed({"n": 1}, {"n": 2}))
    found = own.definitions(f"/v1/jobs/{job['id']}")
    assert job["winner"]["name"] == "d0" and "line 3: score was reported a second time" in found["d1"]["reason"]


def test_stop_at_ends_the_race_and_a_pause_keeps_the_run_warm(own):
    race = {"policy": "none", "max_epochs": 99, "stop_at": 0.9, "epochs_per_chunk": 1}
    location = own.start_code(CLIMB, definitions=listed({"lr": 0.3}, {"lr": 0.01}), race=race)
    own.run(until=lambda: own.get(location)["epochs_trained"] >= 2)
    own.http.post(f"{location}/pause")
    own.run()
    assert own.get(location)["status"] == "paused"
    assert own.client_of("ada").post(f"{location}/resume").status_code == 403
    own.http.post(f"{location}/resume")
    own.run()
    job = own.get(location)
    assert (job["stop_at_reached"], job["winner"]["members"][0]["epoch"]) == (True, 7)
    assert own.output(job).count("loaded") == 1


FAULTY = """
    import ctypes, os, signal, sys, time
    import numpy as np

    def helper():
        return {}["missing"]

    def train(run):
        how, state = run.params["how"], {}
        for epoch in run.epochs(state=state):
            if epoch == 2:
                if how == "raise": helper()
                if how == "nan": run.report(loss=float("nan"))
                if how == "silent": continue
                if how == "import": import no_such_package
                if how == "exit": sys.exit(3)
                if how == "memory": np.ones(2**50)
                if how == "crash": ctypes.string_at(0)
                if how == "hang": time.sleep(999)
                if how == "killed": time.sleep(0.5), os.kill(os.getpid(), signal.SIGKILL)
                if how == "unsaveable": state["f"] = helper
            run.report(score=epoch)
        if how == "late": 1 / 0
"""
REASONS = {
    "raise": "failed in epoch 2: train.py, line 5: KeyError: 'missing'",
    "nan": "failed in epoch 2: train.py, line 12: loss is NaN",
    "silent": "failed in epoch 2: train.py, line 9: score was not reported. Call run.report(score=…) in every epoch",
    "import": 'failed in epoch 2: train.py, line 14: the module "no_such_package" is missing. Install its package',
    "exit": "failed in epoch 2: train.py, line 15: it called sys.exit(3)",
    "unsaveable": "failed in epoch 2: train.py, line 9: state.f cannot be saved, as it is of type function",
    "late": "failed after its last epoch: train.py, line 22: ZeroDivisionError",
}
DEADLY = {
    "memory": "failed in epoch 2: train.py, line 16: out of memory",
    "crash": "failed in epoch 2: train.py, line 17: its process crashed (Segmentation fault)",
    "hang": "failed in epoch 2: train.py, line 18: it hung: no epoch, optimiser step or output for 8 s",
    "killed": "failed in epoch 2: at or after train.py, line 19: its process was killed, perhaps out of memory",
}


@pytest.mark.parametrize("reasons", [REASONS, pytest.param(DEADLY, marks=pytest.mark.slow)], ids=["raised", "deadly"])
def test_a_failure_ends_its_definition_alone_and_names_the_line(home, reasons):
    own = InlineWithCode(Settings(home=home, allow_code=True, sweep_seconds=1e-6, stall_seconds=8))
    definitions = [{"name": how, "params": {"how": how}} for how in (*reasons, "well")]
    location = own.start_code(FAULTY, definitions=definitions, race={"policy": "none", "max_epochs": 3})
    until(lambda: own.run() or not sweeper.sweep(own.store) or own.get(location)["status"] != "running")
    job, found = own.get(location), own.definitions(location)
    assert (job["winner"]["name"], job["reproducible"]) == ("well", reasons is REASONS)
    assert {name: found[name]["reason"][: len(reason)] for name, reason in reasons.items()} == reasons
    if reasons is REASONS:
        shown = own.output(job, "raise")
        assert re.search(r"Traceback.*line 11, in train.*line 5, in helper.*KeyError", shown, re.S)
        assert "tuning" not in shown
    own.close()


def test_a_mistake_of_every_definition_ends_the_job_after_a_few_but_one_of_many_does_not(own):
    script = "def train(run):\n    assert run.params['x'] >= run.params['least'], run.params\n    return 1"
    search = {"algorithm": "grid", "space": {"x": {"integer": [1, 40]}, "least": 99}}
    job = own.tune(script, search=search)
    assert re.match(r"Every definition makes the same mistake.* train.py, line 2: AssertionError", job["error"])
    assert len(own.events(job, "chunk.done")) <= 6
    search["space"]["least"] = 40
    assert own.tune(script, search=search)["winner"]["params"]["x"] == 40


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("import os\nimport no_such_package", 'train.py, line 2: the module "no_such_package" is missing. Install its'),
        pytest.param("def train(run)\n    pass", "train.py, line 1: SyntaxError: expected ':'", marks=pytest.mark.slow),
        pytest.param("def trian(run): pass", 'no function "train". Did you mean "trian"?', marks=pytest.mark.slow),
        pytest.param("def train(): pass", '"train" must take one argument', marks=pytest.mark.slow),
    ],
)
def test_code_that_cannot_be_loaded_ends_the_job_with_one_message(own, script, message):
    job = own.tune(script, search={"space": RATES})
    assert job["error"].startswith("The code cannot be loaded.") and message in job["error"]
    assert {one["status"] for one in own.definitions(job).values()} == {"cancelled"}


def test_the_code_gets_no_credentials_and_all_that_it_starts_ends_with_it(own, monkeypatch, home):
    script = """
        import os, subprocess, torch
        def train(run):
            print("sleeper", subprocess.Popen(["sleep", "999"]).pid, os.getcwd())
            loader = torch.utils.data.DataLoader(range(4), num_workers=2)
            seen = open("/proc/self/environ").read() + str(os.environ)
            return {"score": sum(loader), "leaks": seen.count("s3cr3t"), "threads": torch.get_num_threads()}
    """
    for name in ("KEIRIN_TOKEN", "KEIRIN_DATABASE_URL", "AWS_SECRET_ACCESS_KEY", "PGPASSWORD", "REDIS_PASSWORD"):
        monkeypatch.setenv(name, "s3cr3t")
    job = own.tune(script, definitions=[{}])
    assert job["winner"]["validation"] == {"score": 6, "leaks": 0, "threads": 1}
    pid, folder = re.search(r"sleeper (\d+) (\S+)", own.output(job)).groups()
    sleeper = psutil.Process(int(pid))
    assert folder.startswith(str(home / "tmp"))
    own.slot.code.stop()
    until(lambda: not alive([sleeper]))
    assert list((home / "tmp").iterdir()) == []


def test_a_race_of_own_code_takes_a_name_and_is_found_by_its_function(own):
    path = own.start_code(CLIMB, definitions=listed({"lr": 0.1}), name="Mine", tags=["a"], priority=1)
    own.submit()
    (job,) = own.get("/v1/jobs?q=TRAIN.py")["items"]
    assert (job, job["name"], job["tags"], job["priority"]) == (own.get(path), "Mine", ["a"], 1)


@pytest.mark.parametrize(
    ("is_on", "scopes", "message"), [(False, ["code"], "KEIRIN_ALLOW_CODE"), (True, [], "--scope code")]
)
def test_without_the_switch_or_the_scope_no_route_or_spec_key_runs_code(own, is_on, scopes, message):
    earlier = own.start_code(CLIMB, definitions=listed({"lr": 0.1}))
    own.http.post(f"{earlier}/pause")
    dataset, (content, path) = own.dataset()["id"], zipped(train=CLIMB)
    own.store.settings = replace(own.store.settings, allow_code=is_on, token="configured")
    spec = {"function": "train.py:train", "maximize": "score", "definitions": [{}]}
    code = {"function": "train.py:train", "maximize": True, "digest": path.rpartition("/")[2]}

    configured = own.app.test_client()
    configured.environ_base["HTTP_AUTHORIZATION"] = "Bearer configured"
    for http in (configured, own.client_of("ada", scopes)):
        upload = {"file": (io.BytesIO(content), "code.zip")}
        for response in (http.get(path), http.put(path, data=upload), http.post(f"{path}/jobs", json=spec)):
            assert response.status_code == 403 and message in response.json["detail"]
    assert http.post(f"{earlier}/resume").status_code == 403
    for keys in (
        spec,
        {"code": code},
        {"stages": [{"code": code}]},
        {"definitions": [{"family": "", "params": {}}]},
        {"definitions": [{"family": "train.py:train"}]},
        {"search": {"family": "", "space": RATES}},
        {"metric": "os:system"},
        {"from_report": {"report": [{"name": "a", "family": "", "params": {}, "training": {}}]}},
        {"from_report": {"report": earlier.rpartition("/")[2]}},
    ):
        assert http.post("/v1/jobs", json={"dataset": dataset, **keys}).status_code == 422, keys
    assert CODE_CHUNK not in dict(own.messages) and len(own.get("/v1/jobs")["items"]) == 1


def test_a_worker_with_its_own_switch_off_runs_nothing(own, tmp_path):
    location = own.start_code(f"open({str(tmp_path / 'ran')!r}, 'w')", definitions=[{}])
    own.store.settings = replace(own.store.settings, allow_code=False)
    own.run()
    assert "KEIRIN_ALLOW_CODE=1" in own.get(location)["error"] and not (tmp_path / "ran").exists()


def test_code_is_stored_under_its_true_hash_and_for_its_owner_alone(own):
    content, path = zipped(train=CLIMB)

    def put(content, path):
        return own.http.put(path, data={"file": (io.BytesIO(content), "code.zip")})

    assert own.http.get(path).status_code == 404
    assert "SHA-256 is" in put(content, "/v1/code/" + "0" * 64).json["detail"]
    assert "must be a zip" in put(b"print(1)", path).json["detail"]
    assert [put(content, path).status_code for _ in range(2)] == [200, 200] and len(own.blobs()) == 1
    assert (own.http.get(path).status_code, own.client_of("bob", ["code"]).get(path).status_code) == (200, 404)
