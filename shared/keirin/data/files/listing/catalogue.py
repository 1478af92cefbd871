"""Every file of some sources, as arrays: a Python object for each would outweigh a small image's pixels."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keirin.data.files.listing import names
from keirin.data.files.listing.containers import Container, Opener
from keirin.data.files.listing.members import Member
from keirin.data.files.listing.sources import Source

Indices = NDArray[np.int64]
Mask = NDArray[np.bool_]

_RECORD = np.dtype([("size", "i8"), ("offset", "i8")])
_TEXT = np.dtypes.StringDType()


class Catalogue:
    """Files are numbered by container, and within one by path, or as they were sent."""

    def __init__(self, sources: Sequence[Source], opener: Opener) -> None:
        self.containers: list[Container] = []
        self._paths: list[NDArray[Any]] = []
        self._records: list[NDArray[Any]] = []
        for container, members in opener.containers(sources):
            paths, records = _arrays(members)
            if container.form:
                order = np.argsort(paths, kind="stable")
                paths, records = paths[order], records[order]
            self.containers.append(container)
            self._paths.append(paths)
            self._records.append(records)
        lengths = [len(paths) for paths in self._paths]
        self._starts: list[int] = np.cumsum([0, *lengths]).tolist()
        self.container_of = np.repeat(np.arange(len(lengths), dtype=np.int32), lengths)

    def __len__(self) -> int:
        return self._starts[-1]

    def container(self, file: int) -> Container:
        return self.containers[int(self.container_of[file])]

    def listings(self) -> Iterator[tuple[Container, int, Iterable[str]]]:
        """Each container, the number of its first file, and its files' paths."""
        for container, start, paths in zip(self.containers, self._starts, self._paths, strict=False):
            yield container, start, paths if container.form else [_named_path(container, name) for name in paths]

    def member(self, file: int) -> Member:
        number = int(self.container_of[file])
        position = file - self._starts[number]
        return Member(self._paths[number][position], *self._records[number][position].item())

    def path(self, file: int) -> str:
        container, name = self.container(file), self.member(file).name
        return name if container.form else _named_path(container, name)

    def name(self, file: int) -> str:
        """What to call it: its path, after its container's name if there are several."""
        container, name = self.container(file), self.member(file).name
        if container.form and len(self.containers) > 1:
            return f"{names.as_text(container.name).rstrip('/')}/{name}"
        return name


def _named_path(container: Container, name: str) -> str:
    """A browser sends a folder as files with paths. The folders above a file on disk say nothing."""
    path = names.lenient_path(name)
    return path if container.source.is_loose else path.rpartition("/")[2]


def _arrays(members: Iterable[Member]) -> tuple[NDArray[Any], NDArray[Any]]:
    paths, records = [np.array([], _TEXT)], [np.array([], _RECORD)]
    members = iter(members)
    while block := list(islice(members, 4096)):
        paths.append(np.array([member.name for member in block], _TEXT))
        records.append(np.array([member[1:] for member in block], _RECORD))
    return np.concatenate(paths), np.concatenate(records)
