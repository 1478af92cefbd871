"""Finding the folders that are classes, under any wrapper folders and part folders."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from keirin.data.files.listing.names import folded

NO_PART, TRAIN, VALIDATION, TEST = -1, 0, 1, 2  # the last three index options.FILE_PARTS
BESIDE_THE_DATA = {
    "annotations",
    "code",
    "doc",
    "docs",
    "documentation",
    "labels",
    "meta",
    "metadata",
    "notes",
    "scripts",
}

_PARTS = {
    **dict.fromkeys(("train", "training"), TRAIN),
    **dict.fromkeys(("val", "valid", "validation"), VALIDATION),
    **dict.fromkeys(("test", "testing"), TEST),
}
_FEW_FIGURES = 5
_FEW_FILES = 10


class Root(NamedTuple):
    """A folder whose subfolders are classes."""

    prefix: str  # its path and a slash, or nothing
    part: int
    strays: Collection[str] = ()  # subfolders that are no classes


@dataclass
class _Folder:
    name: str = ""
    prefix: str = ""
    n_own: int = 0
    n_all: int = 0
    children: dict[str, "_Folder"] = field(default_factory=dict)
    strays: list[str] = field(default_factory=list)

    @property
    def is_nested(self) -> bool:
        return self.n_all > 2 * self.n_own

    def holds_any(self, classes: Collection[str]) -> bool:
        return any(folded(name) in classes for name in self.children)


class Layout:
    def __init__(self, counts: Mapping[str, int], known: set[str], *, of_media: bool) -> None:
        """`counts` gives each folder's own files. `known` holds the folded classes so far, and gains those found."""
        self._known, self._of_images = known, of_media
        self.roots: list[Root] = []
        self.shared_subfolders: list[str] = []  # those that every class has, and so may be the true classes
        top = _tree(counts)
        folder, part = top, NO_PART
        while inner := self._wrapped(folder):
            # With nothing else to train on, a lone folder called "test" is only a wrapper.
            folder, part = inner, _PARTS.get(folded(inner.name), part) if known else part
        parts = self._part_folders(folder)
        for part_folder in sorted(parts, key=lambda found: _PARTS[folded(found.name)]):
            self._add(part_folder, _PARTS[folded(part_folder.name)])
        if not parts:
            self._add(folder, part)

    def find(self, folder: str) -> tuple[Root, str] | None:
        """The root and the class of the files in a folder."""
        for root in self.roots:
            if folder.startswith(root.prefix) and (name := folder[len(root.prefix) :].partition("/")[0]):
                return None if name in root.strays else (root, name)
        return None

    def _add(self, folder: _Folder, part: int) -> None:
        while inner := self._wrapped(folder):
            folder = inner
        self.roots.append(Root(folder.prefix, part, folder.strays))
        if part in (NO_PART, TRAIN):
            self._known.update(map(folded, folder.children))
        if part == NO_PART and len(nested := [c for c in folder.children.values() if c.is_nested]) > 1:
            below = [_below_wrappers(child).children.keys() for child in nested]
            self.shared_subfolders = sorted(set(below[0]).intersection(*below))

    def _wrapped(self, folder: _Folder) -> _Folder | None:
        """Its only subfolder, unless that is a class."""
        if self._of_images:
            _drop_figures(folder, self._known)
        _drop_strays(folder, self._known)
        if len(folder.children) != 1:
            return None
        (child,) = folder.children.values()
        if folded(child.name) in self._known and not child.holds_any(self._known):
            return None
        return child if child.is_nested or len(child.children) > 1 else None

    def _part_folders(self, folder: _Folder) -> list[_Folder]:
        named = [child for child in folder.children.values() if folded(child.name) in _PARTS]
        others = [c for c in folder.children.values() if folded(c.name) not in _PARTS.keys() | BESIDE_THE_DATA]
        nested = [child for child in named if child.is_nested]
        if any(child.holds_any(self._known) for child in nested):
            return named
        if all(folded(child.name) in self._known for child in named):
            return []
        if not nested:
            return named if len(named) > 1 and not others else []
        if len(named) == 1:
            is_part = len(nested[0].children) > 1 and len(others) < 2 and not any(c.is_nested for c in others)
            return named if is_part else []
        share_a_class = any(child.holds_any(set(map(folded, nested[0].children))) for child in nested[1:])
        return named if share_a_class or len(others) < 2 else []


def _tree(counts: Mapping[str, int]) -> _Folder:
    top = _Folder()
    for path, n_files in counts.items():
        folder = top
        folder.n_all += n_files
        for name in path.split("/") if path else ():
            if name not in folder.children:
                folder.children[name] = _Folder(name, f"{folder.prefix}{name}/")
            folder = folder.children[name]
            folder.n_all += n_files
        folder.n_own += n_files
    return top


def _below_wrappers(folder: _Folder) -> _Folder:
    while len(folder.children) == 1 and (inner := next(iter(folder.children.values()))).children:
        folder = inner
    return folder


def _drop_strays(folder: _Folder, known: Collection[str]) -> None:
    """Tiny folders are no classes if all that stands beside them is one folder of classes."""
    if len(folder.children) < 2:
        return
    main = max(folder.children.values(), key=lambda child: child.n_all)
    inner = _below_wrappers(main)
    if not main.is_nested or len(inner.children) < 2 or (folded(main.name) in known and not inner.holds_any(known)):
        return
    others = [child for child in folder.children.values() if child is not main]
    if all(_is_stray(other, main, known) for other in others):
        folder.strays += [other.name for other in others]
        folder.children = {main.name: main}


def _is_stray(folder: _Folder, main: _Folder, known: Collection[str]) -> bool:
    name = folded(folder.name)
    if name in known or folder.holds_any(known) or folder.n_all > math.ceil(main.n_all / 10):
        return False
    if name in _PARTS and folder.children:
        return False
    return name in BESIDE_THE_DATA or (folder.n_all < _FEW_FILES and len(_below_wrappers(folder).children) < 2)


def _drop_figures(folder: _Folder, known: Collection[str]) -> None:
    """A docs folder with a figure or two is no class."""
    largest = max((child.n_all for child in folder.children.values()), default=0)
    for name, child in list(folder.children.items()):
        if (
            folded(name) in BESIDE_THE_DATA
            and folded(name) not in known
            and child.n_all < min(_FEW_FIGURES, largest / 2)
        ):
            folder.strays.append(name)
            del folder.children[name]
