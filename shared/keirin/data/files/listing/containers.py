"""Opening sources. Each gives containers: a folder, an archive, or a run of files that the user named."""

import errno
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import IO, Literal
from zipfile import ZipFile

from keirin.data.files.listing import folders, names, tars, zips
from keirin.data.files.listing.members import Allowance, Member, Region
from keirin.data.files.listing.sources import Source
from keirin.errors import InputError, UnreadableError, printable
from keirin.settings import Settings

Form = Literal["folder", "zip", "tar"]


@dataclass(frozen=True, kw_only=True)
class Container:
    source: Source
    number: int  # of the source
    name: str
    form: Form | None  # None: files that the user named
    content: Region | Path | ZipFile
    spellings: dict[str, str] = field(default_factory=dict)  # on disk, of those names that are shown otherwise

    def blocks(self, member: Member) -> Iterator[bytes]:
        try:
            if isinstance(self.content, Path):
                yield from Region(self.content / self.spellings.get(member.name, member.name), 0, member.size).blocks()
            elif isinstance(self.content, ZipFile):
                yield from zips.blocks(self.content, self.content.infolist()[member.offset])
            else:
                yield from self.content.part(member.offset, member.size).blocks()
        except OSError as error:
            raise UnreadableError(f"cannot be read: {error.strerror}") from None


@dataclass(kw_only=True)
class Opener:
    by_content: Callable[[Source, str], bool]  # whether to open a named archive whose name does not say that it is one
    scratch: Path | None
    stack: ExitStack  # the members can be read until it closes
    on_step: Callable[[], None]

    def containers(self, sources: Iterable[Source]) -> Iterator[tuple[Container, Iterable[Member]]]:
        """Take all of a container's members before the next container."""
        for number, source in enumerate(sources):
            yield from self._containers_of(source, number)

    def _containers_of(self, source: Source, number: int) -> Iterator[tuple[Container, Iterable[Member]]]:
        if source.path.is_dir():
            container = Container(source=source, number=number, name=source.name, form="folder", content=source.path)
            listed = folders.members(source.path, printable(source.name), Allowance(0, self.on_step))
            yield container, _with_inner_paths(listed, container)
            return
        region = _region(source)
        allowance = Allowance(region.size, self.on_step)
        named: Iterable[Member] = [Member(source.name, region.size)]
        if source.is_loose:
            named = tars.members(region, printable(source.name), allowance)
        for form, run in groupby(named, lambda member: self._form(source, member, region)):
            if form is None:
                container = Container(source=source, number=number, name=source.name, form=None, content=region)
                yield container, (member._replace(name=names.as_text(member.name)) for member in run)
                continue
            for member in run:
                content, listed = self._open(region.part(member.offset, member.size), printable(member.name), allowance)
                container = Container(source=source, number=number, name=member.name, form=form, content=content)
                yield container, _with_inner_paths(listed, container)

    def _form(self, source: Source, member: Member, holder: Region) -> Form | None:
        region = holder.part(member.offset, member.size)
        may_open = names.ARCHIVE.search(member.name) or self.by_content(source, member.name)
        if region.read(0, 4) in zips.SIGNATURES:
            return "zip" if may_open else None
        if tars.is_packed_folder(region):
            return "folder"
        return "tar" if may_open and tars.form_of(region) else None

    def _open(self, region: Region, source: str, allowance: Allowance) -> tuple[Region | ZipFile, Iterator[Member]]:
        if region.read(0, 4) in zips.SIGNATURES:
            archive = zips.opened(region.open_shared(), source, allowance)
            return archive, zips.members(archive, source, allowance, n_bytes=region.size)
        if tars.form_of(region) == "plain":
            return region, tars.members(region, source, allowance)
        return Region(self._spool.fileno(), 0, 1 << 62), self._spooled(region, source, allowance)

    def _spooled(self, region: Region, source: str, allowance: Allowance) -> Iterator[Member]:
        try:
            yield from tars.spooled_members(region, source, allowance, self._spool)
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
            raise InputError(f"{source} unpacks to more than the disk has room for. Give a zip instead.") from None

    @cached_property
    def _spool(self) -> IO[bytes]:
        folder = self.scratch or Settings.from_environment().folder("tmp")
        return self.stack.enter_context(tempfile.TemporaryFile(dir=folder))


def _region(source: Source) -> Region:
    try:
        region = Region.of(source.path)
        region.read(0, 1)
    except FileNotFoundError:
        raise InputError(f"{printable(source.name)} does not exist. Check the path.") from None
    except OSError as error:
        raise InputError(f"{printable(source.name)} cannot be read: {error.strerror}.") from None
    return region


def _with_inner_paths(members: Iterable[Member], container: Container) -> Iterator[Member]:
    source = printable(container.name)
    for member in members:
        path = names.inner_path(member.name, source)
        if isinstance(container.content, Path) and (path != member.name or path in container.spellings):
            container.spellings[path] = member.name
        yield member if path == member.name else member._replace(name=path)
