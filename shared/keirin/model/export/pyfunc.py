"""A model as MLflow runs it. Exported models name this module, so it can never move."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, Schema
from mlflow.types.schema import AnyType
from numpy.typing import NDArray

from keirin.data.cells.media import files_of
from keirin.data.reading import table_from_records
from keirin.errors import InputError
from keirin.model.bundle import Bundle
from keirin.model.estimator import Model
from keirin.targets import choices

_FILE = "file"
_TYPES = {"b": "boolean", "i": "long", "f": "double"}  # by NumPy's kind


class Pyfunc:
    def __init__(self, bundle: Bundle) -> None:
        self._model, self._manifest, self._profile = Model(bundle), bundle.manifest, bundle.profile()
        self._chances = [f"probability_{name}" for name in bundle.manifest.classes]

    def signature(self) -> ModelSignature:
        """Keirin checks the cells itself. MLflow would refuse pandas' whole numbers as doubles, and 12% as anything."""
        manifest = self._manifest
        any_cell = AnyType()  # type: ignore[no-untyped-call]
        inputs = [ColSpec(any_cell, column.name) for column in manifest.columns] or [ColSpec("binary", _FILE)]
        kind = _TYPES.get(self._model.classes_.dtype.kind, "string") if manifest.classes else "double"
        kind = "string" if manifest.target.is_multilabel else kind
        outputs = [ColSpec(kind, "prediction"), *(ColSpec("double", name) for name in self._chances)]
        return ModelSignature(Schema([*inputs]), Schema([*outputs]))

    def predict(self, model_input: pd.DataFrame, params: dict[str, Any] | None = None) -> pd.DataFrame:
        """The columns of `keirin predict`."""
        try:
            predicted = self._predicted(model_input)
        except InputError as error:  # MLflow's server would send any other error's traceback to the caller
            raise MlflowException.invalid_parameter_value(str(error)) from error
        if not self._chances:
            return pd.DataFrame({"prediction": predicted}, model_input.index)
        answers = pd.DataFrame(predicted, model_input.index, self._chances)
        target, weights = self._manifest.target, self._manifest.decision_weights
        if target.is_multilabel:
            answers.insert(0, "prediction", target.columns(predicted, weights)[0])
        else:
            answers.insert(0, "prediction", self._model.classes_.take(choices(predicted, weights)))
        return answers

    def get_raw_model(self) -> Model:
        return self._model

    def _predicted(self, rows: pd.DataFrame) -> NDArray[np.float64]:
        predict = self._model.predict_proba if self._chances else self._model.predict
        if self._manifest.kind == "table":
            for name in self._profile.media_columns:  # this may be a server, so a cell must hold its file, not name one
                files_of(table_from_records(rows, like=self._profile), name)
            return predict(rows)
        with tempfile.TemporaryDirectory() as folder:
            paths = [Path(folder, f"row {number}") for number in range(1, len(rows) + 1)]
            for path, content in zip(paths, rows[_FILE], strict=True):
                if not isinstance(content, bytes | bytearray):
                    raise InputError(f'The input, {path.name}, column "{_FILE}": give the bytes of a file.')
                path.write_bytes(content)
            if len(predicted := predict(paths)) != len(paths):
                raise InputError("The input holds an archive. Give each of its files in a row of its own.")
            return predicted


def _load_pyfunc(path: str) -> Pyfunc:
    return Pyfunc(Bundle.read(Path(path)))
