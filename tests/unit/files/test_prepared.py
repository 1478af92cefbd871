"""A set of files as a dataset: its kind, its arrays and its profile."""

import json
import shutil
import threading
import tracemalloc

import numpy as np
import pytest
from msgspec import convert
from PIL import Image

from keirin import limits
from keirin.data.files import thread_map
from keirin.data.files.listing.sources import Source
from keirin.data.files.prepared import describe_files, prepare_files
from keirin.data.options import DatasetOptions
from keirin.data.profile import Profile
from keirin.errors import InputError
from tests.support import pictures
from tests.support.pictures import picture, saved
from tests.support.samples import shared_data

IMAGES = pictures.images(6)
GREY = {name: saved(picture(name, size=(8, 8)).convert("L").convert("RGB")) for name in IMAGES}


@pytest.fixture
def on_threads(monkeypatch):
    monkeypatch.setattr(thread_map, "_WORTH_THREADS", 0)
    monkeypatch.setattr(thread_map, "_STEP_SECONDS", 0)
    monkeypatch.setattr(thread_map, "n_cores", lambda: 3)


def test_the_zip_with_every_oddity_is_prepared_and_says_what_it_skipped(prepare, zipped):
    source = zipped(pictures.oddities(8))
    prepared = prepare(source)
    profile = prepared.profile
    assert (profile.kind, profile.task, profile.label, profile.rows) == ("images", "multiclass", "folder", 64)
    assert profile.classes == {"across": 21, "down": 22, "tüpfel": 21}
    assert profile.format == {"type": "zip", "width": 24, "height": 24, "channels": 3, "skipped": 12}
    assert list(prepared.skipped)[:5] == list(pictures.ODD_DAMAGED)
    assert set(list(prepared.skipped)[5:]) == set(pictures.ODD_LITTER)
    assert profile.duplicates == (pictures.ODD_TWINS,)
    unreadable, litter, twins = profile.warnings
    assert all(name in unreadable for name in pictures.ODD_DAMAGED) and "(7)" in litter and "again.bmp" in twins
    assert convert(json.loads(json.dumps(profile.to_json())), Profile) == profile
    assert describe_files([source], DatasetOptions()) == (profile, prepared.parts)


def test_every_image_keeps_its_pixels_and_its_class_and_no_test_row_is_encoded(prepare):
    prepared = prepare(IMAGES)
    labels = {picture(name, i).tobytes(): label for label, name in enumerate(pictures.CLASSES) for i in range(6)}
    assert [labels[pixels] for pixels in prepared.test] == list(prepared.test_labels.values())
    fold = prepared.folds[0]
    assert [labels[pixels] for pixels in prepared.train] == fold.train.labels.tolist()
    assert [labels[pixels] for pixels in prepared.validation] == fold.validation.labels.tolist()
    assert fold.train.inputs["images"].pixels.shape == (15, 16, 16, 3)
    assert sorted(prepared.train + prepared.validation + prepared.test) == sorted(labels)


def test_mean_and_std_are_of_each_folds_training_rows(prepare):
    for fold in prepare(IMAGES).folds:
        given, shape = fold.train.inputs["images"], fold.encoder.image
        pixels = given.pixels[given.rows] / 255
        assert shape.mean == pytest.approx(pixels.mean(axis=(0, 1, 2)))
        assert shape.std == pytest.approx(pixels.std(axis=(0, 1, 2)))
        assert (shape.d_out, fold.encoder.n_classes) == (3, 3)


def test_a_channel_that_never_varies_has_a_std_above_zero(prepare):
    reds = {f"{i % 2}/{i}.png": saved(Image.new("RGB", (4, 4), (10 * i, 0, 0))) for i in range(12)}
    assert prepare(reds).folds[0].encoder.image.std[1:] == (0.01, 0.01)


def test_files_keep_their_first_bytes(prepare):
    files = pictures.kinds_of_files(5) | {"text/long": bytes(range(256)) * 5000, "text/empty": b""}
    prepared = prepare(files)
    kept = sorted(content[: limits.CONTENT_BYTES] for content in files.values() if content)
    assert sorted(prepared.train + prepared.validation + prepared.test) == kept
    assert prepared.profile.format == {"type": "zip", "bytes": limits.CONTENT_BYTES, "skipped": 1}
    assert prepared.parts.mean_bytes == np.mean([len(content) for content in prepared.train])
    assert (prepared.folds[0].encoder.image, prepared.skipped) == (None, {"text/empty": "is empty"})


@pytest.mark.parametrize(
    "beside",
    [
        {f"{name}.{suffix}": b"box" for name in IMAGES for suffix in ("txt", "xml", "json")},
        {f"docs/{i}.html": b"<p>" for i in range(9)} | {"docs/figure.png": saved(picture())},
        {f"annotations/{name}.xml": b"<box>" for name in IMAGES},
        {"misc/run": b"#!"},
    ],
)
@pytest.mark.parametrize("wrapper", ["", "images/"])
def test_notes_beside_images_change_neither_the_kind_nor_the_classes(prepare, beside, wrapper):
    if any(name.startswith(pictures.CLASSES) or name == "misc/run" for name in beside):
        beside = {wrapper + name: content for name, content in beside.items()}
    prepared = prepare({wrapper + name: content for name, content in IMAGES.items()} | beside)
    assert (prepared.profile.kind, prepared.profile.classes) == ("images", dict.fromkeys(pictures.CLASSES, 6))
    assert set(prepared.skipped) == set(beside)


