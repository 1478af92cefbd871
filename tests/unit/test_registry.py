from importlib.metadata import EntryPoint

import numpy as np
import pytest

from keirin import registry
from keirin.errors import InputError
from keirin.metrics.regression import Mae
from keirin.metrics.scoring import Scorer
from keirin.targets import Regression


def test_two_plugins_of_one_name_are_refused_but_one_seen_twice_is_not(monkeypatch):
    one, other = (EntryPoint("wide", f"{package}:Wide", "group") for package in ("one", "other"))
    monkeypatch.setattr(registry, "_installed", lambda: {"same": [one, one], "rivals": [other, one]})
    assert registry.Registry("family", "same").names() == ["wide"]
    with pytest.raises(InputError, match='named "wide": one:Wide and other:Wide'):
        registry.Registry("family", "rivals").names()


@pytest.mark.parametrize("step", [1, -1])
def test_a_plugin_keeps_its_name_when_a_release_builds_that_name_in(step, monkeypatch):
    points = [EntryPoint("linear", value, "group") for value in ("keirin.families.linear:Linear", "builtins:dict")]
    monkeypatch.setattr(registry, "_installed", lambda: {"group": points[::step]})
    families = registry.Registry("family", "group")
    assert families.create("linear") == {} and not families.is_built_in("linear")


def test_a_metric_that_raises_fails_only_those_who_need_it(monkeypatch):
    monkeypatch.setattr(Mae, "compute", lambda *_: 1 / 0)
    values = np.array([1.0, 2.0])
    assert Scorer(values, Regression()).scores(values, needed="rmse") == {"mape": 0, "r2": 1, "rmse": 0, "rmsle": 0}
    with pytest.raises(ZeroDivisionError):
        Scorer(values, Regression()).scores(values, needed="mae")
