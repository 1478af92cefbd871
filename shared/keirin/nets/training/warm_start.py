"""Carries an earlier net's weights over to a new one, whose classes may be others."""

from collections.abc import Mapping

from keirin.errors import InputError, quoted
from keirin.plugins.learner import Arrays


def carried_over(earlier: Arrays, fresh: Arrays, known: Mapping[int, int]) -> Arrays:
    """The output layer keeps the rows of the `known` classes, and a new class starts from their mean."""
    carried = {}
    for name, array in fresh.items():
        old, is_output = earlier.get(name), name.split(".")[-2:-1] == ["output"]
        if old is None or old.shape[is_output:] != array.shape[is_output:]:
            raise InputError(f"the model to start from has no weights that fit {quoted(name)}")
        carried[name] = old
        if is_output:
            carried[name] = array + old.mean(axis=0)
            carried[name][list(known)] = old[list(known.values())]
    return carried
