"""Every way to store a picture decodes to the same pixels."""

import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from keirin.data.media import images
from keirin.data.media.images import Size
from keirin.errors import UnreadableError
from tests.support.pictures import picture, pixel_bomb, saved

RGB = picture("across", 0, (24, 16))
GREY = np.asarray(RGB.convert("L"))
SIZE = Size(24, 16, 3)


def pixels(content, size=SIZE):
    return np.frombuffer(images.decode(content, size)[0], np.uint8).reshape(size.shape).astype(int)


def exif(orientation):
    tags = Image.Exif()
    tags[0x0112] = orientation
    return tags


@pytest.mark.parametrize("form", ["PNG", "BMP", "TIFF", "PPM"])
def test_a_lossless_format_gives_the_very_pixels(form):
    assert np.array_equal(pixels(saved(RGB, form)), RGB)


@pytest.mark.parametrize(
    ("mode", "form"),
    [("RGB", "JPEG"), ("RGB", "WEBP"), ("RGB", "AVIF"), ("P", "GIF"), ("CMYK", "JPEG"), ("CMYK", "TIFF")],
)
def test_a_lossy_format_gives_nearly_the_pixels(mode, form):
    image = RGB.quantize() if mode == "P" else RGB.convert(mode)
    assert np.abs(pixels(saved(image, form)) - RGB).mean() < 6


@pytest.mark.parametrize(
    ("values", "form"),
    [
        (GREY.astype("<u2") * 257, "PNG"),
        (GREY.astype("<u2") * 257, "TIFF"),
        (GREY.astype(">u2") * 257, "TIFF"),
        (GREY.astype("<u2") * 257, "PPM"),
        (GREY.astype(np.int32), "TIFF"),
        (GREY.astype(np.int32) * 257, "TIFF"),
        (GREY.astype(np.float32), "TIFF"),
        (GREY.astype(np.float32) / 255, "TIFF"),
    ],
)
def test_deep_pixels_are_scaled_and_not_clipped(values, form):
    assert np.array_equal(pixels(saved(Image.fromarray(values), form), Size(24, 16, 1))[..., 0], GREY)


@pytest.mark.parametrize(
    ("row", "expected"),
    [([-1000, 0, 3000, np.nan], [0, 64, 255, 0]), ([0, 0.6, 1.2, np.inf], [0, 128, 255, 255]), ([0] * 4, [0] * 4)],
)
def test_floats_in_no_usual_range_span_their_own(row, expected):
    image = Image.fromarray(np.array([row] * 4, np.float32))
    assert pixels(saved(image, "TIFF"), Size(4, 4, 1))[0, :, 0].tolist() == pytest.approx(expected, abs=1)


@pytest.mark.parametrize("form", ["PNG", "TIFF", "JPEG", "WEBP", "AVIF"])
@pytest.mark.parametrize("orientation", [2, 3, 4, 5, 6, 7, 8])
def test_an_image_is_turned_as_its_exif_says(form, orientation):
    ramp = np.dstack([*np.meshgrid(np.arange(24) * 10, np.arange(16) * 15), np.zeros((16, 24))]).astype(np.uint8)
    stored = {
        2: ramp[:, ::-1],
        3: ramp[::-1, ::-1],
        4: ramp[::-1],
        5: ramp.swapaxes(0, 1),
        6: np.rot90(ramp),
        7: ramp[::-1, ::-1].swapaxes(0, 1),
        8: np.rot90(ramp, -1),
    }[orientation]
    content = saved(Image.fromarray(np.ascontiguousarray(stored)), form, exif=exif(orientation))
    assert np.abs(pixels(content) - ramp).mean() < 5
    assert images.measure(content) == SIZE


def test_damaged_exif_leaves_the_image_as_it_is():
    content = saved(RGB, "JPEG", exif=b"Exif\0\0nonsense")
    assert np.array_equal(pixels(content), pixels(saved(RGB, "JPEG")))


