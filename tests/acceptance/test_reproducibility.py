"""The same seed gives the same race with any number of workers, any chunk size and either broker."""

from collections import defaultdict

import pytest

from tests.support import samples
from tests.support.commands import contents, up

RACES = {
    "halving": {"policy": "halving", "eta": 2, "min_epochs": 2},
    "margin": {"policy": "margin", "margin": 0.02, "round_epochs": 3},
    "none": {"policy": "none"},
    "stop_at": {"policy": "none", "stop_at": 0.95},
}
# Workers, broker and epochs in a chunk. The last has the most that can come in another order.
STACKS = [(1, "folders", 3), (2, "redis", 2), (3, "folders", 1)]


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory, redis_url):
    """For each race, its outcome under each (workers, epochs_per_chunk). A stack runs all its jobs at once."""
    found = defaultdict(dict)
    for n_workers, broker, size in STACKS:
        folder = tmp_path_factory.mktemp("reproducibility")
        with up(folder / "home", n_workers, broker_url=redis_url if broker == "redis" else "") as server:
            client = server.client
            dataset = client.upload(samples.frame(), folds=2)
            jobs = {name: submit(client, dataset, name, size) for name in RACES}
            if n_workers == 1:
                jobs["another seed"] = submit(client, dataset, "halving", size, seed=6)
            for name, job in jobs.items():
                found[name][n_workers, size] = outcome(client, job, folder)
    return found


def submit(client, dataset, race, chunk_size, seed=5):
    settings = {**RACES[race], "max_epochs": 7, "epochs_per_chunk": chunk_size}
    definitions = [*samples.varied_definitions(), samples.one_of_each_family()[-1]]
    return client.submit(dataset, definitions=definitions, race=settings, seed=seed, ensemble=race == "halving")


def outcome(client, job, folder):
    job = client.wait(job)
    assert job["reproducible"]
    names = [definition["name"] for definition in client.definitions(job)]
    return {
        "winner": job["winner"],
        "definitions": {name: samples.timeless(client.definition(job, name)) for name in names},
        "model": contents(client.download(job, folder / job["id"])),
    }


@pytest.mark.parametrize("policy", ["halving", "margin", "none"])
def test_the_winner_the_curves_and_the_weights_are_the_same(outcomes, policy):
    expected = outcomes[policy][1, 3]
    statuses = {definition["status"] for definition in expected["definitions"].values()}
    assert statuses == {"completed", "failed"} | (set() if policy == "none" else {"pruned"})
    assert len(outcomes[policy]) == len(STACKS)
    for setting, found in outcomes[policy].items():
        assert found == expected, setting


def test_the_first_to_reach_stop_at_is_the_same(outcomes):
    """How far its rivals had come when they were cancelled is a matter of timing."""
    expected = outcomes["stop_at"][1, 3]
    assert expected["winner"]["validation"]["auc"] >= RACES["stop_at"]["stop_at"]
    for setting, found in outcomes["stop_at"].items():
        assert (found["winner"], found["model"]) == (expected["winner"], expected["model"]), setting


def test_another_seed_gives_other_weights(outcomes):
    found, expected = outcomes["another seed"][1, 3], outcomes["halving"][1, 3]
    assert found["definitions"]["adam"]["curve"][0] != expected["definitions"]["adam"]["curve"][0]
    assert found["winner"]["test"] != expected["winner"]["test"]