def test_the_kind_follows_the_content_of_the_training_files_or_the_option(prepare, texts):
    assert prepare(pictures.kinds_of_files(5)).profile.kind == "files"
    assert prepare(pictures.images(5, ["photos"]) | texts({"docs": 5})).profile.kind == "files"
    assert prepare({f"{name}.txt": content for name, content in IMAGES.items()}).profile.kind == "images"
    assert prepare(pictures.images(3, under="train/") | texts({"test/down": 99})).profile.kind == "images"
    assert prepare(IMAGES, read_as="files").profile.kind == "files"
    assert list(prepare(pictures.kinds_of_files(5), read_as="images").profile.classes) == ["jpeg", "png"]


@pytest.mark.parametrize(
    ("sizes", "options", "expected"),
    [
        ([(30, 20)], {}, (30, 20)),
        ([(30, 20), (60, 40), (90, 60)], {}, (60, 40)),
        ([(40, 10), (10, 40)], {}, (20, 20)),
        ([(640, 480)], {}, (258, 193)),
        ([(300, 300)], {}, (224, 224)),
        ([(2, 2)], {}, (4, 4)),
        ([(30, 20)], {"image_size": [8, 12]}, (8, 12)),
    ],
)
def test_the_size_is_the_median_within_bounds(prepare, sizes, options, expected):
    files = {f"{i % 2}/{i}.bmp": saved(Image.new("L", sizes[i % len(sizes)], i), "BMP") for i in range(6)}
    prepared = prepare(files, **options)
    assert prepared.folds[0].train.inputs["images"].pixels.shape[1:] == (*expected[::-1], 1)


def test_the_test_part_decides_neither_size_nor_channels_and_its_lost_colour_is_reported(prepare):
    files = {f"train/{name}": content for name, content in GREY.items()} | pictures.images(9, under="test/")
    prepared = prepare(files)
    assert (prepared.profile.format["width"], prepared.profile.format["channels"]) == (8, 1)
    assert "made grey too (27)" in prepared.warned and "--channels 3" in prepared.warned
    assert not prepare(files, channels=1).warned
    assert prepare(files, channels=3).profile.format["channels"] == 3


def test_one_colour_image_in_the_sample_keeps_the_colour(prepare):
    assert prepare(GREY | {"spot/colour.png": saved(picture())}).profile.format["channels"] == 3


def test_a_class_whose_files_are_all_skipped_is_named(prepare):
    prepared = prepare(IMAGES | {f"phone/{i}.jpg": b"\0\0\0\x18ftypheic" for i in range(6)})
    assert 'no usable file is no class: "phone"' in prepared.warned and "phone" not in prepared.profile.classes


def test_the_lists_are_cut_short_and_damaged_files_come_first(prepare):
    prepared = prepare(IMAGES | {f"__MACOSX/._{i}": b"x" for i in range(1100)} | {"spot/z.png": b"x"})
    assert (len(prepared.skipped), prepared.profile.format["skipped"]) == (1000, 1101)
    assert prepared.profile.skipped[0] == {"file": "spot/z.png", "reason": "is not an image"}
    assert "and 1,097 more" in prepared.warned


def test_images_that_the_disk_has_no_room_for_are_refused_before_they_are_decoded(prepare, monkeypatch):
    usage = shutil.disk_usage(".")._replace(free=2**20)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(InputError, match=r"takes 108 MiB of disk, and 1 MiB are free. Pass a smaller --image-size"):
        prepare(IMAGES, image_size=[1024, 1024])


def test_threads_change_nothing(prepare, request):
    files = pictures.oddities(8)
    alone = prepare(files)
    request.getfixturevalue("on_threads")
    together = prepare(files)
    assert (together.profile, together.train, together.test) == (alone.profile, alone.train, alone.test)


def test_a_step_that_raises_cancels_at_any_stage_and_leaves_no_thread(prepare, zipped, on_threads):
    class Cancelled(BaseException):
        pass

    def cancel():
        callers.append(threading.current_thread())
        if len(callers) == last:
            raise Cancelled

    source, callers, last = zipped(IMAGES), [], None
    prepare(source, on_step=cancel)
    assert set(callers) == {threading.current_thread()}
    for last in (1, 30, 70, 100, 120):  # noqa: B007
        callers.clear()
        with pytest.raises(Cancelled):
            prepare(source, on_step=cancel)
        assert not [thread for thread in threading.enumerate() if thread.name.startswith("decode")]


def test_memory_does_not_grow_with_the_pixels(zipped, fresh):
    def peak(n_images):
        files = {f"{i % 2}/{i}.png": saved(Image.new("RGB", (4, 4), (i % 256, i // 256, 99))) for i in range(n_images)}
        source, folder = zipped(files), fresh()
        folder.mkdir()
        tracemalloc.start()
        try:
            prepare_files([source], DatasetOptions(image_size=[128, 128]), folder=folder, on_step=lambda: None)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(600) - peak(60) < 540 * 128 * 128 * 3 / 4


def test_ants_and_bees_are_tested_on_their_validation_folder():
    profile, parts = describe_files(
        [Source(shared_data("images/ants-bees.zip"), "ants-bees.zip")], DatasetOptions(image_size=[8, 8], channels=3)
    )
    assert (profile.classes, parts.test, parts.folds) == ({"ants": 194, "bees": 204}, 153, 5)
