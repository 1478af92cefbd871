"""Shares a prediction out among the user's columns.

Each fold of each member gives Shapley values of its outputs, where columns come nearest to adding up. These are carried
over to the prediction's own unit, and weighted as the model weights its members.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from keirin.data.encoding.encoder import Encoder
from keirin.data.encoding.summaries import typical_cells
from keirin.data.encoding.transform import Cells, encode_parts
from keirin.data.profile import Profile, Summary
from keirin.families.base import Explains
from keirin.model import shapley
from keirin.model.manifest import Calibration
from keirin.model.members import Run
from keirin.plugins.learner import Inputs
from keirin.targets import softmax

Floats = NDArray[np.float64]

_STEPS_PER_ROW = 64  # predictions that sampling may spend, though each row is walked at least twice
_MOST_STARTS = 8
_N_CENTRING_ROWS = 40
_MOST_CELLS = 8_000_000
_N_NODES = 16


class Reasons(NamedTuple):
    effects: Floats  # (n_rows, n_columns)
    base: Floats  # (n_rows,): the prediction less its effects


class Explainer:
    def __init__(
        self,
        members: Sequence[tuple[float, Sequence[Run]]],
        encoders: Sequence[Encoder],
        profile: Profile,
        summaries: Mapping[str, Summary],
        calibration: Calibration | None,
    ) -> None:
        self._encoders, self._calibration = encoders, calibration
        folds = [_Fold(encoder, profile, summaries) for encoder in encoders]
        self._runs = [
            (weight / len(runs), number, _ExplainedRun(run, folds[number]))
            for weight, runs in members
            for number, run in enumerate(runs)
        ]
        widest = max(max(len(of_input) for of_input in fold.owners.of_inputs.values()) for fold in folds)
        d_out = encoders[0].shape.d_out
        self._n_at_once = max(_MOST_CELLS // (max(len(profile.features), d_out) * max(widest, d_out)), 1)

    def explain(
        self, cells: Cells, answers: Floats, classes: NDArray[np.int64], on_step: Callable[[], None]
    ) -> Reasons:
        """`answers` are the model's quantities, or its probabilities of these classes."""
        parts = list(self._blocks(cells, classes, on_step))
        effects, base = (np.concatenate(part) for part in zip(*parts, strict=True))
        # What is left comes from calibrating a mix rather than each member, or from keeping the label's sign.
        sizes, left = np.abs(effects), answers - base - effects.sum(axis=1)
        return Reasons(effects + sizes * (left / sizes.sum(axis=1).clip(1e-300))[:, None], base)

    def _blocks(self, cells: Cells, classes: NDArray[np.int64], on_step: Callable[[], None]) -> Iterator[Reasons]:
        for start in range(0, len(classes), self._n_at_once):
            rows = np.arange(start, min(start + self._n_at_once, len(classes)))
            by_fold = encode_parts([(encoder, rows) for encoder in self._encoders], cells)
            effects, base = np.zeros((len(rows), len(cells))), np.zeros(len(rows))
            for weight, fold, run in self._runs:
                on_step()
                own = self._in_own_unit(run, run.values(by_fold[fold]), classes[rows])
                effects += weight * own.effects
                base += weight * own.base
            yield Reasons(effects, base)

    def _in_own_unit(self, run: "_ExplainedRun", values: Floats, classes: NDArray[np.int64]) -> Reasons:
        """For a probability, each value is multiplied by the mean slope on the straight way from the base."""
        if run.target.is_regression:
            return Reasons(values[:, :, 0] * run.target.scale, run.target.predictions(run.base[None]))
        calibration = self._calibration or Calibration(temperature=1.0, offsets=[0.0])
        values, start = values / calibration.temperature, run.base[None] / calibration.temperature + calibration.offsets
        if run.target.is_multilabel:  # each label against its absence
            start, values = (
                np.pad(start[0, classes, None], ((0, 0), (1, 0))),
                values[np.arange(len(values)), :, classes, None],
            )
            values, classes = np.pad(values, ((0, 0), (0, 0), (1, 0))), np.ones(len(values), np.int64)
        rows, rise, slopes = np.arange(len(values)), values.sum(axis=1), np.zeros((len(values), start.shape[1]))
        for node, weight in zip(*np.polynomial.legendre.leggauss(_N_NODES), strict=True):
            chances = softmax(start + (node + 1) / 2 * rise)
            of_class = weight / 2 * chances[rows, classes]
            slopes -= of_class[:, None] * chances
            slopes[rows, classes] += of_class
        return Reasons(
            np.einsum("rcd,rd->rc", values, slopes), softmax(np.broadcast_to(start, rise.shape))[rows, classes]
        )


class _Fold:
    """Typical rows, as one fold encodes them."""

    def __init__(self, encoder: Encoder, profile: Profile, summaries: Mapping[str, Summary]) -> None:
        self.owners = shapley.Owners.of(encoder, [column.name for column in profile.features])

        def typical(n_rows: int) -> Inputs:
            return encode_parts([(encoder, None)], typical_cells(summaries, profile, n_rows))[0]

        self.centring = typical(_N_CENTRING_ROWS)
        n_steps = self.owners.differing(self.centring, typical(1), 0).sum(axis=1).mean() + len(profile.contents)
        self.starts = typical(int(np.clip(_STEPS_PER_ROW / 2 // max(n_steps, 1), 1, _MOST_STARTS)))


class _ExplainedRun:
    def __init__(self, run: Run, fold: _Fold) -> None:
        self.target, self._outputs, self._fold = run.target, run.outputs, fold
        self._exact = run.outputs if isinstance(run.outputs, Explains) and run.outputs.has_shapley_values else None

    def values(self, inputs: Inputs) -> Floats:
        if self._exact:
            return self._fold.owners.summed(self._exact.shapley_values(inputs))
        return self._sampled(inputs) - self._centre

    @cached_property
    def base(self) -> Floats:
        rows = self._fold.starts if self._exact else self._fold.centring
        outputs = self._outputs(rows).astype(np.float64)
        return np.asarray((outputs - self.values(rows).sum(axis=1) if self._exact else outputs).mean(axis=0))

    @cached_property
    def _centre(self) -> Floats:
        """Taken off, it compares a cell with all of its column, not just with the few rows that sampling starts at."""
        return np.asarray(self._sampled(self._fold.centring).mean(axis=0))

    def _sampled(self, inputs: Inputs) -> Floats:
        return shapley.sample(self._outputs, inputs, self._fold.starts, self._fold.owners)
