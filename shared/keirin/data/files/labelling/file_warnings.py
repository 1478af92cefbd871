"""What is wrong with a set of files, in words."""

from collections.abc import Sequence

import numpy as np

from keirin import limits
from keirin.data.files.decoding import Form
from keirin.data.files.labelling.assignment import Placement
from keirin.data.files.labelling.file_rows import Labelled
from keirin.data.files.labelling.skipping import MOST_LISTED, Skipped, some
from keirin.data.files.listing import names
from keirin.data.files.listing.catalogue import Catalogue, Mask
from keirin.data.files.listing.layout import TEST, TRAIN, VALIDATION
from keirin.data.files.listing.sources import Source, form_classes
from keirin.data.media.images import Size
from keirin.data.media.sounds import Rate
from keirin.data.options import DatasetOptions
from keirin.data.splits import Split
from keirin.errors import InputError, printable, quoted

MOST_CLASSES = 10_000

_MOST_TWINS = 20  # of one set
_LAYOUT = "Put each class's files in a folder named after it."


def title(sources: Sequence[Source]) -> str:
    return printable(sources[0].name)


def refuse_without_classes(sources: Sequence[Source], catalogue: Catalogue, kept: Mask, placement: Placement) -> None:
    number_of = np.array([container.number for container in catalogue.containers], np.int32)[catalogue.container_of]
    for number, source in enumerate(sources):
        name = printable(source.name)
        files = np.flatnonzero(kept & (number_of == number))
        if not len(files):
            raise InputError(f"{name} holds no files, or only hidden ones or a model's. {_LAYOUT}")
        if source.label is not None:
            continue
        paths = list(map(catalogue.path, files[:20].tolist()))
        first = [path for path in paths if not names.NOTES.search(path)]
        is_packed = catalogue.container(files[0]).form is not None
        has_table = len(files) < 20 and 0 < len(first) < 3 and all(map(names.TABLE.search, first))
        if is_packed and not number and has_table and not form_classes(paths):
            raise InputError(
                f"{name} holds the table {names.shown(first[0])}, and no folders of classes. Give the table's own file."
            )
        if (placement.place_of[files] < 0).all():
            if not is_packed and len(files) == 1:
                raise InputError(f"{name} is a single file, not a folder, zip or tar of classes. {_LAYOUT}")
            example = names.shown(first[0] if first else catalogue.path(files[0]))
            raise InputError(f"{name} has no folders of classes, only files such as {example}. {_LAYOUT}")


def nothing_readable(source: str, skipped: Skipped) -> InputError:
    first = skipped.listed()[:3]
    reasons = some((f"{names.shown(found['file'])} {found['reason']}" for found in first), len(skipped), between="; ")
    return InputError(f"{source} has no file that can be used: {reasons}." if first else f"{source} holds no files.")


def check_classes(n_classes: int, task: str | None, source: str, *, may_grow: bool) -> None:
    if n_classes > MOST_CLASSES:
        raise InputError(f"{source} has {n_classes:,} classes, and the limit is {MOST_CLASSES:,}. {_LAYOUT}")
    fitting = "binary" if n_classes <= 2 else "multiclass"
    if task == "multilabel":
        raise InputError(f"{source} has one class to a file. For several, list the files and their labels in a table.")
    if task not in (None, "classification", fitting) and not (task == "multiclass" and (may_grow or n_classes < 2)):
        raise InputError(f"{source} has {n_classes:,} classes, so the task cannot be {task}. Pass --task {fitting}.")


def shortfall(labelled: Labelled, split: Split, options: DatasetOptions, source: str) -> str | None:
    """Why there is too little to train on."""
    rows = labelled.rows
    trained = [labelled.classes[label] for label in np.unique(rows.labels[rows.parts <= TRAIN])]
    if len(trained) < 2:
        found = f"only one class to train on, {quoted(trained[0])}" if trained else "no files to train on"
        return f"{source} has {found}. Add {'another class' if trained else 'some'}: a model needs two classes or more."
    if options.task == "multiclass" and len(labelled.classes) == 2:
        return f"{source} has 2 classes, and the task is multiclass. Add another class."
    if not split.is_whole(needs_test=not options.no_test):
        purpose = "validation" if options.no_test or len(split.test) else "validation and testing"
        different = " different" if len(np.unique(rows.twins)) < len(rows.twins) else ""
        return f"{source} has too few{different} files per class to hold any back for {purpose}. Add more files."
    return None


