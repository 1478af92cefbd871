"""Which files were left out, and why."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import accumulate

import numpy as np

from keirin.data.files.listing import names
from keirin.data.files.listing.catalogue import Catalogue, Indices, Mask
from keirin.data.media.images import NO_IMAGE
from keirin.data.media.sounds import NO_SOUND

LITTER = "is hidden, or was left by the operating system"
IN_MODEL = "is in the folder of a Keirin model"
NOTE = "is a note or side-car file"
NO_CLASS = "is not in a class's folder"
NO_KNOWN_CLASS = "is in a part that has none of the training classes"
REPLACED = "is replaced by a later member of the same name"

MOST_LISTED = 1000

# Any other reason means that the file could not be read, and ranks first.
_RANKS = {NO_CLASS: 1, NO_KNOWN_CLASS: 1, REPLACED: 2, IN_MODEL: 3, NOTE: 4, LITTER: 5}
_SUMMARIES = {
    0: "Files that cannot be read are skipped",
    1: "Files with no class are skipped",
    2: "Where a name is repeated, all but the last file are skipped",
    3: "Folders that hold a Keirin model are skipped",
    4: "Notes, hidden files and other litter are skipped",
}
_OF_EVERY_MODEL = {"manifest.json", "encoders.json"}


class Skipped:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._codes = {"": 0}
        self._code_of = np.zeros(len(catalogue), np.uint16)

    def __len__(self) -> int:
        return int(np.count_nonzero(self._code_of))

    @property
    def kept(self) -> Mask:
        return np.asarray(self._code_of == 0)

    def add(self, files: int | Indices | Mask, reason: str) -> None:
        self._code_of[files] = self._codes.setdefault(reason, len(self._codes))

    def add_unreadable(self, file: int, reason: str) -> None:
        is_note = reason in (NO_IMAGE, NO_SOUND) and names.SIDE_CAR.search(self._catalogue.path(file))
        self.add(file, NOTE if is_note else reason)

    def listed(self) -> tuple[dict[str, str], ...]:
        files = self._ranked()[0][:MOST_LISTED]
        return tuple({"file": self._catalogue.name(file), "reason": self._reason(file)} for file in files.tolist())

    def warnings(self) -> list[str]:
        files, ranks = self._ranked()
        warnings = []
        for rank, summary in _SUMMARIES.items():
            if len(chosen := files[np.minimum(ranks, max(_SUMMARIES)) == rank]):
                first = [(names.shown(self._catalogue.name(file)), self._reason(file)) for file in chosen[:5].tolist()]
                if rank == 0:
                    examples = some((f"{name} {reason}" for name, reason in first), len(chosen), between="; ")
                else:
                    examples = some((name for name, _ in first[:3]), len(chosen))
                warnings.append(f"{summary} ({len(chosen):,}): {examples}.")
        return warnings

    def _reason(self, file: int) -> str:
        return list(self._codes)[int(self._code_of[file])]

    def _ranked(self) -> tuple[Indices, Indices]:
        files = np.flatnonzero(self._code_of)
        ranks = np.array([_RANKS.get(reason, 0) for reason in self._codes])[self._code_of[files]]
        order = np.argsort(ranks, kind="stable")
        return files[order], ranks[order]


def some(shown: Iterable[str], n_all: int, *, between: str = ", ") -> str:
    first = list(shown)
    return between.join(first) + (f"{between}and {n_all - len(first):,} more" if n_all > len(first) else "")


def skip_litter(catalogue: Catalogue, *, even_named: bool) -> Skipped:
    """Of repeated names in an archive the last counts, as it would once unpacked."""
    skipped = Skipped(catalogue)
    for container, start, paths in catalogue.listings():
        previous = None
        models = _model_folders(paths) if container.form or even_named else set()
        for file, path in enumerate(paths, start):
            if names.LITTER.search(path) and (container.form or even_named):
                skipped.add(file, LITTER)
            elif models and not models.isdisjoint(accumulate(path.split("/")[:-1], "{}/{}".format)):
                skipped.add(file, IN_MODEL)
            elif container.form and path == previous:
                skipped.add(file - 1, REPLACED)
            previous = path
    return skipped


def _model_folders(paths: Iterable[str]) -> set[str]:
    """Such as the one that `keirin fit .` leaves beside the classes."""
    found = defaultdict(set)
    for path in paths:
        folder, _, name = path.rpartition("/")
        if folder and name in _OF_EVERY_MODEL:
            found[folder].add(name)
    return {folder for folder, held in found.items() if held == _OF_EVERY_MODEL}
