"""Search, limits and objectives, through the API and the real tasks."""

import csv
import io
import json
from dataclasses import replace
from random import Random

import pytest
from sqlalchemy import select, update

from keirin import registry
from keirin.portfolios import tables
from keirin.portfolios.recipes import TableSize
from keirin.runtime import broker
from keirin.store.tables import CandidateRow, DefinitionRow, JobRow
from keirin_worker.runtime import sweeper
from tests.support import pictures, samples
from tests.support.samples import search_spec


def shuffled_run(api, seed):
    """Messages come in any order, some of them twice, and the broker is wiped now and then."""
    random, api.store.settings = Random(seed), replace(api.store.settings, sweep_seconds=1e-6)
    while api.messages:
        message = api.messages.pop(random.randrange(len(api.messages)))
        for _ in range(random.choice([1, 1, 2])):
            api.deliver(*message)
        if random.random() < 0.05:
            api.messages.clear()
            sweeper.sweep(api.store)


def report(api, job):
    return list(csv.DictReader(io.StringIO(api.http.get(f"/v1/jobs/{job['id']}/report.csv").text)))


def identities(definitions):
    return [json.dumps([d["params"], d["training"]], sort_keys=True) for d in definitions.values()]


SEARCHES = {name: search_spec(name) for name in registry.samplers.names()}
SEARCHES["limited"] = search_spec("tpe") | {"limits": {"parameters": 150}, "objectives": ["flops"]}
SEARCHES["filtered"] = search_spec("evolution", filter="synflow", candidates=70, count=3)


@pytest.mark.parametrize("name", SEARCHES)
def test_a_search_proposes_nothing_twice_and_ends_alike_in_any_order_of_messages(api, name):
    dataset = api.dataset()
    first = api.start(dataset, **SEARCHES[name])
    api.run()
    second = api.start(dataset, **SEARCHES[name] | {"race": {"max_epochs": 4, "epochs_per_chunk": 1}})
    shuffled_run(api, 0)
    assert api.outcome(second) == api.outcome(first)
    job, listed = api.get(first), api.definitions(first)
    assert job["reproducible"] and job["searched"]["definitions"] == SEARCHES[name]["search"]["count"]
    assert len(set(identities(listed))) == len(listed)
    assert all(d["training"]["momentum"] == 0 for d in listed.values() if d["training"]["optimizer"] != "sgd")
    assert max(d["generation"] for d in listed.values()) == (
        3 if name in ("tpe", "bohb", "evolution", "limited") else 1
    )


def test_screening_works_on_either_database_and_leaves_nothing(stack):
    job = stack.race(search_spec("random", count=3) | {"limits": {"parameters": 100}})
    assert job["status"] == "succeeded" and job["searched"]["refused"] > 0
    with stack.store.read() as tx:
        assert tx.scalars(select(CandidateRow)).all() == []


def test_stop_at_picks_the_same_winner_whenever_later_generations_are_proposed(api):
    dataset, outcomes = api.dataset(), []
    for seed in range(3):
        path = api.start(dataset, **search_spec("evolution", count=40) | {"race": {"max_epochs": 4, "stop_at": 0.9}})
        shuffled_run(api, seed)
        outcomes.append(api.get(path)["winner"])
        assert api.get(path)["stop_at_reached"]
    assert outcomes[0] == outcomes[1] == outcomes[2]


def test_a_space_that_runs_out_gives_each_point_once_and_says_so(api):
    listed = [samples.definition("mlp-2", widths=[4], lr=0.001, batch_size=256)]
    job = api.race(
        {
            "definitions": listed,
            "search": {"algorithm": "tpe", "batch": 2, "space": {"widths": [[4], [5], [6], [7]]}},
            "race": {"max_epochs": 1},
        }
    )
    assert sorted(d["params"]["widths"] for d in api.definitions(job).values()) == [[4], [5], [6], [7]]
    assert api.warnings(job) == ["The search stops after 3 definitions. Its space has no other point that may race."]


def test_pbt_copies_checkpoints_records_lineage_and_trains_a_lost_one_again(api):
    dataset = api.dataset()
    calm = api.start(dataset, **SEARCHES["pbt"])
    api.run()
    listed = api.definitions(calm)
    children = [d for d in listed.values() if d["parent"]]
    assert [child["forked_at"] for child in children] == [1, 2, 3]
    for child in children:
        parent = listed[child["parent"]]
        assert child["curve"][: child["forked_at"]] == parent["curve"][: child["forked_at"]]
        assert child["params"] == parent["params"] and child["training"]["lr"] != parent["training"]["lr"]
    assert api.get(calm)["epochs_trained"] == 4 * 4

    path = api.start(dataset, **SEARCHES["pbt"])
    while api.messages:
        api.deliver(*api.messages.pop(0))
        with api.store.read() as tx:
            for key in tx.scalars(select(DefinitionRow.checkpoint).where(DefinitionRow.checkpoint.is_not(None))):
                api.store.blobs.delete(key)
    assert api.outcome(path) == api.outcome(calm)


