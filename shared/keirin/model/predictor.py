"""Predicts from a parsed table or decoded files with a bundle's members. The commands, Python and HTTP all end here."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from keirin.data.encoded import Inputs
from keirin.data.encoder import Encoder
from keirin.data.encoding import Cells, encode_parts
from keirin.data.strangers import unknown_categories
from keirin.data.table import Table
from keirin.data.values import feature_cells, label_values, refuse_bad_cells, row_weights
from keirin.errors import InputError, quoted
from keirin.families import trees
from keirin.metrics.by_class import choices
from keirin.metrics.scoring import Scorer, Values
from keirin.model.bundle import ENCODERS, Bundle
from keirin.model.calibration import calibrated
from keirin.model.members import Opener
from keirin.model.prefetch import map_ahead

if TYPE_CHECKING:
    from keirin.data.files.batches import FileBatch

# A block is a whole number of a net's batches, since a result's last bit can follow the batch that it is in.
BLOCK_ROWS = 2048
_MOST_BATCHES = 8
_CELLS_PER_BLOCK = 2_000_000


class Predictor:
    def __init__(self, bundle: Bundle, *, device: str = "cpu", on_step: Callable[[], None] = lambda: None) -> None:
        manifest = bundle.manifest
        self.classes: list[str] = manifest["classes"]
        self._calibration, self._leanings = manifest["calibration"], manifest["leanings"]
        self._has_nets = any(member["family"] != trees.NAME for member in manifest["members"])
        try:
            self.profile = bundle.profile()
            self._encoders = [Encoder.from_json(stored) for stored in json.loads(bundle.files[ENCODERS])["encoders"]]
            opener = Opener(bundle.files, self._encoders, device=device, on_step=on_step)
            self._members = [(m["weight"], opener.open(m, bundle.files[m["weights"]])) for m in manifest["members"]]
            self._positive = None if manifest["positive"] is None else self.classes.index(manifest["positive"])
        except Exception as error:  # a bundle may come from anywhere, and a family's code from any package
            raise InputError(f"The model cannot be loaded: {error}") from error

    @property
    def n_runs(self) -> int:
        """How many nets and forests each row passes through."""
        return sum(len(runs) for _, runs in self._members)

    def warnings(self, table: Table) -> list[str]:
        return [*table.warnings, *unknown_categories(table, self.profile, self._encoders[0])]

    def predict(self, table: Table) -> Values:
        """Probabilities (n_rows, n_classes) or quantities (n_rows,)."""
        return self.predict_cells(feature_cells(table, self.profile), len(table))

    def stream(self, table: Table) -> Iterator[tuple[Table, Values]]:
        """Each block of rows and what `predict` gives for it. A bad cell anywhere is refused by this call itself."""
        refuse_bad_cells(table, self.profile)
        n_inputs = sum(len(e.shape.bin_edges) + len(e.shape.cardinalities) for e in self._encoders)
        n_batches = _CELLS_PER_BLOCK // (BLOCK_ROWS * (len(table.names) + n_inputs + len(self.classes)))
        blocks = table.blocks(BLOCK_ROWS * min(max(n_batches, 1), _MOST_BATCHES))
        encoded = ((block, self._encoded(feature_cells(block, self.profile))) for block in blocks)

        def run(given: tuple[Table, list[Inputs]]) -> tuple[Table, Values]:
            block, by_fold = given
            return block, self._mean(by_fold, len(block))

        return map(run, encoded) if self._has_nets else map_ahead(run, encoded)  # a net has torch's own threads

    def predict_cells(self, cells: Cells, n_rows: int) -> Values:
        return self._mean(self._encoded(cells), n_rows)

    def predict_files(self, batch: "FileBatch") -> Values:
        return self._mean([dict(batch.inputs)] * len(self._encoders), len(batch.names))

    def choices(self, predicted: Values) -> NDArray[np.intp]:
        """Each row's class, as an index."""
        return choices(predicted, self._leanings)

    def columns(self, predicted: Values) -> list[list[Any]]:
        """The prediction, and then each class's probability."""
        if not self.classes:
            return [predicted.tolist()]
        return [[self.classes[best] for best in self.choices(predicted).tolist()], *predicted.T.tolist()]

    def answers(self, table: Table) -> list[dict[str, Any]]:
        """One record per row, as the HTTP API returns them."""
        return self._records(self.predict(table))

    def answers_for_files(self, batches: Iterable["FileBatch"]) -> Iterator[dict[str, Any]]:
        for batch in batches:
            for name, record in zip(batch.names, self._records(self.predict_files(batch)), strict=True):
                yield {"file": name, **record}

    def scored(self, table: Table) -> tuple[Scorer, Values]:
        """The judge of the table's labelled rows, and the predictions for them."""
        truth, weights = label_values(table, self.profile), row_weights(table, self.profile)
        labelled = ~np.isnan(truth)
        if not labelled.any():
            raise InputError(f"{table.source}: no row has a label in column {quoted(self.profile.label)}.")
        weights = None if weights is None else weights[labelled]
        return Scorer(truth[labelled], self.profile.task, self._positive, weights), self.predict(table)[labelled]

    def scored_files(self, batches: Iterable["FileBatch"]) -> tuple[Scorer, Values]:
        truth, predicted = zip(*((batch.labels, self.predict_files(batch)) for batch in batches), strict=True)
        return Scorer(np.concatenate(truth), self.profile.task, self._positive), np.concatenate(predicted)

    def evaluate(self, table: Table) -> dict[str, Any]:
        evaluation = self.evaluation(*self.scored(table))
        return evaluation | {"unlabelled": len(table) - evaluation["rows"]}

    def evaluation(self, scorer: Scorer, predicted: Values) -> dict[str, Any]:
        return {
            "rows": len(predicted),
            "unlabelled": 0,
            "unseen": int(np.sum(scorer.truth == len(self.classes))) if self.classes else 0,
            "metrics": scorer.scores(predicted, decision_weights=self._leanings),
        }

    def _encoded(self, cells: Cells) -> list[Inputs]:
        return encode_parts([(encoder, None) for encoder in self._encoders], cells)

    def _mean(self, by_fold: Sequence[Inputs], n_rows: int) -> Values:
        """Over the members and their folds."""
        total = np.zeros((n_rows, len(self.classes)) if self.classes else n_rows)
        for fold, (encoder, inputs) in enumerate(zip(self._encoders, by_fold, strict=True)):
            for weight, runs in self._members:
                total += weight / len(runs) * encoder.predictions(runs[fold](inputs))
        return calibrated(total, self._calibration)

    def _records(self, predicted: Values) -> list[dict[str, Any]]:
        if not self.classes:
            return [{"prediction": value, "probabilities": None} for value in predicted.tolist()]
        return [
            {"prediction": self.classes[best], "probabilities": dict(zip(self.classes, row, strict=True))}
            for best, row in zip(self.choices(predicted).tolist(), predicted.tolist(), strict=True)
        ]
