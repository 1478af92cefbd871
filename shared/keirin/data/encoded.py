"""A dataset's train and validation parts as arrays. It holds no test row, so training cannot read one."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from keirin import tensorfile
from keirin.data.encoder import Encoder


@dataclass(frozen=True)
class Part:
    inputs: dict[str, NDArray[Any]]  # a net's arguments by name
    labels: NDArray[np.float64]  # class indices or quantities


@dataclass(frozen=True)
class EncodedDataset:
    encoder: Encoder
    train: Part
    validation: Part

    def dumps(self) -> bytes:
        arrays = {}
        for name, part in (("train", self.train), ("validation", self.validation)):
            arrays[f"{name}.labels"] = part.labels
            arrays |= {f"{name}.inputs.{key}": array for key, array in part.inputs.items()}
        return tensorfile.dumps("dataset", arrays, encoder=self.encoder.to_json())

    @classmethod
    def loads(cls, content: bytes) -> Self:
        arrays, header = tensorfile.loads("dataset", content)

        def part(name: str) -> Part:
            return Part(tensorfile.under(f"{name}.inputs.", arrays), arrays[f"{name}.labels"])

        return cls(Encoder.from_json(header["encoder"]), part("train"), part("validation"))