@pytest.mark.parametrize("policy", ["asha", "hyperband"])
def test_the_other_policies_finish_a_race_and_prune(api, policy):
    path = api.submit(search_spec("random") | {"race": {"policy": policy, "max_epochs": 4, "eta": 2}})
    shuffled_run(api, 1)
    job = api.get(path)
    assert (job["status"], job["reproducible"]) == ("succeeded", policy != "asha")
    assert {d["status"] for d in api.definitions(job).values()} == {"completed", "pruned"}


def test_no_definition_over_a_limit_trains(api):
    listed = [samples.definition("large", widths=[100]), samples.one_of_each_family()[-1]]
    job = api.race(search_spec("random", count=6) | {"definitions": listed, "limits": {"parameters": 150}})
    found = api.definitions(job)
    assert found["large"]["reason"].startswith("it is over limits.parameters: 1,") and found["large"][
        "reason"
    ].endswith("against 150")
    trained = [d for d in found.values() if d["epoch"]]
    assert len(trained) == 6 and max(d["measures"]["parameters"] for d in trained) <= 150


def test_the_measures_are_those_of_the_packed_model(api):
    listed = [samples.definition("net", widths=[10]), samples.one_of_each_family()[-1]]
    limits = {"parameters": 10**6, "size": 10**6, "flops": 10**6, "latency": 1000}
    job = api.race({"definitions": listed, "limits": limits, "race": {"max_epochs": 2}}, folds=2)
    net, trees = (d["measures"] for d in api.definitions(job).values())
    d_in = 2 + 4 + 2  # two numbers, the codes of a colour, and a flag of gaps
    assert net["parameters"] == (d_in + 1) * 10 + 11 * 2
    assert (net["size"], net["flops"]) == (2 * 4 * net["parameters"], 2 * 2 * (d_in * 10 + 10 * 2))
    assert trees["parameters"] == 2 * 5 * 11 and net["latency"] > 0 < trees["latency"] and not job["reproducible"]


def test_an_impossible_limit_is_an_error_that_names_it(api):
    job = api.race(search_spec("random", count=2) | {"limits": {"parameters": 10**6, "flops": 10}})
    assert job["status"] == "failed" and "since it is over limits.flops. The least was 80." in job["error"]
    listed = [samples.definition("large", [16]), samples.definition("small", [8])]
    error = api.race({"definitions": listed, "limits": {"flops": 10}})["error"]
    assert "over limits.flops, which is 10. The least was 160." in error


def test_objectives_give_a_lone_definition_the_same_validations_whatever_the_chunks(api):
    specs = [samples.small_spec(1, validate_every=4, epochs_per_chunk=n) | {"objectives": ["size"]} for n in (1, 4)]
    curves = [api.definitions(api.race(spec))["net-0"]["curve"] for spec in specs]
    assert [[point["epoch"] for point in curve if point["validation"]] for curve in curves] == [[1, 4], [1, 4]]


@pytest.mark.parametrize("policy", ["halving", "margin"])
def test_the_pareto_front_is_the_brute_force_one_and_any_member_can_be_packed(api, policy):
    race = {"policy": policy, "max_epochs": 4, "margin": 0.02}
    job = api.race(search_spec("random", count=14) | {"objectives": ["parameters"], "keep": 1, "race": race})
    points = {name: (d["score"], d["measures"]["parameters"]) for name, d in api.definitions(job).items()}
    brute = {
        n for n, (s, p) in points.items() if not any(t >= s and q <= p and (t, q) != (s, p) for t, q in points.values())
    }
    front = api.get(f"/v1/jobs/{job['id']}/pareto")["items"]
    assert {d["name"] for d in front} == {row["name"] for row in report(api, job) if row["pareto"] == "true"} == brute
    assert {name for name, d in api.definitions(job).items() if d["kept"]} == brute and len(brute) > 1
    assert any(d["status"] == "pruned" for d in api.definitions(job).values())
    packed = api.http.post(f"/v1/jobs/{job['id']}/models", json={"definition": front[-1]["name"]})
    api.run()
    assert api.get(packed.headers["Location"])["members"][0]["name"] == front[-1]["name"]


