"""From a catalogued file to what a net is given: its pixels, or its first bytes."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple, SupportsInt

import numpy as np

from keirin import limits
from keirin.data.encoding.raw_inputs import BYTES, IMAGES, Contents, Images
from keirin.data.files import images, thread_map
from keirin.data.files.images import Size
from keirin.data.files.listing.catalogue import Catalogue
from keirin.data.files.listing.members import MIB, UnreadableError
from keirin.data.files.thread_map import Step
from keirin.plugins.learner import Inputs


class Decoded(NamedTuple):
    data: bytes
    digest: int = 0  # of the pixels, or of the whole file
    lost_colour: bool = False


def decoded(
    catalogue: Catalogue, files: Iterable[SupportsInt], size: Size | None, on_step: Step, *, with_digest: bool
) -> Iterator[tuple[int, Decoded | str]]:
    """Each file in turn, or why it cannot be used. Without a size, the files are not taken as images."""

    def work(file: int, step: Step) -> Decoded | str:
        try:
            if size is None:
                return _first_bytes(blocks(catalogue, file, step), with_digest)
            pixels, lost_colour = images.decode(image_file(catalogue, file, step), size)
        except UnreadableError as error:
            return str(error)
        return Decoded(pixels, _digest([pixels]) if with_digest else 0, lost_colour)

    return thread_map.each(work, files, on_step)


def as_inputs(data: Sequence[bytes], size: Size | None) -> Inputs:
    if size is None:
        return {BYTES: Contents.of(data)}
    return {IMAGES: Images.of(np.frombuffer(bytearray().join(data), np.uint8).reshape(-1, *size.shape))}


def blocks(catalogue: Catalogue, file: int, on_step: Step) -> Iterator[bytes]:
    """At least one."""
    member = catalogue.member(file)
    if not member.size:
        raise UnreadableError("is empty")
    for block in catalogue.container(file).blocks(member):
        on_step()
        yield block


def image_file(catalogue: Catalogue, file: int, on_step: Step) -> bytes:
    content = blocks(catalogue, file, on_step)
    head = next(content)
    images.check_format(head)
    if catalogue.member(file).size > images.LARGEST_FILE:
        raise UnreadableError(f"is larger than {images.LARGEST_FILE // MIB} MiB")
    return b"".join([head, *content])


def _first_bytes(content: Iterator[bytes], with_digest: bool) -> Decoded:
    head = b""
    while len(head) < limits.CONTENT_BYTES and (block := next(content, b"")):
        head += block
    return Decoded(head[: limits.CONTENT_BYTES], _digest(chain([head], content)) if with_digest else 0)


def _digest(content: Iterable[bytes]) -> int:
    digest = hashlib.sha256()
    for block in content:
        digest.update(block)
    return int.from_bytes(digest.digest()[:8])
