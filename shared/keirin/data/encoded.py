"""A dataset's train and validation parts as arrays. It holds no test row, so training cannot read one."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from keirin import tensorfile
from keirin.data.encoder import Encoder


@dataclass(frozen=True)
class Part:
    inputs: dict[str, NDArray[Any]]  # a net's arguments by name
    labels: NDArray[np.float64]  # class indices or quantities
    weights: NDArray[np.float64] | None = None  # None: every row counts the same


@dataclass(frozen=True)
class Fold:
    encoder: Encoder  # fitted on this fold's training rows alone
    train: Part
    validation: Part


@dataclass(frozen=True)
class EncodedDataset:
    """One fold, or several whose validation parts together hold every row once."""

    folds: tuple[Fold, ...]

    def dumps(self) -> bytes:
        return tensorfile.dumps("dataset", self._arrays(), encoders=self._encoders())

    def save(self, path: Path) -> None:
        """Write the bytes of `dumps` without a copy in memory."""
        tensorfile.dump(path, "dataset", self._arrays(), encoders=self._encoders())

    def _encoders(self) -> list[dict[str, Any]]:
        return [fold.encoder.to_json() for fold in self.folds]

    def _arrays(self) -> tensorfile.Arrays:
        arrays = {}
        for number, fold in enumerate(self.folds):
            for name, part in ((f"{number}.train", fold.train), (f"{number}.validation", fold.validation)):
                arrays[f"{name}.labels"] = part.labels
                arrays |= {} if part.weights is None else {f"{name}.weights": part.weights}
                arrays |= {f"{name}.inputs.{key}": array for key, array in part.inputs.items()}
        return arrays

    @classmethod
    def loads(cls, content: bytes) -> Self:
        arrays, header = tensorfile.loads("dataset", content)

        def part(name: str) -> Part:
            inputs = tensorfile.under(f"{name}.inputs.", arrays)
            return Part(inputs, arrays[f"{name}.labels"], arrays.get(f"{name}.weights"))

        return cls(
            tuple(
                Fold(Encoder.from_json(encoder), part(f"{number}.train"), part(f"{number}.validation"))
                for number, encoder in enumerate(header["encoders"])
            )
        )
