"""Profiles a column of images or sounds."""

import math
import statistics
from contextlib import suppress

import pyarrow.compute as pc

from keirin.data.cells.media import files_of
from keirin.data.cells.table import Table
from keirin.data.media import images, sounds
from keirin.data.profile import ColumnKind
from keirin.data.profiling.finding import Finding, ignored
from keirin.errors import UnreadableError

_N_SAMPLED = 64
_SIDES = (32, 224)


def as_media(table: Table, name: str, kind: ColumnKind) -> Finding:
    files = files_of(table, name)
    filled = pc.indices_nonzero(pc.binary_length(files)).to_pylist()
    sizes = []
    for row in filled[:: len(filled) // _N_SAMPLED + 1]:
        with suppress(UnreadableError):  # which decoding says
            content = files[row].as_py()
            sizes.append(_side(images.measure(content)) if kind == "image" else sounds.measure(content)[0])
    if not sizes:
        return ignored(name, "constant", len(table), f"has no {kind} file that can be read")
    size = statistics.median_low(sizes) if kind == "image" else sounds.Rate.typical(sizes).rate
    return Finding(kind=kind, missing=len(table) - len(filled), media_size=size)


def _side(size: images.Size) -> int:
    return min(max(math.isqrt(size.width * size.height), _SIDES[0]), _SIDES[1])
