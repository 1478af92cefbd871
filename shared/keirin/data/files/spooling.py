"""Decoded files on disk: spooled as they come, then written out in their parts' order. Nothing here is held whole."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from keirin import tensorfile
from keirin.data.encoding.dataset import EncodedDataset, EncodedFold
from keirin.data.encoding.encoder import Encoder
from keirin.data.encoding.raw_inputs import Contents, Images
from keirin.data.files.decoding import Form, key_of
from keirin.data.files.listing.catalogue import Indices
from keirin.data.files.listing.members import MIB, read_at
from keirin.data.files.thread_map import Step
from keirin.data.media.images import Size
from keirin.data.splits import Split
from keirin.plugins import ImageShape, Part
from keirin.tensorfile import Streamed

_LEAST_STD = 0.01


class Spool:
    def __init__(self, file: IO[bytes], lengths: NDArray[np.int32], form: Form, on_step: Step) -> None:
        """`file` holds what each catalogued file was decoded to, in the catalogue's order."""
        self._file, self._lengths, self._key, self._on_step = file, lengths, key_of(form), on_step
        self._size = form if isinstance(form, Size) else None
        self._offsets = np.cumsum(lengths, dtype=np.int64) - lengths

    def write_encoded(
        self,
        path: Path,
        files: Indices,
        labels: NDArray[np.int32],
        split: Split,
        n_classes: int,
        name_of: Callable[[int], str],
    ) -> None:
        """`files` and `labels` are by the split's row."""
        names = "\0".join(name_of(file) for _, validation in split.folds for file in files[validation].tolist())
        rows = np.sort(np.concatenate(split.folds[0]))
        files, classes = files[rows], labels[rows].astype(np.float64)
        folds = [[np.searchsorted(rows, part) for part in fold] for fold in split.folds]
        shapes = self._shapes(files, [train for train, _ in folds], n_classes)
        unused = np.empty(0, np.uint8)
        key = self._key
        whole = Images(unused, rows) if self._size else Contents(unused, _offsets(self._lengths[files]), rows)

        def part(chosen: Indices) -> Part:
            return Part({key: replace(whole, rows=chosen)}, classes[chosen])

        dataset = EncodedDataset(
            tuple(
                EncodedFold(Encoder(n_classes=n_classes, image=shape), part(train), part(validation))
                for shape, (train, validation) in zip(shapes, folds, strict=True)
            ),
            names=np.frombuffer(names.encode(), np.uint8),
        )
        dataset.save(path, streamed={key: self._streamed(files)})

    def write_test(self, path: Path, files: Indices, labels: NDArray[np.int32], names: Iterable[str]) -> None:
        text, ends = bytearray(), np.zeros(len(files) + 1, np.int64)
        for row, name in enumerate(names, 1):
            text += name.encode()
            ends[row] = len(text)
        arrays: dict[str, NDArray[Any] | Streamed] = {
            "labels": labels.astype(np.float64),
            "names": np.frombuffer(text, np.uint8),
            "name_offsets": ends,
            "pixels" if self._size else "data": self._streamed(files),
        }
        arrays |= {} if self._size else {"offsets": _offsets(self._lengths[files])}
        tensorfile.dump(path, "files", arrays, input=self._key)

    def _streamed(self, files: Indices) -> Streamed:
        shape = (len(files), *self._size.shape) if self._size else (int(self._lengths[files].sum(dtype=np.int64)),)
        return Streamed(shape, (block for _, block in self._blocks(files)))

    def _blocks(self, files: Indices) -> Iterator[tuple[slice, bytes]]:
        n_at_once = max(1, MIB // int(self._lengths.max(initial=1)))
        descriptor = self._file.fileno()
        for start in range(0, len(files), n_at_once):
            self._on_step()
            chosen = files[rows := slice(start, start + n_at_once)]
            spans = zip(self._lengths[chosen].tolist(), self._offsets[chosen].tolist(), strict=True)
            yield rows, b"".join(read_at(descriptor, *span) for span in spans)

    def _shapes(self, files: Indices, trained: list[Indices], n_classes: int) -> list[ImageShape | None]:
        """Each fold's, from sums of whole numbers, which are exact."""
        if (size := self._size) is None:
            return [None] * len(trained)
        is_trained = np.zeros((len(trained), len(files)), bool)
        for fold, chosen in enumerate(trained):
            is_trained[fold, chosen] = True
        sums, squares = np.zeros((2, len(trained), size.channels), np.int64)
        for rows, block in self._blocks(files):
            pixels = np.frombuffer(block, np.uint8).reshape(-1, size.height * size.width, size.channels)
            planes = pixels.transpose(0, 2, 1).astype(np.uint16, order="C")
            sums += is_trained[:, rows] @ planes.sum(axis=2, dtype=np.int64)
            squares += is_trained[:, rows] @ (planes * planes).sum(axis=2, dtype=np.int64)
        n_pixels = is_trained.sum(axis=1, keepdims=True) * size.height * size.width
        means = sums / n_pixels / 255
        stds = np.sqrt(np.maximum(squares / n_pixels / 255**2 - means**2, _LEAST_STD**2))
        return [
            ImageShape(**vars(size), mean=tuple(mean), std=tuple(std), d_out=n_classes)
            for mean, std in zip(means.tolist(), stds.tolist(), strict=True)
        ]


def _offsets(lengths: NDArray[np.int32]) -> Indices:
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])
