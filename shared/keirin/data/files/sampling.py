"""What a sample of the training files says: whether they are images, sounds or texts, and how to keep them."""

import codecs
import math
import re
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from keirin.data.files import decoding, thread_map
from keirin.data.files.labelling.assignment import Placement
from keirin.data.files.labelling.skipping import some
from keirin.data.files.labelling.splitting import runs
from keirin.data.files.listing import names
from keirin.data.files.listing.catalogue import Catalogue, Indices, Mask
from keirin.data.files.listing.layout import BESIDE_THE_DATA, NO_PART, TRAIN
from keirin.data.files.thread_map import Step
from keirin.data.media import images, sounds
from keirin.data.media.images import Size
from keirin.data.options import LARGEST_SIDE, SMALLEST_SIDE, DatasetOptions
from keirin.errors import UnreadableError, quoted

LARGEST_AREA = 224 * 224

_N_SAMPLED = 256
_MOST_CLASSES = 256  # that are sampled
_NEARLY_ALL = 0.9
_FEW_FILES = 3


T = TypeVar("T")


class _Medium(NamedTuple):
    read_as: str
    one: str  # in words, and then several
    several: str
    names: re.Pattern[str]
    is_one: Callable[[bytes, str], bool]  # by a file's opening and its path


def _is_text(head: bytes, path: str) -> bool:
    """It says so by its name or its byte-order mark, or is UTF-8 without control characters."""
    if names.TEXT.search(path) or head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return True
    return not re.search("[\0-\x08\x0e-\x1a\ufffd]", head[:4096].decode(errors="replace").rstrip("\ufffd") or "\0")


_MEDIA = (
    _Medium("images", "an image", "images", names.IMAGE, lambda head, _: images.format_of(head) is not None),
    _Medium("audio", "a sound", "sounds", names.AUDIO, lambda head, _: sounds.is_sound(head)),
    _Medium("text", "a text", "texts", names.TEXT, _is_text),
)


def kind_of_files(catalogue: Catalogue, placement: Placement, on_step: Step) -> tuple[str, list[str]]:
    """As `--read-as` names it, with any doubt."""
    for medium in _MEDIA:
        are_all, doubts = _are_all(medium, catalogue, placement, on_step)
        if are_all or doubts:
            return (medium.read_as, []) if are_all else ("files", doubts * (medium.read_as != "text"))
    return "files", []


