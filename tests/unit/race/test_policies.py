"""The policies against slow, plain statements of their rules, with results arriving in every order."""

import math
from dataclasses import dataclass
from itertools import accumulate
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from keirin import registry
from keirin.plugins import RaceState, Runner
from keirin.spec.records import Race
from keirin_worker.race.rules import rule


@dataclass(frozen=True)
class Fate:
    """What a definition would do if it were never stopped."""

    merits: tuple[float, ...]
    fails: bool  # in the epoch after its last merit; otherwise it is completed there

    def runner(self, order, n_epochs, stop_at=None):
        best = list(accumulate(self.merits, max))
        reached = [i + 1 for i, merit in enumerate(best) if stop_at is not None and merit >= stop_at]
        last = reached[0] if reached else len(best)
        fails = self.fails and not reached
        return Runner(
            order=order,
            best=tuple(best[: min(n_epochs, last)]),
            completed=not fails and n_epochs >= last,
            failed=fails and n_epochs > last,
        )


@st.composite
def races(draw):
    max_epochs = draw(st.integers(1, 10))
    is_error = draw(st.booleans())
    merit = st.integers(0, 10).map(lambda n: n / 10 - is_error)  # coarse, so that ties are common

    def fate():
        kind = draw(st.sampled_from(["whole"] * 4 + ["stops", "fails"]))
        length = {"whole": max_epochs, "stops": draw(st.integers(1, max_epochs))}.get(
            kind, draw(st.integers(0, max_epochs - 1))
        )
        return Fate(tuple(draw(merit) for _ in range(length)), kind == "fails")

    race = Race(
        policy=draw(st.sampled_from(["halving", "margin", "none"])),
        max_epochs=max_epochs,
        eta=draw(st.integers(2, 3)),
        min_epochs=draw(st.integers(1, min(2, max_epochs))),
        round_epochs=draw(st.integers(1, 3)),
        **draw(
            st.sampled_from([{"margin": 0.0}, {"margin": 0.2}, {"relative_margin": 0.25}, {"relative_margin": 1.5}])
        ),
    )
    return race, [fate() for _ in range(draw(st.integers(1, 12)))], 0.0 if is_error else 1.0, draw(st.none() | merit)


def ruling_on(race, runners, perfect=1.0, **options):
    state = RaceState(runners=tuple(runners), max_epochs=race.max_epochs, perfect=perfect)
    return rule(state, registry.policies.create(race.policy, race), **options)


def run(race, fates, perfect, stop_at, random):
    """Grant chunks of random sizes, and deliver their results in random order, some of them again and again."""
    trained, pruned, granted, under_way, delivered = [0] * len(fates), {}, {}, {}, []
    while True:
        runners = [fate.runner(order, trained[order], stop_at) for order, fate in enumerate(fates)]
        ruling = ruling_on(race, runners, perfect, stop_at=stop_at)
        assert pruned.items() <= ruling.pruned.items(), "a decision was overturned"
        for order in ruling.pruned:
            assert granted.get(order, 0) == trained[order], "pruned after being told to go on"
        pruned = ruling.pruned
        if ruling.is_over:
            return ruling, runners
        for order, until in ruling.train.items():
            assert trained[order] < until <= race.max_epochs
            if order not in under_way:
                under_way[order] = granted[order] = random.randint(trained[order] + 1, until)
        assert under_way, "the race is stuck"
        for _ in range(random.randint(1, 3)):
            if delivered and random.random() < 0.3:
                order, epoch = random.choice(delivered)
            elif under_way:
                order = random.choice(sorted(under_way))
                epoch = under_way.pop(order)
                delivered.append((order, epoch))
            trained[order] = max(trained[order], epoch)


