"""The short form: each fault once, in a race of its own."""

from random import Random

import pytest

from tests.faults.faults import FAULTS, double_messages

_ALONE = [fault for fault in FAULTS if fault is not double_messages]  # test_recovery doubles all of a race's


def test_the_undisturbed_race_prunes_fails_and_shards(undisturbed):
    definitions = undisturbed["definitions"]
    assert {definition["status"] for definition in definitions.values()} == {"completed", "pruned", "failed"}
    assert definitions["sharded"]["status"] == "completed"
    assert undisturbed["reproducible"]


@pytest.mark.parametrize("fault", _ALONE, ids=lambda fault: fault.__name__)
def test_a_fault_changes_nothing(start_race, undisturbed, fault):
    race = start_race()
    race.run_to(14)
    fault(race, Random(0))
    assert race.finish() == undisturbed
