"""From placed files to the rows of a dataset: their order, classes and given parts."""

import hashlib
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from keirin.data.files.labelling.assignment import Place, Placement
from keirin.data.files.labelling.classes import name_classes
from keirin.data.files.labelling.skipping import NO_KNOWN_CLASS, Skipped, some
from keirin.data.files.labelling.splitting import Rows
from keirin.data.files.listing import names
from keirin.data.files.listing.catalogue import Catalogue, Indices
from keirin.data.files.listing.layout import TEST, TRAIN, VALIDATION
from keirin.data.files.listing.sources import Source
from keirin.data.files.thread_map import Step
from keirin.errors import InputError, printable, quoted


@dataclass(frozen=True, kw_only=True)
class Labelled:
    files: Indices  # by row
    rows: Rows
    classes: list[str]
    warnings: list[str]


def shuffle_keys(catalogue: Catalogue, placement: Placement, seed: int, on_step: Step) -> NDArray[np.uint64]:
    """They follow from the seed, the class and the name within it, so packing a set another way changes nothing."""
    keys = np.zeros(len(catalogue), np.uint64)
    openings = [f"{seed}/{names.folded(place.label)}/" for place in placement.places]
    for _, start, paths in catalogue.listings():
        for file, path in enumerate(paths, start):
            on_step()
            if (number := placement.place_of[file]) >= 0:
                stem = names.EXTENSION.sub("", path.removeprefix(placement.places[number].prefix))
                text = openings[number] + unicodedata.normalize("NFC", stem)
                keys[file] = int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest())
    return keys


def label(
    sources: Sequence[Source],
    catalogue: Catalogue,
    placement: Placement,
    skipped: Skipped,
    *,
    keys: NDArray[np.uint64],
    digests: NDArray[np.uint64],
    no_test: bool,
) -> Labelled:
    def filled() -> list[Place]:
        return [place for place, n in zip(placement.places, placement.counts(skipped.kept), strict=True) if n]

    unlabelled = _without_known_classes(catalogue, filled())
    in_those = placement.per_file(((p.container, p.part) in unlabelled for p in placement.places), otherwise=0) > 0
    skipped.add(skipped.kept & in_those, NO_KNOWN_CLASS)
    places = filled()
    batch_of_source = _batches(sources)
    batch_of = [batch_of_source[container.number] for container in catalogue.containers]
    part_of, warnings = _parts(catalogue, places, batch_of, no_test)
    class_of, merged = name_classes(catalogue, places)
    classes = sorted({class_of[place.label] for place in places if part_of[place] != TEST})
    indices = {name: index for index, name in enumerate(classes)}
    if unseen := sorted(set(class_of.values()) - set(classes)):
        examples = some(map(quoted, unseen[:5]), len(unseen))
        warnings.append(f"Files of a class that is only in the test part count as mistakes: {examples}.")

    files = np.flatnonzero(skipped.kept)
    labels = placement.per_file(indices.get(class_of.get(p.label, ""), len(classes)) for p in placement.places)
    parts = placement.per_file(part_of.get(place, TRAIN) for place in placement.places)
    files = files[np.lexsort((parts[files], labels[files], digests[files], keys[files]))]
    containers = catalogue.container_of[files]
    rows = Rows(
        labels=labels[files],
        parts=parts[files],
        is_pinned=np.array([container.source.part is not None for container in catalogue.containers])[containers],
        batches=np.array(batch_of, np.int32)[containers],
        twins=np.searchsorted(np.sort(digests[files]), digests[files]).astype(np.int32),
    )
    return Labelled(files=files, rows=rows, classes=classes, warnings=merged + warnings)


def _batches(sources: Sequence[Source]) -> list[int]:
    """Archives of whole parts that directly follow the first source came with it. Any other source was added later."""
    batches = [0]
    for source in sources[1:]:
        is_whole_part = source.part in ("validation", "test") and source.label is None and not source.is_loose
        batches.append(0 if is_whole_part and not batches[-1] else batches[-1] + 1)
    return batches


def _without_known_classes(catalogue: Catalogue, places: list[Place]) -> set[tuple[int, int]]:
    """The held-out parts, by container, whose folders are no classes: such as a competition's test/images."""
    known = {names.folded(place.label) for place in places if place.part <= TRAIN}
    held_out = [p for p in places if p.part > TRAIN and catalogue.containers[p.container].source.label is None]
    matched = {(place.container, place.part) for place in held_out if names.folded(place.label) in known}
    unmatched = [place for place in held_out if known and (place.container, place.part) not in matched]
    for place in unmatched:
        if (container := catalogue.containers[place.container]).source.part:
            trained = sorted({p.label for p in places if p.part <= TRAIN})
            raise InputError(
                f"{printable(container.name)}: no folder is a class of the training files. It has "
                f"{quoted(place.label)}, not {some(map(quoted, trained[:5]), len(trained))}."
            )
    return {(place.container, place.part) for place in unmatched}


def _parts(
    catalogue: Catalogue, places: list[Place], batch_of: list[int], no_test: bool
) -> tuple[dict[Place, int], list[str]]:
    """A validation folder stands in for a test part that had not been given by then."""
    tested = [place for place in places if place.part == TEST]
    if no_test and tested:
        source = printable(catalogue.containers[tested[0].container].name)
        raise InputError.at("no_test", f"{source} has files for the test part. Remove them, or leave out --no-test.")
    tested_from = 0 if no_test else min((batch_of[place.container] for place in tested), default=len(batch_of))
    standing_in = {
        place
        for place in places
        if place.part == VALIDATION
        and batch_of[place.container] < tested_from
        and catalogue.containers[place.container].source.part is None
    }
    warning = (
        "There is no test folder with classes, so the validation folder serves as the test part, and the validation "
        "part is drawn from the training files."
    )
    return {place: TEST if place in standing_in else place.part for place in places}, [warning] * bool(standing_in)
