"""Predicts from a parsed table with a bundle's encoders and members. The commands, Python and HTTP all end here."""

import json
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keirin.data.encoder import Encoder
from keirin.data.encoding import encode_parts
from keirin.data.strangers import unknown_categories
from keirin.data.table import Table
from keirin.data.values import feature_cells, label_values, row_weights
from keirin.errors import InputError, quoted
from keirin.metrics.scoring import Judge
from keirin.model.bundle import ENCODERS, Bundle
from keirin.model.calibration import calibrated
from keirin.model.members import open_member


class Predictor:
    def __init__(self, bundle: Bundle) -> None:
        manifest = bundle.manifest
        self.classes: list[str] = manifest["classes"]
        self._calibration, self._leanings = manifest["calibration"], manifest["leanings"]
        try:
            self.profile = bundle.profile()
            self._encoders = [Encoder.from_json(stored) for stored in json.loads(bundle.files[ENCODERS])["encoders"]]
            shapes = [encoder.shape for encoder in self._encoders]
            self._members = [
                (member["weight"], open_member(member, bundle.files[member["weights"]], shapes))
                for member in manifest["members"]
            ]
            self._positive = None if manifest["positive"] is None else self.classes.index(manifest["positive"])
        except Exception as error:  # a bundle may come from anywhere, and a family's code from any package
            raise InputError(f"The model cannot be loaded: {error}") from error

    def warnings(self, table: Table) -> list[str]:
        return [*table.warnings, *unknown_categories(table, self.profile, self._encoders[0])]

    def predict(self, table: Table) -> NDArray[np.float64]:
        """Probabilities (n_rows, n_classes) or quantities (n_rows,): the mean over the members and their folds."""
        cells = feature_cells(table, self.profile)
        total = np.zeros((len(table), len(self.classes)) if self.classes else len(table))
        encoded = encode_parts([(encoder, None) for encoder in self._encoders], cells)
        for fold, (encoder, inputs) in enumerate(zip(self._encoders, encoded, strict=True)):
            for weight, runs in self._members:
                total += weight / len(runs) * encoder.predictions(runs[fold](inputs))
        return calibrated(total, self._calibration)

    def choices(self, predicted: NDArray[np.float64]) -> NDArray[np.intp]:
        """Each row's class, as an index."""
        chosen: NDArray[np.intp] = (predicted * (self._leanings or 1)).argmax(axis=1)
        return chosen

    def answers(self, table: Table) -> list[dict[str, Any]]:
        """One record per row, as the HTTP API returns them."""
        predicted = self.predict(table)
        if not self.classes:
            return [{"prediction": value, "probabilities": None} for value in predicted.tolist()]
        return [
            {"prediction": self.classes[best], "probabilities": dict(zip(self.classes, row, strict=True))}
            for best, row in zip(self.choices(predicted).tolist(), predicted.tolist(), strict=True)
        ]

    def judge(self, table: Table) -> tuple[Judge, NDArray[np.bool_]]:
        """The judge of the table's labelled rows, and which those are."""
        truth, weights = label_values(table, self.profile), row_weights(table, self.profile)
        labelled = ~np.isnan(truth)
        if not labelled.any():
            raise InputError(f"{table.source}: no row has a label in column {quoted(self.profile.label)}.")
        weights = None if weights is None else weights[labelled]
        return Judge(truth[labelled], self.profile.task, self._positive, weights), labelled

    def evaluate(self, table: Table) -> dict[str, Any]:
        judge, labelled = self.judge(table)
        return {
            "rows": int(labelled.sum()),
            "unlabelled": int((~labelled).sum()),
            "unseen": int(np.sum(judge.truth == len(self.classes))) if self.classes else 0,
            "metrics": judge.scores(self.predict(table)[labelled], leanings=self._leanings),
        }