def test_a_filter_races_only_its_best_scores(api):
    path = api.submit(
        {
            "search": {"family": "field_mlp", "filter": "parameters", "candidates": 80, "count": 3},
            "race": {"max_epochs": 1},
        }
    )
    api.take(broker.TRAIN_CHUNK)
    with api.store.read() as tx:
        scores = [row.measures["filter"] for row in tx.scalars(select(CandidateRow).order_by(CandidateRow.number))]
    assert [d["measures"]["filter"] for d in api.definitions(path).values()] == sorted(scores, reverse=True)[:3]
    assert len(scores) == 80 and min(scores[64:]) > sorted(scores[:64])[16]  # evolution climbs


def test_an_affinity_filter_rejects_what_lost_in_an_earlier_job(api):
    dataset, space = api.dataset(), {"widths": [[8]], "lr": {"float": [1e-6, 0.05], "log": True}}
    search, race = {"algorithm": "random", "space": space, "count": 16}, {"max_epochs": 1}
    earlier = api.race_on(dataset, search=search, race=race)
    later = api.race_on(dataset, search=search | {"affinity": earlier["id"]}, race=race, seed=1)
    scores = [sorted(d["score"] for d in api.definitions(job).values()) for job in (earlier, later)]
    assert sum(scores[1]) / 16 > sum(scores[0]) / 16 + 0.05
    assert "the forest needs 8" in api.race_on(dataset, search=search | {"affinity": api.race()["id"]})["error"]
    alike = [{"name": "a", "family": "mlp", "params": {}, "training": {}}] * 8
    assert "vary too little" in api.race_on(dataset, search=search | {"affinity": alike})["error"]


@pytest.mark.parametrize(
    ("search", "message"),
    [
        ({"algorithm": "tpi"}, 'search.algorithm: There is no algorithm "tpi". Did you mean "tpe"?'),
        ({"space": {"dropuot": [0.1]}}, '"dropuot" is no parameter or setting. Did you mean "dropout"?'),
        ({"family": "mlp", "space": {"dropout": {"float": [0, 2]}}}, "search.space.dropout: 2.0 is out of range"),
        ({"space": {"widths": [64, 128]}}, "Its choices are lists"),
        ({"space": {"lr": {"float": [0, 1], "log": True}}}, "on a log scale, above 0"),
        ({"space": {"batch_size": {"float": [8, 64]}}}, "use `integer`"),
        ({"space": {"momentum": [0.5, 0.9]}}, "Applies to optimizer sgd or rmsprop"),
        (
            {"space": {"lr": {"choice": [0.1], "when": {"optimizer": "sgd"}}}},
            '"optimizer" is not a choice of this space',
        ),
        ({"algorithm": "grid"}, "A grid needs choices here, or a number of `steps`"),
        ({"algorithm": "grid", "family": "field_mlp"}, "Its grid has over 10,000 points"),
        ({"algorithm": "pbt", "family": "field_mlp"}, "the space needs one, such as lr"),
        ({"algorithm": "pbt", "space": {"dropout": [0, 0.1], "lr": 0.1}}, "such as lr, that varies"),
        ({"space": {"lr": 0.1, "training": {"lr": 0.2}}}, "search.space.lr: It is given twice"),
        ({"space": {"widths": [[8, 8]], "lr": {"choice": 0.1, "when": {"widths": [8, 8]}}}}, "a list of its lists"),
        ({"space": {"optimizer": "sgd", "lr": {"choice": 0.1, "when": {"optimizer": []}}}}, "at least one value"),
        ({"family": "trees", "filter": "synflow"}, "the family trees trains by itself"),
        ({"family": "convnet"}, "takes images"),
        ({"affinity": "job_0"}, "search.affinity: There is no job"),
    ],
)
def test_a_bad_search_is_refused_with_its_place(api, search, message):
    assert message in api.refusal(api.dataset(), search=search)


def spend(api, seconds):
    with api.store.write() as tx:
        tx.execute(update(JobRow).values(seconds=seconds, clock_started_at=None))


