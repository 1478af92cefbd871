"""A text column as the bytes that the families of raw bytes read."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from keirin import limits
from keirin.data.cells.ngrams import Texts
from keirin.data.charsets import evened
from keirin.data.encoding.raw_inputs import Contents


def contents_of(texts: Texts) -> Contents:
    """UTF-8, with letter case and spacing as written. Only what follows from how a file was saved is evened out."""
    cells = pc.if_else(pc.equal(texts.cells, ""), "", texts.written.cast(pa.string()))
    odd = pc.match_substring_regex(cells, r"[^\t\n -~]")
    cells = pc.replace_with_mask(cells, odd, pa.array(map(evened, cells.filter(odd).to_pylist()), pa.string()))
    cut = pc.binary_slice(cells.cast(pa.binary()), 0, limits.CONTENT_BYTES)
    offsets = np.concatenate([[0], np.cumsum(pc.binary_length(cut).to_numpy(), dtype=np.int64)])
    return Contents(np.frombuffer(cut.buffers()[2] or b"", np.uint8)[: offsets[-1]], offsets, np.arange(len(cut)))