def test_what_is_transparent_is_white_whatever_lies_under_it():
    alpha = np.array([[0, 255, 128, 0]] * 4, np.uint8)
    black = Image.new("L", (4, 4))
    palette = Image.fromarray((alpha == 255).astype(np.uint8)).convert("P")
    palette.putpalette([255, 0, 0, 0, 0, 0])
    for content, row in [
        (saved(Image.merge("RGBA", [black, black, black, Image.fromarray(alpha)])), [255, 0, 127, 255]),
        (saved(Image.merge("LA", [black, Image.fromarray(alpha)])), [255, 0, 127, 255]),
        (saved(palette, transparency=0), [255, 0, 255, 255]),
        (saved(palette, "GIF", transparency=0), [255, 0, 255, 255]),
    ]:
        assert pixels(content, Size(4, 4, 3))[0].T.tolist() == [row] * 3


def test_fine_one_bit_stripes_shrink_to_grey():
    stripes = Image.fromarray(np.tile([[True, False]], (64, 32)))
    assert np.abs(pixels(saved(stripes), Size(8, 8, 1)) - 128).max() < 12


@pytest.mark.parametrize("form", ["GIF", "PNG", "WEBP", "TIFF", "MPO"])
def test_an_animation_gives_its_first_frame(form):
    first, second = (Image.new("RGB", (8, 8), colour) for colour in ("red", "blue"))
    content = saved(first, form, save_all=True, append_images=[second])
    assert np.abs(pixels(content) - [255, 0, 0]).max() < 5


def test_a_large_photo_agrees_as_jpeg_and_as_png():
    photo = picture("spot", 0, (163, 121)).resize((1631, 1211))
    as_jpeg, as_png = (pixels(saved(photo, form), Size(64, 48, 3)) for form in ("JPEG", "BMP"))
    assert np.abs(as_jpeg - as_png).mean() < 1
    assert images.measure(saved(photo, "JPEG")) == Size(1631, 1211, 3)


def test_grey_is_told_by_the_pixels_and_not_the_mode():
    grey = RGB.convert("L").convert("RGB")
    assert [images.measure(saved(grey, form)).channels for form in ("PNG", "JPEG", "WEBP", "GIF")] == [1] * 4
    assert [images.decode(saved(image), Size(8, 8, 1))[1] for image in (grey, RGB)] == [False, True]


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (saved(RGB)[:-200], "damaged or truncated PNG"),
        (saved(RGB, "JPEG")[:-50], "damaged or truncated JPEG"),
        (saved(RGB, "BMP")[:-50], "damaged or truncated BMP"),
        (saved(RGB, "EPS"), "is not an image"),
        (saved(RGB, "JPEG2000"), "JPEG 2000 format"),
        (b"BMW makes cars, and has for a long time.", "is not an image"),
        (b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", "HEIC format.*save it as JPEG"),
        (pixel_bomb(9_000), "more than 80 million pixels"),
        (pixel_bomb(10_000), "more than 80 million pixels"),
        (pixel_bomb(100_000), "more than 80 million pixels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.filterwarnings("error")
def test_what_cannot_be_read_has_a_reason(content, reason):
    with pytest.raises(UnreadableError, match=reason):
        images.decode(content, SIZE)


@settings(max_examples=150)
@pytest.mark.filterwarnings("ignore")
@given(st.sampled_from(["PNG", "JPEG", "GIF", "BMP", "TIFF", "WEBP"]), st.integers(0, 200), st.binary(max_size=4))
def test_a_corrupted_image_is_read_or_skipped_and_never_crashes(form, place, noise):
    content = io.BytesIO(saved(RGB, form))
    content.seek(place)
    content.write(noise)
    try:
        assert len(images.decode(content.getvalue(), SIZE)[0]) == SIZE.n_bytes
    except UnreadableError as error:
        assert str(error)
