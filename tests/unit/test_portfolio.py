"""The learnt portfolio for tables, and which definitions an ensemble is chosen from."""

from dataclasses import replace

import pytest

from benchmarks.portfolio.candidates import CANDIDATES
from keirin.families import catboost
from keirin.portfolios.recipes import Recipe, TableSize
from keirin.portfolios.tables import line_up, portfolio, within
from keirin.spec.schemas import load_spec
from keirin_worker.scheduler.contenders import contenders

SIZE = TableSize(n_rows=3000, n_folds=5, n_inputs=20, n_outputs=1, is_skewed=True)


def names(size=SIZE, wanted=(), ensemble=False, time=None):
    return [definition.name for definition in portfolio(size, wanted, ensemble=ensemble, time=time)]


@pytest.mark.parametrize("n_inputs", [1, 20, 5000])
@pytest.mark.parametrize("n_outputs", [1, 26, 1000])
@pytest.mark.parametrize(("n_rows", "n_folds"), [(8, 5), (3000, 5), (30_000, 1), (4_000_000, 1)])
def test_every_recipe_gives_a_valid_definition_for_a_table_of_any_size(n_rows, n_folds, n_outputs, n_inputs):
    size = TableSize(n_rows, n_folds, n_inputs, n_outputs, is_skewed=n_outputs == 1)
    listed = tuple(recipe.definition(name, size) for name, recipe in line_up(size).items())
    spec = load_spec({"dataset": "-", "definitions": [one.settings() | {"heat": one.heat} for one in listed]})
    assert spec.definitions == listed
    assert 1 <= len(names(size)) <= len(names(size, ensemble=True)) <= len(listed)


def test_what_was_learnt_is_of_the_candidates_as_they_are_now(monkeypatch):
    monkeypatch.setattr(catboost, "is_installed", lambda: True)
    learnt = line_up(SIZE)
    assert {name: replace(recipe, cost=()) for name, recipe in learnt.items()} == CANDIDATES
    assert all(recipe.seconds(SIZE) > 0 for recipe in learnt.values())


def test_what_does_not_fit_is_passed_over_but_for_the_first():
    size = replace(SIZE, n_folds=1)
    costs = {"first": 5, "dear": 4, "cheap": 2, "late": 2, "tiny": 1}
    line = {name: Recipe(family="trees", cost=[cost] + [0] * 8) for name, cost in costs.items()}
    assert within(line, size, 3) == ["first", "cheap", "tiny"]
    assert within(line, size, 0.5) == ["first"]


def test_a_short_time_opens_with_fewer_and_a_long_one_with_no_more():
    assert len(names(time=3)) < len(names()) == len(names(time=3600))


def test_a_family_that_is_asked_for_races_whatever_it_costs():
    listed = portfolio(replace(SIZE, n_rows=10**6), ["trees", "realmlp", "tabm"], ensemble=False, time=1)
    assert sorted(definition.family for definition in listed) == ["realmlp", "tabm", "trees"]


def test_tweedie_needs_a_skewed_label_and_catboost_its_extra(monkeypatch):
    monkeypatch.setattr(catboost, "is_installed", lambda: True)
    assert {"trees-tweedie", "catboost"} <= line_up(SIZE).keys()
    monkeypatch.setattr(catboost, "is_installed", lambda: False)
    plain = line_up(replace(SIZE, is_skewed=False))
    assert plain and not [name for name in plain if "tweedie" in name or "catboost" in name]


def test_a_thousand_classes_get_boosting_only_if_it_is_asked_for_and_then_in_short_epochs():
    size = replace(SIZE, n_outputs=1000)
    assert "neighbours" in line_up(size) and not [one for one in line_up(size).values() if one.is_boosted]
    assert portfolio(size, ["trees"], ensemble=False, time=None)[0].params["rounds_per_epoch"] <= 3


def test_an_extra_changes_no_portfolio_that_does_not_name_its_family(monkeypatch):
    monkeypatch.setattr(catboost, "is_installed", lambda: True)
    size = replace(SIZE, n_folds=1)
    assert "catboost-tweedie" not in names(size, ensemble=True) and "catboost-tweedie" in names(size, ["catboost"])


def test_debug_gets_a_net_to_look_at():
    size = replace(SIZE, n_rows=10**6, n_inputs=500)
    with_net = portfolio(size, (), ensemble=False, time=None, needs_net=True)
    assert [one.name for one in with_net] == [*names(size), "mlp"]


def test_a_searchs_many_good_definitions_do_not_crowd_out_the_listed_heats():
    heats = {0: "linear", 1: "nets", 2: "nets"} | {position: f"generation {position // 9}" for position in range(3, 40)}
    generations = {position: int(position > 2) for position in heats}
    assert contenders([*range(3, 40), 2, 1, 0], heats, generations) == {*range(3, 19), 2, 0}
