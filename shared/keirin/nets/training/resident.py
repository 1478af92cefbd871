"""An encoded dataset, held on a slot's device between chunks."""

from collections.abc import Callable, Hashable, Sequence
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from keirin.data.encoded import EncodedDataset, Fold, Part
from keirin.data.samples import IMAGES
from keirin.families import traits
from keirin.nets.feeds import ArrayFeed, Feed, feed_of
from keirin.spec.records import Definition

_SHARE_OF_A_GPU = 0.25  # of its free memory, that images may take. More of them are read from disk a batch at a time
_MOST_FEATURES_KEPT = 4
_MOST_ENCODED_BYTES = 2**25  # of a fold


class ResidentFold:
    def __init__(self, fold: Fold, device: torch.device, held: Callable[[], Tensor | None] = lambda: None) -> None:
        self.device, self.encoder, self.train, self.validation = device, fold.encoder, fold.train, fold.validation
        self.shape = fold.encoder.shape
        self.for_trees: dict[object, Any] = {}  # what their learner keeps between chunks
        self._held = held
        self._of_table: list[Feed] = []
        self._encoded: dict[Hashable, Sequence[Tensor]] = {}

    @cached_property
    def train_targets(self) -> Tensor:
        return torch.tensor(self.encoder.targets(self.train.labels), device=self.device)

    def feeds(self, definition: Definition, features: NDArray[np.float32] | None = None) -> list[Feed]:
        """Of the train part and the validation part. `features` has a row for each of the dataset's images."""
        family, params, parts = definition.family, definition.params, (self.train, self.validation)
        if features is not None:
            return [ArrayFeed({"features": features[part.inputs[IMAGES].rows]}, self.device) for part in parts]
        if traits.takes(family) != "table":  # these follow the params, and hold next to nothing
            return [feed_of(family, params, part.inputs, self.device, self._held()) for part in parts]
        self._of_table = self._of_table or [feed_of(family, params, part.inputs, self.device) for part in parts]
        return self._of_table

    def encoded_rows(self, key: Hashable, encode: Callable[..., Sequence[Tensor]]) -> Sequence[Tensor] | None:
        """All training rows of a table, through an encoding in which nothing is learnt. None if they do not fit."""
        if key not in self._encoded:
            feed = self._of_table[0]
            of_one_row = encode(**feed.take(torch.zeros(1, dtype=torch.int64, device=self.device)))
            taken = sum(tensor.nbytes for tensors in self._encoded.values() for tensor in tensors)
            if taken + feed.n_rows * sum(tensor.nbytes for tensor in of_one_row) > _MOST_ENCODED_BYTES:
                return None
            self._encoded[key] = encode(**feed.take(torch.arange(feed.n_rows, device=self.device)))
        return self._encoded[key]


def row_weights(part: Part, class_weights: str | None) -> NDArray[np.float64] | None:
    """The rows' own weights and their classes' together. None if all are 1."""
    weights: NDArray[np.float64] | None = part.weights
    if class_weights != "balanced":
        return weights
    classes = part.labels.astype(np.int64)
    totals = np.bincount(classes, weights)
    balanced: NDArray[np.float64] = (1 if weights is None else weights) / np.where(totals, totals, 1)[classes]
    balanced /= balanced.mean() or 1
    return balanced


class ResidentDataset:
    def __init__(self, dataset: EncodedDataset, device: torch.device) -> None:
        self.pixels = images.pixels if (images := dataset.folds[0].train.inputs.get(IMAGES)) else None
        held = cache(partial(_held, self.pixels, device))
        self.folds = [ResidentFold(fold, device, held) for fold in dataset.folds]
        parts = [fold.validation for fold in dataset.folds]
        self.validation_labels = np.concatenate([part.labels for part in parts])
        weights = [part.weights for part in parts if part.weights is not None]
        self.validation_weights = np.concatenate(weights) if weights else None
        self.features: dict[tuple[str, str], NDArray[np.float32]] = {}  # by job and backbone

    def keep_features(self, key: tuple[str, str], features: NDArray[np.float32]) -> None:
        self.features = dict([*self.features.items(), (key, features)][-_MOST_FEATURES_KEPT:])


def _held(pixels: NDArray[np.uint8] | None, device: torch.device) -> Tensor | None:
    if pixels is None or device.type != "cuda" or pixels.nbytes > _SHARE_OF_A_GPU * torch.cuda.mem_get_info(device)[0]:
        return None
    held = torch.empty(pixels.shape, dtype=torch.uint8, device=device)
    for start in range(0, len(pixels), step := max(2**26 // pixels[0].nbytes, 1)):
        held[start : start + step] = torch.tensor(pixels[start : start + step])
    return held
