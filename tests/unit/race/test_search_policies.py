"""Hyperband, ASHA, and halving by fronts, with results arriving in random orders."""

from collections import Counter
from itertools import accumulate
from random import Random

from hypothesis import given
from hypothesis import strategies as st

from keirin import registry
from keirin.plugins import RaceState, Runner
from keirin.spec.records import Race
from keirin_worker.race.rules import rule


def epochs_trained(policy, curves, seed, costs=None):
    settings, random = Race(policy=policy, max_epochs=len(curves[0])), Random(seed)
    trained, pruned = [0] * len(curves), set()
    while True:
        runners = tuple(
            Runner(
                order=i,
                best=tuple(accumulate(curves[i][:n], max)),
                completed=n == settings.max_epochs,
                pruned=i in pruned,
                costs=(costs[i],) if costs and n else (),
            )
            for i, n in enumerate(trained)
        )
        ruling = rule(
            RaceState(runners=runners, max_epochs=settings.max_epochs, perfect=1),
            registry.policies.create(policy, settings),
        )
        pruned |= ruling.pruned.keys()
        if ruling.is_over:
            return trained
        order = random.choice(sorted(ruling.train))
        trained[order] = random.randint(trained[order] + 1, ruling.train[order])


def flat(merits, n_epochs=9):
    return [[merit] * n_epochs for merit in merits]


def test_hyperbands_brackets_are_those_of_its_paper():
    trained = epochs_trained("hyperband", flat([i / 100 for i in range(49)], 27), 0)
    brackets = [Counter(trained[start:stop]) for start, stop in ((0, 27), (27, 39), (39, 45), (45, 49))]
    assert [min(bracket) for bracket in brackets] == [1, 3, 9, 27]
    assert [bracket[27] for bracket in brackets] == [1, 2, 2, 4]


@given(st.lists(st.lists(st.integers(0, 5), min_size=9, max_size=9), min_size=1, max_size=14), st.booleans())
def test_hyperband_and_halving_by_fronts_do_not_depend_on_the_order(curves, has_costs):
    policy, costs = ("halving", [i % 3 for i in range(len(curves))]) if has_costs else ("hyperband", None)
    assert epochs_trained(policy, curves, 0, costs) == epochs_trained(policy, curves, 1, costs)


def test_halving_keeps_the_whole_first_front():
    assert epochs_trained("halving", flat([0.9, 0.8, 0.7, 0.6, 0.5, 0.4]), 0, costs=[5, 6, 3, 4, 1, 2]) == [
        9,
        1,
        9,
        1,
        9,
        1,
    ]


@given(st.lists(st.floats(0, 1), min_size=1, max_size=20, unique=True), st.integers(0, 9))
def test_asha_always_ends_and_takes_the_best_to_the_last_epoch(merits, seed):
    trained = epochs_trained("asha", flat(merits), seed)
    assert trained[merits.index(max(merits))] == 9 and set(trained) <= {1, 3, 9}


def test_asha_promotes_before_a_rung_is_full():
    runners = tuple(Runner(order=i, best=(i / 10,) * (i < 3)) for i in range(9))
    ruling = rule(RaceState(runners=runners, max_epochs=9, perfect=1), registry.policies.create("asha", Race()))
    assert (ruling.train, ruling.pruned) == ({2: 3} | dict.fromkeys(range(3, 9), 1), {})