def _are_all(medium: _Medium, catalogue: Catalogue, placement: Placement, on_step: Step) -> tuple[bool, list[str]]:
    """Whether nearly all files lie in classes that are made of these, and a warning if only most of them do."""
    numbers: dict[str, int] = {}
    class_of = placement.per_file(numbers.setdefault(names.folded(p.label), len(numbers)) for p in placement.places)
    given = {names.folded(c.source.label) for c in catalogue.containers if c.source.label is not None}
    labels = list(numbers)
    classes = list(runs(np.flatnonzero(_for_training(placement)), class_of))
    classes = classes[:: math.ceil(len(classes) / _MOST_CLASSES)]
    in_these, in_others, in_strays = [], [], []
    for files in classes:
        label = labels[class_of[files[0]]]
        if _is_made_of(medium, catalogue, files, placement.is_side_car, max(8, _N_SAMPLED // len(classes)), on_step):
            in_these.append(files)
        elif label not in given and (label in BESIDE_THE_DATA or len(files) <= _FEW_FILES):
            in_strays.append(files)
        else:
            in_others.append(files)
    if len(in_these) == 1 and not _has_subfolders(catalogue, placement, in_these[0]):
        in_others += in_strays  # without them there would be one class
    n_these, n_others = sum(map(len, in_these)), sum(map(len, in_others))
    if n_these > 19 * n_others:
        return True, []
    if n_these <= n_others:
        return False, []
    causes = sorted(names.class_name(placement.places[placement.place_of[files[0]]].label) for files in in_others)
    return False, [
        f"Most files are {medium.several}, but all are read as raw bytes, because of classes that hold other files: "
        f"{some(map(quoted, causes[:5]), len(causes))}. Pass --read-as {medium.read_as} to skip what is not "
        f"{medium.one}, or "
        "--read-as files to confirm."
    ]


def image_size(
    catalogue: Catalogue, placement: Placement, order: NDArray[np.uint64], options: DatasetOptions, on_step: Step
) -> Size:
    channels = options.channels or (options.like and options.like["channels"])
    if options.image_size and channels:
        return Size(options.image_size[0], options.image_size[1], channels)

    sizes = _measured(images.measure, "image", catalogue, _in_turns(placement, order), on_step)
    sizes = sizes or [Size(SMALLEST_SIDE, SMALLEST_SIDE, 3)]
    width, height = options.image_size or _typical(sizes)
    return Size(width, height, options.channels or max(size.channels for size in sizes))


def sound_rate(catalogue: Catalogue, placement: Placement, order: NDArray[np.uint64], on_step: Step) -> sounds.Rate:
    measured = _measured(sounds.measure, "audio", catalogue, _in_turns(placement, order), on_step)
    return sounds.Rate.typical(rate for rate, _ in measured)


def _measured(measure: Callable[[bytes], T], kind: str, catalogue: Catalogue, files: Indices, on_step: Step) -> list[T]:
    def work(file: int, step: Step) -> T | None:
        try:
            return measure(decoding.media_file(catalogue, file, kind, step))
        except UnreadableError:
            return None

    found: list[T] = []
    for start in range(0, len(files), _N_SAMPLED):
        found += [one for _, one in thread_map.each(work, files[start : start + _N_SAMPLED], on_step) if one]
        if len(found) >= _N_SAMPLED // 2:
            break
    return found


def _typical(sizes: list[Size]) -> list[int]:
    widths, heights = np.array([(size.width, size.height) for size in sizes], float).T
    ratios = widths / heights
    area, ratio = (float(np.quantile(values, 0.5, method="lower")) for values in (widths * heights, ratios))
    if np.mean(np.abs(np.log(ratios / ratio)) < 0.05) < _NEARLY_ALL:
        ratio = 1.0
    area = min(area, LARGEST_AREA)
    sides = [math.sqrt(area * ratio), math.sqrt(area / ratio)]
    whole = round if round(sides[0]) * round(sides[1]) <= LARGEST_AREA else math.floor
    return [min(LARGEST_SIDE, max(SMALLEST_SIDE, whole(side))) for side in sides]


def _for_training(placement: Placement) -> Mask:
    """A validation folder may serve as the test part, so it is left out too, unless there is nothing else."""
    chosen = placement.per_file((place.part in (NO_PART, TRAIN) for place in placement.places), otherwise=0) > 0
    return chosen if chosen.any() else placement.place_of >= 0


def _in_turns(placement: Placement, order: NDArray[np.uint64]) -> Indices:
    """The training files, from each class's folder in turn, and those named like notes last."""
    files = np.flatnonzero(_for_training(placement))
    files = files[np.lexsort((order[files], placement.is_side_car[files], placement.place_of[files]))]
    places = placement.place_of[files]
    turns = np.arange(len(files)) - np.searchsorted(places, places)
    return files[np.lexsort((order[files], turns, placement.is_side_car[files]))]


def _is_made_of(
    medium: _Medium, catalogue: Catalogue, files: Indices, is_side_car: Mask, n_sampled: int, on_step: Step
) -> bool:
    if 5 * np.sum(~is_side_car[files]) >= len(files):  # an image may have several side-cars
        files = files[~is_side_car[files]]
    votes = []
    for file in files[np.unique(np.linspace(0, len(files) - 1, n_sampled).astype(int))].tolist():
        try:
            votes.append(medium.is_one(next(decoding.blocks(catalogue, file, on_step)), catalogue.path(file)))
        except UnreadableError:
            votes.append(medium.names.search(catalogue.path(file)) is not None)
    return 2 * sum(votes) >= len(votes)


def _has_subfolders(catalogue: Catalogue, placement: Placement, files: Indices) -> bool:
    file = int(files[len(files) // 2])
    return "/" in catalogue.path(file).removeprefix(placement.places[placement.place_of[file]].prefix)
