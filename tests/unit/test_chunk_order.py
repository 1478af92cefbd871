from types import SimpleNamespace

import pytest

from keirin.plugins import Runner
from keirin.store.tables import DefinitionRow
from keirin_worker.scheduler.chunk_order import ChunkOrder
from tests.unit.test_spec import planned

# Each one's merit, epochs and seconds so far.
FIELD = {"leader": (0.9, 8, 2.0), "second": (0.8, 6, 1.5), "dear": (0.7, 1, 1.2), "untried": (None, 0, 0.0)}
ROWS = {
    name: DefinitionRow(
        best_merits=[merit] * epoch, epoch=epoch, forked_at=0, seconds=seconds, spec=SimpleNamespace(last_epoch=27)
    )
    for name, (merit, epoch, seconds) in FIELD.items()
}


def order_of(**spec):
    live = [Runner(order=order, best=tuple(row.best_merits)) for order, row in enumerate(ROWS.values())]
    return ChunkOrder(planned(**spec)[0], live)


@pytest.mark.parametrize(
    ("spec", "order"),
    [
        ({}, ["untried", "dear", "second", "leader"]),
        ({"race": {"stop_at": 0.99}}, ["untried", "dear", "second", "leader"]),
        ({"time": 60}, ["untried", "leader", "second", "dear"]),
    ],
)
def test_only_a_deadline_puts_the_leaders_first(spec, order):
    chunk_order = order_of(**spec)
    assert sorted(ROWS, key=lambda name: chunk_order.priority(ROWS[name], 9)) == order


def test_a_chunk_on_which_a_decision_waits_goes_before_one_that_has_more_left():
    assert order_of().priority(ROWS["leader"], 9) < order_of().priority(ROWS["dear"], 27)


@pytest.mark.parametrize(
    ("spec", "epochs"),
    [({}, [4, 4, 1, 1]), ({"time": 60}, [6, 2, 1, 1]), ({"time": 60, "race": {"epochs_per_chunk": 3}}, [3] * 4)],
)
def test_only_a_deadline_lengthens_the_leaders_chunks(spec, epochs):
    assert list(map(order_of(**spec).chunk_epochs, ROWS.values())) == epochs
