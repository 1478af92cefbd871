"""A short cut for a PNG file that holds nothing but pixels, of the very size and channels that are wanted.

For a small image, Pillow takes several times as long to read the chunks as to decode them.
"""

import struct
import zlib
from functools import lru_cache

from PIL import Image

_END = b"\0\0\0\0IEND\xaeB`\x82"
_LONGEST = 1 << 16  # Pillow feeds its decoder this much at a time


def pixels(content: bytes, width: int, height: int, channels: int) -> bytes | None:
    """None for any other file, and for a damaged one."""
    head = _head(width, height, channels)
    if len(content) > _LONGEST or not (content.startswith(head) and content.endswith(_END)):
        return None
    data = content[len(head) + 8 : -len(_END) - 4]
    if not content.startswith(len(data).to_bytes(4) + b"IDAT", len(head)):
        return None
    mode = "L" if channels == 1 else "RGB"
    try:
        return Image.frombytes(mode, (width, height), data, "zip", mode).tobytes()
    except ValueError:
        return None


@lru_cache(maxsize=8)
def _head(width: int, height: int, channels: int) -> bytes:
    """The signature, and the header of an image of eight bits a channel that is not interlaced."""
    header = b"IHDR" + struct.pack(">IIBB3x", width, height, 8, 0 if channels == 1 else 2)
    return b"\x89PNG\r\n\x1a\n" + (len(header) - 4).to_bytes(4) + header + zlib.crc32(header).to_bytes(4)
