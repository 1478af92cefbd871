"""A column of images or sounds as what featurizers read: each cell's pixels, or its log-mel frames."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from keirin.data.cells.media import Media
from keirin.data.encoding.raw_inputs import Contents
from keirin.data.media import images, sounds
from keirin.data.options import LARGEST_SIDE
from keirin.errors import InputError, UnreadableError
from keirin.runtime.cores import n_cores


def decoded(media: Media) -> Contents:
    """A row that is asked for several times is decoded once."""
    if media.size not in (range(1, LARGEST_SIDE + 1) if media.kind == "image" else sounds.RATES):
        raise InputError("The model is damaged: its images' size or its sounds' rate is out of range.")

    def decode(row: int) -> bytes:
        if not (content := media.files[row].as_py()):
            return b""
        try:
            if media.kind == "image":
                return images.decode(content, images.Size(media.size, media.size, 3))[0]
            return sounds.decode(content, sounds.Rate(media.size))[0]
        except UnreadableError as error:
            raise InputError(f"{media.cite(row)} {error}.") from None

    rows, places = np.unique(media.rows, return_inverse=True)
    with ThreadPoolExecutor(min(n_cores(), 8)) as pool:
        return Contents.of(list(pool.map(decode, rows.tolist()))).take(places)
