"""Predicts from a parsed table or decoded files with a bundle's members. The commands, Python and HTTP all end here."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from typing import TYPE_CHECKING, Any

import numpy as np

from keirin.data.cells.table import Table
from keirin.data.cells.values import feature_cells, label_values, refuse_bad_cells
from keirin.data.cells.weights import row_weights
from keirin.data.encoding.transform import Cells, encode_parts
from keirin.data.encoding.unknown_categories import unknown_categories
from keirin.errors import InputError, quoted
from keirin.families import load_family
from keirin.metrics.scoring import Scorer, Values
from keirin.model.bundle import Bundle
from keirin.model.calibration import calibrated
from keirin.model.members import Opener
from keirin.model.prefetch import map_ahead
from keirin.plugins.learner import Inputs

if TYPE_CHECKING:
    from keirin.data.files.batches import FileBatch

# A block is a whole number of a net's batches, since a result's last bit can follow the batch that it is in.
# A net that reads a text column's bytes batches rows of like length, so there the last digits can still differ.
BLOCK_ROWS = 2048
_MOST_BATCHES = 8
_CELLS_PER_BLOCK = 2_000_000


class Predictor:
    def __init__(self, bundle: Bundle, *, device: str = "cpu", on_step: Callable[[], None] = lambda: None) -> None:
        self.manifest = manifest = bundle.manifest
        self.classes = manifest.classes
        try:
            self.profile, self._encoders, self._target = bundle.profile(), bundle.encoders(), manifest.target
            opener = Opener(bundle.files, self._encoders, self._target, device=device, on_step=on_step)
            self._members = [(member.weight, list(opener.open(member))) for member in manifest.members]
        except Exception as error:  # a bundle may come from anywhere, and a family's code from any package
            raise InputError(f"The model cannot be loaded: {error}") from error

    @property
    def n_runs(self) -> int:
        """How many members' folds each row passes through."""
        return sum(len(runs) for _, runs in self._members)

    def warnings(self, table: Table) -> list[str]:
        return [*table.warnings, *unknown_categories(table, self.profile, self._encoders[0])]

    def predict(self, table: Table) -> Values:
        """Probabilities (n_rows, n_classes) or quantities (n_rows,)."""
        return self.predict_cells(feature_cells(table, self.profile))

    def stream(self, table: Table) -> Iterator[tuple[Table, Values]]:
        """Each block of rows and what `predict` gives for it. A bad cell anywhere is refused by this call itself.

        Any cell may settle its column's decimal mark, date order or scale, so earlier passes settle those first.
        """
        refuse_bad_cells(table, self.profile)
        n_inputs = sum(len(e.shape.bin_edges) + len(e.shape.cardinalities) for e in self._encoders)
        n_batches = _CELLS_PER_BLOCK // (BLOCK_ROWS * (len(table.names) + n_inputs + len(self.classes)))
        blocks = table.blocks(BLOCK_ROWS * min(max(n_batches, 1), _MOST_BATCHES))
        encoded = ((block, self._encoded(feature_cells(block, self.profile))) for block in blocks)

        def run(given: tuple[Table, list[Inputs]]) -> tuple[Table, Values]:
            block, by_fold = given
            return block, self._mean(by_fold)

        is_thread_safe = all(load_family(member.family).is_thread_safe for member in self.manifest.members)
        return (map_ahead if is_thread_safe else map)(run, encoded)

    def predict_cells(self, cells: Cells) -> Values:
        return self._mean(self._encoded(cells))

    def predict_files(self, batch: "FileBatch") -> Values:
        return self._mean([dict(batch.inputs)] * len(self._encoders))

    def columns(self, predicted: Values) -> list[list[Any]]:
        return self._target.columns(predicted, self.manifest.decision_weights)

    def answers(self, table: Table) -> list[dict[str, Any]]:
        """One record per row, as the HTTP API returns them."""
        return self._records(self.predict(table))

    def answers_for_files(self, batches: Iterable["FileBatch"]) -> Iterator[dict[str, Any]]:
        for batch in batches:
            for name, record in zip(batch.names, self._records(self.predict_files(batch)), strict=True):
                yield {"file": name, **record}

    def scored(self, table: Table) -> tuple[Scorer, Values]:
        """The scorer of the table's labelled rows, and the predictions for them."""
        truth, weights = label_values(table, self.profile), row_weights(table, self.profile)
        labelled = ~np.isnan(truth)
        if not labelled.any():
            raise InputError(f"{table.source}: no row has a label in column {quoted(self.profile.label)}.")
        weights = None if weights is None else weights[labelled]
        return Scorer(truth[labelled], self._target, weights), self.predict(table)[labelled]

    def scored_files(self, batches: Iterable["FileBatch"]) -> tuple[Scorer, Values]:
        truth, predicted = zip(*((batch.labels, self.predict_files(batch)) for batch in batches), strict=True)
        return Scorer(np.concatenate(truth), self._target), np.concatenate(predicted)

    def evaluate(self, table: Table) -> dict[str, Any]:
        evaluation = self.evaluation(*self.scored(table))
        return evaluation | {"unlabelled": len(table) - evaluation["rows"]}

    def evaluation(self, scorer: Scorer, predicted: Values) -> dict[str, Any]:
        return {
            "rows": len(predicted),
            "unlabelled": 0,
            "unseen": 0 if self._target.is_regression else int(np.sum(scorer.truth == len(self.classes))),
            "metrics": scorer.scores(predicted, decision_weights=self.manifest.decision_weights),
        }

    def _encoded(self, cells: Cells) -> list[Inputs]:
        return encode_parts([(encoder, None) for encoder in self._encoders], cells)

    def _mean(self, by_fold: Sequence[Inputs]) -> Values:
        """Over the members and their folds."""
        shares = (
            weight / len(runs) * runs[fold](inputs)
            for fold, inputs in enumerate(by_fold)
            for weight, runs in self._members
        )
        return calibrated(reduce(np.add, shares), self.manifest.calibration)

    def _records(self, predicted: Values) -> list[dict[str, Any]]:
        return [
            {"prediction": prediction, "probabilities": dict(zip(self.classes, chances, strict=True)) or None}
            for prediction, *chances in zip(*self.columns(predicted), strict=True)
        ]