def test_time_runs_the_portfolio_first_then_searches_and_shrinks_generations_to_what_is_left(api):
    path = api.submit({"time": 1000, "families": ["trees"], "race": {"max_epochs": 9}})
    api.run(until=lambda: api.get(path)["searched"] and api.get(path)["searched"]["definitions"])
    listed = list(api.definitions(path).values())
    line_up = tables.line_up(TableSize(384, 5, 3, 1, is_skewed=False), ["trees"])
    assert {d["name"]: d["status"] for d in listed if not d["generation"]} == dict.fromkeys(line_up, "completed")
    assert [(d["family"], d["training"]["epochs"]) for d in listed if d["generation"]] == [("trees", 9)] * 9

    with api.store.write() as tx:  # as if every epoch took 20 s, which leaves room for 12
        tx.execute(update(DefinitionRow).values(seconds=20.0 * DefinitionRow.epoch + 20))
    spend(api, 750)
    api.run(until=lambda: api.get(path)["searched"]["definitions"] > 9)
    assert api.get(path)["searched"]["definitions"] == 10
    spend(api, 999)
    api.run()
    assert api.get(path)["status"] == "succeeded"


def test_a_portfolio_of_images_is_sized_to_the_measured_pace_and_the_time(api, tmp_path, monkeypatch):
    monkeypatch.setattr("keirin_worker.tasks.screen.row_seconds", lambda _: 0.001)
    dataset, seen = api.dataset_of_files(pictures.image_zip(tmp_path), folds=1), []
    for seconds in (4, 16):
        path = api.start(dataset, time=seconds, families=["convnet"])
        api.take(broker.TRAIN_CHUNK)
        training = api.definitions(path)["convnet"]["training"]
        seen.append(training["epochs"] * training["steps_per_epoch"])
        api.http.delete(path)
        api.run()
    assert seen[0] < seen[1]


def test_a_budget_too_small_for_an_epoch_says_what_it_needs(api):
    spec = {"dataset": api.dataset()["id"], **samples.small_spec(1), "time": 3}
    job = api.http.post("/v1/jobs", json=spec, headers={"Keirin-Seconds-Spent": "20"}).json
    api.run()
    *_, too_small, no_refit = api.warnings(job)
    assert too_small.startswith("A time of 3 s is too small for one epoch. It needs at least 2")
    assert too_small.endswith("20.0 s of it to start.") and api.get(f"/v1/jobs/{job['id']}")["model"]
    assert no_refit == "The model was not trained again on all rows, since the time did not suffice."


def test_a_count_of_0_leaves_time_a_deadline_for_the_portfolio(api):
    job = api.race({"time": 1000, "search": {"count": 0}, "families": ["trees"], "race": {"max_epochs": 1}})
    untimed = api.race({"families": ["trees"], "race": {"max_epochs": 1}})
    assert (job["status"], job["searched"]["definitions"]) == ("succeeded", 0)
    assert api.definitions(job).keys() == api.definitions(untimed).keys()


def test_the_rest_of_the_line_up_enters_only_as_far_as_it_could_finish(api):
    path = api.submit({"time": 4, "race": {"max_epochs": 1}})
    opening = set(api.definitions(path))
    api.run(until=lambda: len(api.definitions(path)) > len(opening))
    reserves = {name: one for name, one in api.definitions(path).items() if name not in opening}
    assert reserves and {one["generation"] for one in reserves.values()} == {0}

    with api.store.write() as tx:  # as if this machine were very slow
        tx.execute(update(DefinitionRow).values(seconds=100.0))
    api.run()
    assert {name for name, one in api.definitions(path).items() if not one["generation"]} == {*opening, *reserves}


def test_time_searches_for_what_keeps_a_limit_that_the_whole_portfolio_breaks(api):
    path = api.submit(
        {"time": 1000, "limits": {"parameters": 20_000}, "families": ["resnet_mlp"], "race": {"max_epochs": 1}}
    )
    api.run(until=lambda: api.get(path)["epochs_trained"])
    spend(api, 999)
    api.run()
    found = api.definitions(path)
    winner = found[api.get(path)["winner"]["name"]]
    assert winner["generation"] == 1 and winner["measures"]["parameters"] <= 20_000
    assert {d["status"] for d in found.values() if not d["generation"]} == {"failed"}


def test_of_equal_scores_the_cheaper_wins(api):
    table = samples.frame().assign(label=lambda rows: (rows["height"] > 0).astype(int))
    table["height"] += 3 * table["label"]
    listed = [samples.definition("large", [32]), samples.definition("small", [8])]
    job = api.race(
        {"definitions": listed, "objectives": ["parameters"], "race": {"max_epochs": 6, "policy": "none"}}, table
    )
    assert ({d["score"] for d in api.definitions(job).values()}, job["winner"]["name"]) == ({1.0}, "small")
