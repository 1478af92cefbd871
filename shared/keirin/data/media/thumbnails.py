"""Small pictures for a web page, as data URIs."""

import base64
import io

import numpy as np
from numpy.typing import NDArray


def thumbnail(pixels: NDArray[np.uint8], largest_side: int) -> str:
    """`pixels` are (height, width, channels)."""
    from PIL import Image

    image, file = Image.fromarray(pixels[:, :, 0] if pixels.shape[2] == 1 else pixels), io.BytesIO()
    image.thumbnail((largest_side, largest_side))
    image.save(file, "PNG")
    return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()
