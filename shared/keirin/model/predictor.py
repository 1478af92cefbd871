"""Predicts from a parsed table with a bundle's encoder and nets. The commands, Python and HTTP all end here."""

import json
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from keirin import registry, tensorfile
from keirin.data.encoder import Encoder
from keirin.data.encoding import encode
from keirin.data.strangers import unknown_categories
from keirin.data.table import Table
from keirin.data.values import feature_cells, label_values
from keirin.errors import InputError, quoted
from keirin.metrics.scoring import score
from keirin.model.bundle import ENCODERS, Bundle
from keirin.model.nets import build_net, load_weights, run_net


class Predictor:
    def __init__(self, bundle: Bundle) -> None:
        manifest = bundle.manifest
        self.classes: list[str] = manifest["classes"]
        try:
            self.profile = bundle.profile()
            self._encoder = Encoder.from_json(json.loads(bundle.files[ENCODERS])["encoder"])
            self._members = [(m["weight"], self._net(m, bundle.files[m["weights"]])) for m in manifest["members"]]
            self.positive = None if manifest["positive"] is None else self.classes.index(manifest["positive"])
        except Exception as error:  # a bundle may come from anywhere, and a family's code from any package
            raise InputError(f"The model cannot be loaded: {error}") from error

    def warnings(self, table: Table) -> list[str]:
        return [*table.warnings, *unknown_categories(table, self.profile, self._encoder)]

    def predict(self, table: Table) -> NDArray[np.float64]:
        """Probabilities (n_rows, n_classes) or quantities (n_rows,)."""
        arrays = encode(self._encoder, feature_cells(table, self.profile))
        inputs = {name: torch.from_numpy(array) for name, array in arrays.items()}
        shares = [weight * self._encoder.predictions(run_net(net, inputs)) for weight, net in self._members]
        total: NDArray[np.float64] = np.sum(shares, axis=0)
        return total

    def answers(self, table: Table) -> list[dict[str, Any]]:
        """One record per row, as the HTTP API returns them."""
        predicted = self.predict(table)
        if not self.classes:
            return [{"prediction": value, "probabilities": None} for value in predicted.tolist()]
        return [
            {"prediction": self.classes[best], "probabilities": dict(zip(self.classes, row, strict=True))}
            for best, row in zip(predicted.argmax(axis=1).tolist(), predicted.tolist(), strict=True)
        ]

    def evaluate(self, table: Table) -> dict[str, Any]:
        truth = label_values(table, self.profile)
        labelled = ~np.isnan(truth)
        if not labelled.any():
            raise InputError(f"{table.source}: no row has a label in column {quoted(self.profile.label)}.")
        predicted = self.predict(table)[labelled]
        return {
            "rows": int(labelled.sum()),
            "unlabelled": int((~labelled).sum()),
            "unseen": int(np.sum(truth == len(self.classes))) if self.classes else 0,
            "metrics": score(truth[labelled], predicted, task=self.profile.task, positive=self.positive),
        }

    def _net(self, member: dict[str, Any], weights: bytes) -> torch.nn.Module:
        params = registry.families.create(member["family"]).schema().load(member["params"])
        with torch.random.fork_rng(devices=[]):  # building draws weights; the caller's stream must not move
            net = build_net(member["family"], params, self._encoder.shape)
        load_weights(net, tensorfile.loads("weights", weights)[0])
        return net
