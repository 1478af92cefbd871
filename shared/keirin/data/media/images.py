"""Decoding an image to upright 8-bit pixels of one size. Training and prediction both come through here."""

import io
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass

import numpy as np
from PIL import ExifTags, Image, ImageChops

from keirin.errors import UnreadableError

MOST_PIXELS = 80_000_000
NO_IMAGE = "is not an image"

_FORMATS = {
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG\r\n\x1a\n",
    "GIF": rb"GIF8[79]a",
    "BMP": rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "WEBP": rb"RIFF.{4}WEBP",
    "AVIF": rb".{4}ftyp(?:m[is]f1.{4,20})?avi[fs]",
    "PPM": rb"P[1-6]\s+(?:#|\d+\s+\d)",
}
_OTHER_FORMATS = {
    "HEIC": rb".{4}ftyp(?:he[iv][cxms]|m[is]f1)",
    "JPEG_XL": rb"\xff\x0a|\0\0\0\x0cJXL ",
    "JPEG_2000": rb"\xff\x4f\xff\x51|\0\0\0\x0cjP  ",
    "DICOM": rb".{128}DICM",
    "Photoshop": rb"8BPS\0",
}
_SIGNATURE = re.compile(
    b"|".join(b"(?P<%s>%s)" % (name.encode(), found) for name, found in (_FORMATS | _OTHER_FORMATS).items()), re.DOTALL
)
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_SIDEWAYS = (5, 6, 7, 8)
_GREY_WITHIN = 3  # levels: what lossy compression adds to a grey image
_MANY_PIXELS = 16_000_000
_one_large_image = threading.Lock()

# What Pillow warns of is either harmless here or reported as a skipped file. The program's own filters come first.
for _category in (UserWarning, Image.DecompressionBombWarning):
    warnings.filterwarnings("ignore", category=_category, module=r"PIL\.", append=True)


@dataclass(frozen=True)
class Size:
    width: int
    height: int
    channels: int

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.height, self.width, self.channels

    @property
    def n_bytes(self) -> int:
        return self.height * self.width * self.channels


def format_of(head: bytes) -> str | None:
    found = _SIGNATURE.match(head)
    return found.lastgroup if found else None


def check_format(head: bytes) -> str:
    if (name := format_of(head)) is None:
        raise UnreadableError(NO_IMAGE)
    if name not in _FORMATS:
        raise UnreadableError(f"is in the {name.replace('_', ' ')} format, which is not read: save it as JPEG or PNG")
    return name


def decode(content: bytes, size: Size) -> tuple[bytes, bool]:
    """The pixels, and whether they lost their colour."""
    with _upright(content, max(size.width, size.height)) as (image, _):
        image = image.resize((size.width, size.height), Image.Resampling.BICUBIC, reducing_gap=4)
    mode = "L" if size.channels == 1 else "RGB"
    return (image if image.mode == mode else image.convert(mode)).tobytes(), mode == "L" and _has_colour(image)


def measure(content: bytes) -> Size:
    """Its own size, upright, and the channels that its pixels need."""
    with _upright(content, 0) as (image, (width, height)):
        image.thumbnail((256, 256), Image.Resampling.BOX)
        return Size(width, height, 3 if _has_colour(image) else 1)


@contextmanager
def _upright(content: bytes, side: int) -> Iterator[tuple[Image.Image, tuple[int, int]]]:
    """The first frame as L or RGB, perhaps shrunk towards `side`, and its full size."""
    name = check_format(content)
    too_large = UnreadableError(f"has more than {MOST_PIXELS // 10**6} million pixels")
    try:
        image: Image.Image = Image.open(io.BytesIO(content), formats=[name])
        width, height = image.size
        if width * height > MOST_PIXELS:
            raise too_large
        # Twice the size that is needed leaves the antialiasing to the filter that every format goes through.
        image.draft(None, (max(2 * side, 256),) * 2)
        with _one_large_image if image.width * image.height > _MANY_PIXELS else nullcontext():
            image.load()
            orientation = _orientation(image)  # after loading, which turns a TIFF and drops its tag
            image = _plain(image)
            if orientation in _UPRIGHT:
                image = image.transpose(_UPRIGHT[orientation])
            yield image, (height, width) if orientation in _SIDEWAYS else (width, height)
    except (UnreadableError, MemoryError):
        raise
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise too_large from None
    except Exception:  # Pillow's parsers raise nearly anything
        raise UnreadableError(f"is a damaged or truncated {name} image") from None


def _orientation(image: Image.Image) -> int:
    try:
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # damaged EXIF data leaves the pixels whole
        return 1


def _plain(image: Image.Image) -> Image.Image:
    if image.mode[0] in "IF":
        return _eight_bit(image)
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    if image.has_transparency_data:
        clear = image.convert("RGBA")
        image = Image.new("RGB", image.size, "white")
        image.paste(clear, mask=clear)
    return image if image.mode == mode else image.convert(mode)


def _eight_bit(image: Image.Image) -> Image.Image:
    """Pillow's own conversion clips at 255."""
    values = np.array(image, np.float32)
    if image.mode.startswith("I;16") or (image.mode, image.format) == ("I", "PPM"):
        is_12_bit = getattr(image, "tag_v2", {}).get(ExifTags.Base.BitsPerSample) == (12,)
        black, white = 0.0, 4095.0 if is_12_bit else 65535.0
    else:
        finite = np.isfinite(values)
        black, white = float(values.min(initial=0, where=finite)), float(values.max(initial=0, where=finite))
        np.nan_to_num(values, copy=False, nan=black, neginf=black, posinf=white)
        if black == 0:
            white = next((usual for usual in (1, 255, 65535) if usual / 16 <= white <= usual), white)
    scale = 255 / max(white - black, 1e-30)
    values *= scale
    values += 0.5 - black * scale
    return Image.fromarray(values.clip(0, 255, out=values).astype(np.uint8))


def _has_colour(image: Image.Image) -> bool:
    if image.mode == "L":
        return False
    difference = ImageChops.difference(image, image.convert("L").convert("RGB"))
    return bool(np.asarray(difference).max() > _GREY_WITHIN)
