"""Files to predict for or to score on, a batch at a time, decoded as in training."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any
from weakref import finalize

import numpy as np
from numpy.typing import NDArray

from keirin import tensorfile
from keirin.data.encoding.raw_inputs import BYTES, IMAGES, Contents, Images
from keirin.data.files.decoding import Form, Text, as_inputs, decoded
from keirin.data.files.labelling import file_warnings
from keirin.data.files.labelling.assignment import place
from keirin.data.files.labelling.classes import match_classes
from keirin.data.files.labelling.skipping import skip_litter, some
from keirin.data.files.listing import names
from keirin.data.files.listing.catalogue import Catalogue
from keirin.data.files.listing.containers import Opener
from keirin.data.files.listing.layout import NO_PART, TRAIN
from keirin.data.files.listing.members import MIB
from keirin.data.files.listing.sources import Source
from keirin.data.files.thread_map import throttled
from keirin.data.media.images import Size
from keirin.data.media.sounds import RATES, Rate
from keirin.data.options import FILE_PARTS, LARGEST_SIDE
from keirin.data.profile import Profile
from keirin.errors import InputError, printable, quoted
from keirin.plugins.learner import Arrays, Inputs

MOST_FILES, MOST_BYTES = 256, 32 * MIB


@dataclass
class FileBatch:
    names: list[str]
    inputs: Inputs
    labels: NDArray[np.float64] | None


class FileReader:
    """Lists the sources at once, so a hostile archive is refused here. `warnings` is whole after iterating."""

    def __init__(
        self, sources: Sequence[Source], like: Profile, *, labelled: bool, on_step: Callable[[], None] = lambda: None
    ) -> None:
        self._source = file_warnings.title(sources)
        self._on_step = throttled(on_step)
        self._form, self._of_media = _form_of(like), like.kind in ("images", "audio")
        of_media = self._of_media
        stack = ExitStack()
        finalize(self, stack.close)
        opener = Opener(by_content=lambda *_: of_media, scratch=None, stack=stack, on_step=self._on_step)
        self._catalogue = Catalogue(sources, opener)
        self._skipped = skip_litter(self._catalogue, even_named=False)
        self._files = np.flatnonzero(self._skipped.kept)
        self._of_labels: list[str] = []
        self._labels = self._label(sources, like) if labelled else None
        self.n_files = len(self._files)  # at most
        self.warnings: list[str] = []

    def __iter__(self) -> Iterator[FileBatch]:
        n_at_once = _batch_size(self._form.n_bytes if isinstance(self._form, Size) else 1)
        is_cut = np.zeros(len(self._catalogue), bool)
        batch: dict[int, bytes] = {}
        is_empty = True
        for file, result in decoded(self._catalogue, self._files, self._form, self._on_step, with_digest=False):
            if not isinstance(result, str):
                batch[file], is_empty = result.data, False
                is_cut[file] = result.is_lossy and not isinstance(self._form, Size)
            elif self._catalogue.container(file).form:
                self._skipped.add_unreadable(file, result)
            else:
                raise InputError(f"{printable(self._catalogue.name(file))} {result}.")
            if len(batch) == n_at_once:
                yield self._batch(batch)
                batch = {}
        if is_empty:
            raise file_warnings.nothing_readable(self._source, self._skipped)
        self.warnings = [
            *self._skipped.warnings(),
            *file_warnings.losses(self._catalogue, is_cut, self._form),
            *self._of_labels,
        ]
        if batch:
            yield self._batch(batch)

    def _batch(self, data: dict[int, bytes]) -> FileBatch:
        labels = None if self._labels is None else self._labels[list(data)].astype(np.float64)
        return FileBatch(list(map(self._catalogue.name, data)), as_inputs(list(data.values()), self._form), labels)

    def _label(self, sources: Sequence[Source], like: Profile) -> NDArray[np.int32]:
        catalogue, skipped, of_media = self._catalogue, self._skipped, self._of_media
        placement = place(catalogue, skipped.kept, of_media=of_media, classes=like.classes, on_step=self._on_step)
        file_warnings.refuse_without_classes(sources, catalogue, skipped.kept, placement)
        placement.skip_the_rest(skipped, of_media=of_media)
        index_of = match_classes((found.label for found in placement.places), like.classes)
        parts = {found.part for found in placement.places if index_of[found.label] < len(like.classes)}
        if not parts:
            known = some(map(quoted, list(like.classes)[:5]), len(like.classes))
            found = quoted(placement.places[0].label)
            raise InputError(f"{self._source}: no folder is a class of the model. It has {found}, not {known}.")
        part = max(TRAIN, *parts)
        is_used = [found.part in (NO_PART, part) for found in placement.places]
        if not all(is_used):
            self._of_labels.append(f"{self._source} is split into parts. Only its {FILE_PARTS[part]} part is scored.")
        used = placement.per_file(is_used, otherwise=0) > 0
        self._files = np.flatnonzero(used)
        n_files = placement.counts(used & ~placement.is_side_car if of_media else used)
        filled = (found for found, n in zip(placement.places, n_files, strict=True) if n)
        if unknown := sorted({names.class_name(p.label) for p in filled if index_of[p.label] == len(like.classes)}):
            examples = some(map(quoted, unknown[:5]), len(unknown))
            self._of_labels.append(f"Files of a class that the model does not know count as mistakes: {examples}.")
        return placement.per_file(index_of[found.label] for found in placement.places)


def _form_of(like: Profile) -> Form:
    """Anyone may have edited a model's profile, and this decides how much memory each file takes."""

    def checked(key: str, allowed: Sequence[int], in_words: str) -> int:
        value = like.format.get(key) if isinstance(like.format, dict) else None
        if type(value) is not int or value not in allowed:
            raise InputError(f"The model is damaged: its files' {key} must be {in_words}. Train or fetch it again.")
        return value

    if like.kind == "files":
        return Text() if like.contents else None
    if like.kind == "audio":
        return Rate(checked("rate", RATES, "8,000 or 16,000"))
    side = range(1, LARGEST_SIDE + 1), f"a whole number from 1 to {LARGEST_SIDE:,}"
    return Size(checked("width", *side), checked("height", *side), checked("channels", (1, 3), "1 or 3"))


def stored_batches(path: Path) -> Iterator[FileBatch]:
    """The test part that `prepare_files` wrote."""
    with path.open("rb") as file:
        start = 0
        # Mapped anew for each batch, so that the pages of earlier ones are let go.
        while (batch := _stored_batch(*tensorfile.mapped("files", file), start)).names:
            start += len(batch.names)
            yield batch


def _stored_batch(arrays: Arrays, header: Mapping[str, Any], start: int) -> FileBatch:
    def pieces(data: str, offsets: str) -> list[bytes]:
        return [arrays[data][a:b].tobytes() for a, b in pairwise(arrays[offsets][start : stop + 1].tolist())]

    stop = start + _batch_size(arrays["pixels"][0].size if "pixels" in arrays else 1)
    inputs: Inputs = (
        {IMAGES: Images.of(arrays["pixels"][start:stop].copy())}
        if "pixels" in arrays
        else {header.get("input", BYTES): Contents.of(pieces("data", "offsets"))}
    )
    shown = [name.decode() for name in pieces("names", "name_offsets")]
    return FileBatch(shown, inputs, arrays["labels"][start:stop].copy())


def _batch_size(n_bytes_each: int) -> int:
    return max(1, min(MOST_FILES, MOST_BYTES // n_bytes_each))
