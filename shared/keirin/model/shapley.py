"""Samples Shapley values for any model, by turning a typical row into the given one a column at a time.

Each order of the columns is also walked backwards, which makes the values exact where columns act alone or in pairs.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from keirin.data.encoding.encoder import Encoder
from keirin.data.encoding.raw_inputs import Contents, input_key
from keirin.data.profile import MEDIA_KINDS
from keirin.plugins.learner import Inputs, Predict

Places = NDArray[np.int64]


@dataclass(frozen=True)
class Owners:
    """Which of the user's columns each input was made from."""

    n_columns: int
    of_inputs: dict[str, Places]  # for a text's or a file's contents, that one column

    @classmethod
    def of(cls, encoder: Encoder, names: Sequence[str]) -> Self:
        places = {name: place for place, name in enumerate(names)}
        numeric = [c.name for c in encoder.numeric] + [text.name for text in encoder.texts for _ in text.buckets]
        categorical = [c.name for c in encoder.categorical] + [numeric[place] for place, _ in encoder.gap_flags]
        named = {"numeric": numeric, "categorical": categorical} | {
            input_key("text", t.name): [t.name] for t in encoder.texts
        }
        named |= {input_key(c.part, c.name): [c.name] for c in encoder.numeric if c.part in MEDIA_KINDS}
        return cls(len(names), {key: np.array([places[n] for n in some], np.int64) for key, some in named.items()})

    def summed(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """By column, from a family's own Shapley values, which are by input."""
        owners = np.concatenate([self.of_inputs["numeric"], self.of_inputs["categorical"]])[: values.shape[1]]
        order = np.argsort(owners, kind="stable")
        return np.add.reduceat(values[:, order], np.searchsorted(owners[order], np.arange(self.n_columns)), axis=1)

    def differing(self, inputs: Inputs, typical: Inputs, start: int) -> NDArray[np.bool_]:
        """(n_rows, n_columns): where each row is not as that typical one."""
        differs = np.zeros((len(inputs["numeric"]), self.n_columns), bool)
        for key, owners in self.of_inputs.items():
            given = inputs[key]
            is_other = given.lengths()[:, None] if isinstance(given, Contents) else given != typical[key][start]
            rows, places = np.nonzero(is_other)
            differs[rows, owners[places]] = True
        return differs


def sample(run: Predict, inputs: Inputs, typical: Inputs, owners: Owners) -> NDArray[np.float64]:
    """(n_rows, n_columns, d_out). They add up to the outputs less their mean over the `typical` rows."""
    at_start, random = run(typical).astype(np.float64), np.random.RandomState(0)
    values = np.zeros((len(inputs["numeric"]), owners.n_columns, at_start.shape[1]))
    for start in range(len(at_start)):
        differs, forwards = owners.differing(inputs, typical, start), random.permutation(owners.n_columns)
        for order in (forwards, forwards[::-1]) if differs.any() else ():
            rows, steps = np.nonzero(differs[:, order])  # a step that would change nothing is skipped
            turns = np.argsort(order)
            mixed = {
                key: _mixed(inputs[key], typical[key], start, rows, turns[of_input] <= steps[:, None])
                for key, of_input in owners.of_inputs.items()
            }
            after = run(mixed).astype(np.float64)
            is_first = np.diff(rows, prepend=-1)[:, None] > 0
            values[rows, order[steps]] += after - np.where(is_first, at_start[start], np.roll(after, 1, axis=0))
    return values / (2 * len(at_start))


def _mixed(given: Any, typical: Any, start: int, rows: Places, is_own: NDArray[np.bool_]) -> Any:
    if not isinstance(given, Contents):
        return np.where(is_own, given[rows], typical[start])
    with_blank = np.append(given.offsets, given.offsets[-1])
    return Contents(given.data, with_blank, np.where(is_own[:, 0], given.rows[rows], len(given.offsets) - 1))