def missing_classes(labelled: Labelled, split: Split) -> list[str]:
    labels = labelled.rows.labels
    trained, validated, tested = np.zeros((3, len(labelled.classes) + 1), bool)
    for train, validation in split.folds:
        trained[labels[train]] = validated[labels[validation]] = True
    tested[labels[split.test]] = True
    fates = {
        "never trained on": ~trained,
        "trained on but never validated": trained & ~validated,
        "not in the test part": trained & validated & ~tested & bool(len(split.test)),
    }
    warnings = []
    for fate, chosen in fates.items():
        if found := [quoted(name) for name, is_chosen in zip(labelled.classes, chosen, strict=False) if is_chosen]:
            warnings.append(f"A class is {fate}: {some(found[:5], len(found))}.")
    return warnings


def duplicates(catalogue: Catalogue, labelled: Labelled, split: Split) -> tuple[tuple[list[str], ...], list[str]]:
    """The first sets of identical files that stand in two parts or two classes, and warnings."""
    rows = labelled.rows
    parts = np.full(len(rows.labels), TRAIN, np.int32)
    parts[split.test] = TEST
    if len(split.folds) == 1:
        parts[split.folds[0][1]] = VALIDATION
    shared = np.flatnonzero(np.bincount(rows.twins)[rows.twins] > 1)
    shared = shared[np.lexsort((labelled.files[shared], rows.twins[shared]))]
    starts = np.flatnonzero(np.diff(rows.twins[shared], prepend=-1))
    ends = np.append(starts[1:], len(shared))
    by_first_file = np.argsort(labelled.files[shared[starts]])

    def names_in(group: int) -> list[str]:
        chosen = shared[starts[group] : ends[group]]
        if len(chosen) > _MOST_TWINS:
            chosen = chosen[np.r_[: _MOST_TWINS // 2, -_MOST_TWINS // 2 : 0]]
        return [catalogue.name(file) for file in labelled.files[chosen].tolist()]

    warnings = []
    is_listed = np.zeros(len(starts), bool)
    for values, where in ((parts, "two parts, which flatters the scores"), (rows.labels, "two classes")):
        differ = np.maximum.reduceat(values[shared], starts) > np.minimum.reduceat(values[shared], starts)
        is_listed |= differ
        if len(groups := by_first_file[differ[by_first_file]]):
            pairs = (f"{names.shown(twins[0])} and {names.shown(twins[-1])}" for twins in map(names_in, groups[:3]))
            examples = some(pairs, len(groups), between="; ")
            warnings.append(f"Identical files stand in {where}, and are left there ({len(groups):,}): {examples}.")
    return tuple(map(names_in, by_first_file[is_listed[by_first_file]][:MOST_LISTED])), warnings


def lost_classes(placement: Placement, kept: Mask) -> list[str]:
    tried = zip(placement.places, placement.counts(~placement.is_side_car), strict=True)
    used = {names.folded(place.label) for place, n in zip(placement.places, placement.counts(kept), strict=True) if n}
    lost = sorted(
        {place.label for place, n in tried if n and place.part <= TRAIN and names.folded(place.label) not in used}
    )
    return [f"A folder with no usable file is no class: {some(map(quoted, lost[:5]), len(lost))}."] if lost else []


def losses(catalogue: Catalogue, files: Mask, form: Form) -> list[str]:
    """Of the files that lost their colour, or their end."""
    if not len(found := np.flatnonzero(files)):
        return []
    examples = some((names.shown(catalogue.name(file)) for file in found[:3].tolist()), len(found))
    if not isinstance(form, Size):
        limit = f"{limits.SOUND_SECONDS} seconds" if isinstance(form, Rate) else f"{limits.CONTENT_BYTES:,} bytes"
        return [f"Files that are longer than {limit} are cut there ({len(found):,}): {examples}."]
    return [
        f"The sampled images were all grey, so those in colour are made grey too ({len(found):,}): {examples}. "
        "Pass --channels 3 to keep their colour."
    ]
