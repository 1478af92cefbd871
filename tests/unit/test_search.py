"""Spaces, samplers, scores and fronts, without a store."""

import json
from collections import Counter
from itertools import islice
from random import Random

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from keirin import registry
from keirin.families import load_family
from keirin.metrics.pareto import front_numbers
from keirin.plugins import Choice, Range, TableShape, Trial
from keirin.spec.definition_schema import load_definition
from keirin.spec.points import any_value, at_random, every_point, near
from keirin.spec.records import Search
from keirin.spec.space import SearchSpace
from tests.support.samples import search_spec


def test_a_grid_walks_every_point_of_a_space_with_lists_and_conditions_once():
    space = SearchSpace(search_spec("grid")["search"]["space"], "mlp")
    walked = [json.dumps(space.settings(point), sort_keys=True) for point in every_point(space)]
    assert len(walked) == len(set(walked)) == (2 + 4) * (1 + 2) * 2


def test_the_order_and_nesting_of_keys_change_nothing():
    flat = {"lr": {"float": ["1e-4", 0.1], "log": True}, "dropout": [0, 0.5], "batch_size": {"integer": [8, 64]}}
    nested = {"training": {key: flat[key] for key in ("batch_size", "lr")}, "params": {"dropout": {"choice": [0, 0.5]}}}
    assert at_random(SearchSpace(flat, "mlp"), Random(1)) == at_random(SearchSpace(nested, "mlp"), Random(1))


@pytest.mark.parametrize("family", registry.families.names())
def test_every_point_of_a_familys_own_space_is_a_definition(family):
    space, random = SearchSpace(load_family(family).space, family), Random(0)
    for _ in range(20):
        assert load_definition({"family": family, **space.settings(at_random(space, random))}, "space").family == family


def test_field_mlps_space_has_160_000_nets():
    widths = load_family("field_mlp").space["widths"]
    assert len(set(widths["each"])) ** widths["length"] == 160_000


def test_draws_are_even_on_their_scale():
    random = Random(0)
    whole = Counter(round(any_value(Range(1, 4, is_whole=True), random)) for _ in range(4000))
    assert sorted(whole) == [1, 2, 3, 4] and min(whole.values()) > 900
    assert 1900 < sum(any_value(Range(1e-4, 1, is_log=True), random) < 0.01 for _ in range(4000)) < 2100


@given(st.integers(2, 9), st.integers(0, 8), st.booleans(), st.integers(0, 99))
def test_a_step_leads_to_another_choice(size, index, is_ordered, seed):
    values = tuple(range(size)) if is_ordered else tuple(map(str, range(size)))
    moved = round(near(index % size, Choice(values), Random(seed)))
    assert moved != index % size and 0 <= moved < size


@pytest.mark.parametrize("algorithm", ["tpe", "bohb", "evolution"])
def test_an_adaptive_sampler_proposes_near_the_best_and_repeats_itself_for_a_seed(algorithm):
    space, random = SearchSpace({"dropout": {"float": [0, 0.9]}, "momentum": {"float": [0, 0.9]}}, "mlp"), Random(0)

    def miss(point):
        return abs(point["dropout"] - 0.1) + abs(point["momentum"] - 0.8)

    trials = [Trial(point, (-miss(point),)) for point in (at_random(space, random) for _ in range(27))]
    sampler = registry.samplers.create(algorithm, Search(algorithm=algorithm))
    proposed, again = (list(islice(sampler.propose(space, trials, Random(1)), 20)) for _ in range(2))
    assert proposed == again
    assert sum(map(miss, proposed)) / 20 < 0.75 * sum(miss(trial.point) for trial in trials) / 27


def test_synflow_is_the_sum_over_paths_with_norms_and_embeddings_left_out():
    family, shape = registry.families.create("field_mlp"), TableShape(bin_edges=(), cardinalities=(3, 5), d_out=2)
    net = family.build({"widths": [4, 6], "embedding": 2, "dropout": 0.5}, shape)
    layers = [
        (m.weight.detach().abs().double(), m.bias.detach().abs().double())
        for m in net.layers
        if isinstance(m, torch.nn.Linear)
    ]
    expected, units = 0.0, torch.ones(4, dtype=torch.float64)
    for place, (weight, bias) in enumerate(layers):
        onward = torch.ones(2, dtype=torch.float64)
        for later, _ in reversed(layers[place + 1 :]):
            onward = onward @ later
        expected, units = expected + float(onward @ weight @ units), weight @ units + bias
    inputs = {"numeric": torch.zeros(7, 0), "categorical": torch.ones(7, 2, dtype=torch.int64)}
    assert registry.scores.create("synflow").compute(net, inputs, None) == pytest.approx(expected, rel=1e-12)


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4), st.integers(0, 2)), max_size=25))
def test_fronts_are_those_of_peeling_off_what_nothing_dominates(vectors):
    left, expected = set(range(len(vectors))), {}
    for number in range(len(vectors)):
        beaten = {
            i for i in left for j in left if vectors[i] != vectors[j] and all(map(int.__le__, vectors[j], vectors[i]))
        }
        expected |= dict.fromkeys(left - beaten, number)
        left = beaten
    assert front_numbers(vectors) == [expected[index] for index in range(len(vectors))]