def in_lockstep(race, fates, stop_at):
    """Everybody trains an epoch, and only then is anything decided. Returns the winner and who was pruned when."""
    field, pruned, n_places, rung = set(range(len(fates))), {}, len(fates), race.min_epochs
    for epoch in range(1, race.max_epochs + 1):
        runners = {order: fates[order].runner(order, epoch, stop_at) for order in field}
        merits = {order: runner.best[-1] for order, runner in runners.items() if not runner.failed}
        if reached := [order for order, merit in merits.items() if stop_at is not None and merit >= stop_at]:
            return min(reached), pruned
        field = set(merits)
        if race.policy == "halving" and epoch == rung:
            n_places, rung = math.ceil(n_places / race.eta), rung * race.eta
            field = set(sorted(merits, key=lambda order: (-merits[order], order))[:n_places])
        if race.policy == "margin" and epoch % race.round_epochs == 0 and merits:
            leader = max(merits.values())
            margin = race.margin if race.margin is not None else race.relative_margin * abs(leader)
            field = {order for order, merit in merits.items() if round(leader - merit - margin, 9) <= 0}
        pruned |= {order: epoch for order in merits.keys() - field if not runners[order].completed}
    finals = [fate.runner(order, pruned.get(order, race.max_epochs)) for order, fate in enumerate(fates)]
    left = {order for order in range(len(fates)) if order in pruned or not fates[order].fails}
    return min(left, key=lambda order: (-finals[order].best[-1], order), default=None), pruned


@settings(max_examples=1000)
@given(races(), st.randoms(use_true_random=True))
def test_any_order_of_results_with_duplicates_gives_the_decisions_of_a_race_in_lockstep(drawn, random):
    race, fates, perfect, stop_at = drawn
    winner, pruned_at = in_lockstep(race, fates, stop_at)
    outcomes = [run(race, fates, perfect, stop_at, random) for _ in range(3)]
    for ruling, runners in outcomes:
        assert ruling.winner == winner
        if ruling.stop_at_reached:  # how far cancelled rivals got is the one thing that timing decides
            assert runners[winner] == outcomes[0][1][winner]
        else:
            assert {order: runners[order].epoch for order in ruling.pruned} == pruned_at
            assert (ruling, runners) == outcomes[0]


def runners_at(*curves):
    return [Runner(order=order, best=tuple(curve)) for order, curve in enumerate(curves)]


def test_halving_promotes_as_soon_as_no_missing_result_could_take_the_place():
    race = Race(policy="halving", eta=3)
    two_missing = ruling_on(race, runners_at([0.9], [0.8], [0.7], [0.6], [0.5], [0.4], [0.3], [], []))
    assert two_missing.train == {0: 3, 7: 1, 8: 1}
    assert two_missing.pruned == dict.fromkeys([3, 4, 5, 6], "not among the best 3 at epoch 1")


def test_halving_27_definitions_spends_81_epochs():
    fates = [Fate((order / 27,) * 27, fails=False) for order in range(27)]
    ruling, runners = run(Race(policy="halving"), fates, 1.0, None, Random(0))
    assert (ruling.winner, sum(runner.epoch for runner in runners)) == (26, 81)


def test_margin_does_not_wait_when_even_a_perfect_rival_could_not_prune():
    ruling = ruling_on(Race(policy="margin", margin=0.2), runners_at([0.85], [0.75], [0.6], []))
    assert ruling.train == {0: 2, 3: 1}
    assert ruling.pruned == {2: "trailed the leader by more than 0.2 at epoch 1"}


def test_trailing_by_exactly_the_margin_is_not_pruned():
    assert ruling_on(Race(policy="margin", margin=0.2), runners_at([0.9], [0.7])).pruned == {}


def test_reaching_stop_at_wins_only_once_no_rival_can_be_earlier():
    race, reached = Race(policy="none"), Runner(order=1, best=(0.5, 0.6, 0.95), completed=True)
    earlier, later = Runner(order=0, best=(0.5, 0.5)), Runner(order=2, best=(0.5, 0.5))
    assert ruling_on(race, [earlier, reached, later], stop_at=0.9).train == {0: 3}
    ruling = ruling_on(race, [Runner(order=0, best=(0.5,) * 3), reached, later], stop_at=0.9)
    assert (ruling.is_over, ruling.winner, ruling.stop_at_reached) == (True, 1, True)


@pytest.mark.parametrize(("curves", "is_over", "winner"), [(([], []), False, None), (([], [0.5]), True, 1)])
def test_the_deadline_takes_the_best_so_far_and_waits_if_there_is_none(curves, is_over, winner):
    ruling = ruling_on(Race(policy="none"), runners_at(*curves), time_is_up=True)
    assert (ruling.is_over, ruling.winner) == (is_over, winner)
