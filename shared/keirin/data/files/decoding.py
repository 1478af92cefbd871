"""From a catalogued file to what a net is given: its pixels, its log-mel frames, its text, or its first bytes."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple, SupportsInt, TypeAlias

import numpy as np

from keirin import limits
from keirin.data.charsets import as_text, evened
from keirin.data.encoding.raw_inputs import BYTES, IMAGES, Contents, Images, input_key
from keirin.data.files import thread_map
from keirin.data.files.listing.catalogue import Catalogue
from keirin.data.files.listing.members import MIB
from keirin.data.files.thread_map import Step
from keirin.data.media import images, sounds
from keirin.data.media.images import Size
from keirin.data.media.sounds import Rate
from keirin.errors import UnreadableError
from keirin.plugins.learner import Inputs

LARGEST_FILE = 256 * MIB  # of an image or a sound


class Text:
    """In whatever encoding it was saved, it becomes UTF-8."""


Form: TypeAlias = Size | Rate | Text | None  # what files are read as. None: raw bytes


class Decoded(NamedTuple):
    data: bytes
    digest: int = 0  # of the pixels or frames, or of the whole file
    is_lossy: bool = False  # an image lost its colour, or a sound or a text its end


def decoded(
    catalogue: Catalogue, files: Iterable[SupportsInt], form: Form, on_step: Step, *, with_digest: bool
) -> Iterator[tuple[int, Decoded | str]]:
    """Each file in turn, or why it cannot be used."""

    def work(file: int, step: Step) -> Decoded | str:
        try:
            if isinstance(form, Size):
                data, is_lossy = images.decode(media_file(catalogue, file, "image", step), form)
            elif isinstance(form, Rate):
                data, is_lossy = sounds.decode(media_file(catalogue, file, "audio", step), form)
            else:
                return _opening(blocks(catalogue, file, step), is_text=form is not None, with_digest=with_digest)
        except UnreadableError as error:
            return str(error)
        return Decoded(data, _digest([data]) if with_digest else 0, is_lossy)

    return thread_map.each(work, files, on_step)


def key_of(form: Form) -> str:
    return IMAGES if isinstance(form, Size) else input_key("audio", "") if isinstance(form, Rate) else BYTES


def as_inputs(data: Sequence[bytes], form: Form) -> Inputs:
    if not isinstance(form, Size):
        return {key_of(form): Contents.of(data)}
    return {IMAGES: Images.of(np.frombuffer(bytearray().join(data), np.uint8).reshape(-1, *form.shape))}


def blocks(catalogue: Catalogue, file: int, on_step: Step) -> Iterator[bytes]:
    """At least one."""
    member = catalogue.member(file)
    if not member.size:
        raise UnreadableError("is empty")
    for block in catalogue.container(file).blocks(member):
        on_step()
        yield block


def media_file(catalogue: Catalogue, file: int, kind: str, on_step: Step) -> bytes:
    content = blocks(catalogue, file, on_step)
    (images if kind == "image" else sounds).check_format(head := next(content))
    if catalogue.member(file).size > LARGEST_FILE:
        raise UnreadableError(f"is larger than {LARGEST_FILE // MIB} MiB")
    return b"".join([head, *content])


def _opening(content: Iterator[bytes], *, is_text: bool, with_digest: bool) -> Decoded:
    head, n_read = b"", limits.CONTENT_BYTES * (8 if is_text else 1)
    while len(head) < n_read and (block := next(content, b"")):
        head += block
    data = evened(as_text(head[:n_read])).strip().encode(errors="replace") if is_text else head
    digest = _digest(chain([head], content)) if with_digest else 0
    return Decoded(data[: limits.CONTENT_BYTES], digest, is_text and len(data) > limits.CONTENT_BYTES)


def _digest(content: Iterable[bytes]) -> int:
    digest = hashlib.sha256()
    for block in content:
        digest.update(block)
    return int.from_bytes(digest.digest()[:8])
