"""Giving each file the class and part that its folders, or its source, say."""

import os
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from keirin.data.files.labelling.skipping import NO_CLASS, NOTE, Skipped, some
from keirin.data.files.listing import names
from keirin.data.files.listing.catalogue import Catalogue, Mask
from keirin.data.files.listing.containers import Container
from keirin.data.files.listing.layout import NO_PART, Layout
from keirin.data.options import FILE_PARTS
from keirin.errors import InputError, printable, quoted


class Place(NamedTuple):
    """One class's folder."""

    container: int
    part: int
    label: str  # as it is spelled there
    prefix: str  # of its files' paths


@dataclass(frozen=True)
class Placement:
    places: list[Place]
    place_of: NDArray[np.int32]  # per file; -1 for one with no class
    is_side_car: Mask  # by its name
    warnings: list[str]

    def per_file(self, values: Iterable[int], *, otherwise: int = -1) -> NDArray[np.int32]:
        """Spread one value for each place over the files."""
        return np.array([*values, otherwise], np.int32)[self.place_of]

    def counts(self, files: Mask) -> list[int]:
        """How many of these files each place has."""
        return list(map(int, np.bincount(self.place_of[files] + 1, minlength=len(self.places) + 1)[1:]))

    def skip_the_rest(self, skipped: Skipped, *, of_media: bool) -> None:
        outside = skipped.kept & (self.place_of < 0)
        skipped.add(outside, NO_CLASS)
        skipped.add(outside & self.is_side_car, NOTE if of_media else NO_CLASS)


def place(
    catalogue: Catalogue, kept: Mask, *, of_media: bool, classes: Iterable[str] = (), on_step: Callable[[], None]
) -> Placement:
    known = set(map(names.folded, classes))
    places: dict[Place, int] = {}
    place_of = np.full(len(catalogue), -1, np.int32)
    is_side_car = np.zeros(len(catalogue), bool)
    warnings = []
    for number, (container, start, paths) in enumerate(catalogue.listings()):
        folders: dict[str, int] = {}
        stop = start
        for stop, path in enumerate(paths, start + 1):
            on_step()
            if kept[stop - 1]:
                place_of[stop - 1] = folders.setdefault(path.rpartition("/")[0], len(folders))
                is_side_car[stop - 1] = names.SIDE_CAR.search(path) is not None
        folder_of = place_of[start:stop]
        counted = kept[start:stop] & ~is_side_car[start:stop]
        counted = counted if of_media and counted.any() else kept[start:stop]
        counts = +Counter(dict(zip(folders, np.bincount(folder_of[counted]).tolist(), strict=False)))
        found, doubts = _places(container, number, list(folders), counts, known, of_media)
        numbers = [-1 if spot is None else places.setdefault(spot, len(places)) for spot in found]
        place_of[start:stop] = np.array([*numbers, -1])[folder_of]
        warnings += doubts
    return Placement(list(places), place_of, is_side_car, warnings)


def _places(
    container: Container, number: int, folders: list[str], counts: Counter[str], known: set[str], of_media: bool
) -> tuple[list[Place | None], list[str]]:
    source = container.source
    if source.part not in (None, *FILE_PARTS):
        raise InputError.at("part", f"{quoted(source.part)} is not a part. Choose train, validation or test.")
    given = None if source.part is None else FILE_PARTS.index(source.part)
    if (label := source.label if source.label is not None else _own_class(container, folders, known)) is not None:
        known.add(names.folded(label))
        wrapper = os.path.commonpath(folders) if folders and all(folders) else ""
        whole = Place(number, NO_PART if given is None else given, names.as_text(label), wrapper and wrapper + "/")
        return [whole] * len(folders), []
    layout = Layout(counts, known, of_media=of_media)
    places = [
        found and Place(number, found[0].part if given is None else given, found[1], f"{found[0].prefix}{found[1]}/")
        for found in map(layout.find, folders)
    ]
    if len(shared := layout.shared_subfolders) < 2:
        return places, []
    return places, [
        f"{printable(container.name)}: the top folders are taken as the classes, though they hold the same subfolders: "
        f"{some(map(quoted, shared[:3]), len(shared))}. Parts must lie above the classes, and be called train, "
        "validation or test."
    ]


def _own_class(container: Container, folders: list[str], known: set[str]) -> str | None:
    """The folder or archive may itself be a class that is known."""
    name = names.ARCHIVE.sub("", names.lenient_path(container.name).rpartition("/")[2])
    if not container.form or names.folded(name) not in known:
        return None
    return None if any(names.folded(step) in known for folder in folders for step in folder.split("/")) else name
