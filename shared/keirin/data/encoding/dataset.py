"""A dataset's train and validation parts as arrays. It holds no test row, so training cannot read one."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import IO, Any, Self

import numpy as np
from msgspec import convert, to_builtins
from numpy.typing import NDArray

from keirin import tensorfile
from keirin.data.encoding.encoder import Encoder
from keirin.data.encoding.raw_inputs import Contents, Images
from keirin.data.profile import Summary
from keirin.plugins import Part
from keirin.tensorfile import Streamed


@dataclass(frozen=True)
class EncodedFold:
    encoder: Encoder  # fitted on this fold's training rows alone
    train: Part
    validation: Part
    cache: dict[Any, Any] = field(default_factory=dict, compare=False)  # what learners keep between chunks


@dataclass(frozen=True)
class EncodedDataset:
    """One fold, or several whose validation parts together hold every row once.

    All parts' Images or Contents of one name share their large array, which is stored once.
    """

    folds: tuple[EncodedFold, ...]
    features: dict[tuple[str, str], NDArray[np.float32]] = field(default_factory=dict, compare=False)  # by job and key
    # Datasets of the first release have none of these three.
    summaries: dict[str, Summary] = field(default_factory=dict)  # of a table's columns
    rows: NDArray[np.int64] | None = None  # in the table, from 0: those of `validation`
    names: NDArray[np.uint8] | None = None  # likewise, of files: their names, with a NUL between them

    @cached_property
    def validation(self) -> Part:
        """The labels and weights of all folds' validation rows, in turn."""
        parts = [fold.validation for fold in self.folds]
        weights = [part.weights for part in parts if part.weights is not None]
        return Part({}, np.concatenate([part.labels for part in parts]), np.concatenate(weights) if weights else None)

    def save(self, path: Path, *, streamed: Mapping[str, Streamed] | None = None) -> None:
        """`streamed` gives, by an input's name, what to write in place of its `pixels` or `data`."""
        origins = {"rows": self.rows, "names": self.names}
        arrays: dict[str, NDArray[Any] | Streamed] = {key: one for key, one in origins.items() if one is not None}
        for number, fold in enumerate(self.folds):
            for name, part in ((f"{number}.train", fold.train), (f"{number}.validation", fold.validation)):
                arrays[f"{name}.labels"] = part.labels
                arrays |= {} if part.weights is None else {f"{name}.weights": part.weights}
                for key, given in part.inputs.items():
                    arrays[f"{name}.inputs.{key}"] = given if isinstance(given, np.ndarray) else given.rows
                    if isinstance(given, Images):
                        arrays[f"pixels.{key}"] = (streamed or {}).get(key, given.pixels)
                    elif isinstance(given, Contents):
                        arrays[f"data.{key}"] = (streamed or {}).get(key, given.data)
                        arrays[f"offsets.{key}"] = given.offsets
        encoders = [to_builtins(fold.encoder) for fold in self.folds]
        tensorfile.dump(path, "dataset", arrays, encoders=encoders, summaries=to_builtins(self.summaries))

    @classmethod
    def open(cls, file: IO[bytes]) -> Self:
        """The arrays are memory-mapped."""
        arrays, header = tensorfile.mapped("dataset", file)

        def given(key: str, array: NDArray[Any]) -> Any:
            if f"pixels.{key}" in arrays:
                return Images(arrays[f"pixels.{key}"], array)
            return (
                Contents(arrays[f"data.{key}"], arrays[f"offsets.{key}"], array) if f"data.{key}" in arrays else array
            )

        def part(name: str) -> Part:
            inputs = {key: given(key, array) for key, array in tensorfile.under(f"{name}.inputs.", arrays).items()}
            return Part(inputs, arrays[f"{name}.labels"], arrays.get(f"{name}.weights"))

        folds = tuple(
            EncodedFold(convert(encoder, Encoder), part(f"{number}.train"), part(f"{number}.validation"))
            for number, encoder in enumerate(header["encoders"])
        )
        summaries = convert(header.get("summaries", {}), dict[str, Summary])
        return cls(folds, summaries=summaries, rows=arrays.get("rows"), names=arrays.get("names"))
