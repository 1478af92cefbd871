"""Today's commands, Python names and built-in plugins include all that a release had.

The HTTP API's are in test_home_stack.py, since they need a server.
"""

import pytest

from tests.release import surface, using

each_release = pytest.mark.parametrize("release", using.releases(), ids=lambda path: path.name)


@each_release
def test_every_released_command_and_flag_is_still_there(release):
    assert surface.breaches(using.recorded(release, "surface")["commands"], surface.of_commands()) == []


@each_release
def test_every_released_python_name_still_takes_the_same_calls(release):
    assert surface.breaches(using.recorded(release, "surface")["python"], surface.of_python()) == []


@each_release
def test_every_released_family_policy_sampler_score_metric_and_loss_is_still_registered(release):
    assert surface.breaches(using.recorded(release, "surface")["plugins"], surface.of_built_in_plugins()) == []


def test_a_lost_promise_or_a_new_demand_is_a_breach_and_an_addition_is_not():
    then = ["fit", "fit --label", "fit argument 0", "fit argument 0 is required"]
    additions = ["fit --encoding", "serve", "serve argument 0 is required"]
    assert surface.breaches(then, [*then[:3], *additions]) == []
    assert surface.breaches(then, ["fit", "fit argument 0", "fit argument 1 is required"]) == [
        "gone: fit --label",
        "new: fit argument 1 is required",
    ]
