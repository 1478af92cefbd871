"""Files to predict for, and to score on."""

from dataclasses import replace

import numpy as np
import pytest

from keirin import limits
from keirin.data.files.batches import FileReader, stored_batches
from keirin.data.files.listing.sources import Source
from keirin.data.files.listing.write_tar import pack_folder
from keirin.errors import InputError
from tests.support import pictures
from tests.support.pictures import picture, saved, write_folder, write_tar, write_zip

PNG = saved(picture())


@pytest.fixture(scope="module")
def of_media(prepare):
    return prepare(pictures.images(4)).profile


@pytest.fixture(scope="module")
def of_files(prepare, texts):
    return prepare(texts({"a": 4, "b": 4})).profile


def read(like, *sources, labelled=False):
    """The names, their labels if any, and the warnings."""
    reader = FileReader(sources, like, labelled=labelled)
    batches = list(reader)
    names = [name for batch in batches for name in batch.names]
    assert len(names) <= reader.n_files
    labels = np.concatenate([batch.labels for batch in batches]).tolist() if labelled else None
    return names, labels, " ".join(reader.warnings)


def test_prediction_decodes_as_training_did(prepare, zipped):
    source = zipped(pictures.oddities(4))
    prepared = prepare(source, image_size=[12, 10])
    (batch,) = FileReader([source], prepared.profile, labelled=False)
    assert batch.labels is None
    assert sorted(pixels.tobytes() for pixels in batch.inputs["images"].pixels) == sorted(
        prepared.train + prepared.validation + prepared.test
    )


def test_a_picture_is_nearly_the_same_as_png_as_jpeg_and_on_its_side(of_media, loose):
    image = picture("across", 0, (64, 48))
    sent = {"a": saved(image), "b": saved(image, "JPEG"), "c": pictures.saved_on_its_side(image)}
    (batch,) = FileReader([loose(sent)], of_media, labelled=False)
    pixels = batch.inputs["images"].pixels.astype(int)
    assert np.abs(pixels - pixels[0]).mean(axis=(1, 2, 3)).max() < 2


def test_a_folder_is_sorted_and_what_it_cannot_use_is_named(of_media, fresh):
    folder = write_folder(fresh(), {"z.png": PNG, "a/b/1.png": PNG, "cut.png": PNG[:99], ".DS_Store": b"x"})
    pack_folder(folder, packed := fresh())
    names, _, warned = found = read(of_media, Source(folder, "photos"))
    assert names == ["a/b/1.png", "z.png"] and '"cut.png" is a damaged' in warned and ".DS_Store" in warned
    assert read(of_media, Source(packed, "photos")) == found


def test_loose_files_keep_their_order_and_names_and_may_be_archives(of_media, fresh, loose):
    inner = {"2.png": PNG, "1.png": PNG}
    archives = [write_zip(fresh(), inner).read_bytes(), write_tar(fresh(), inner, "gz").read_bytes()]
    sent = [("z", PNG), ("../a", PNG), ("one", archives[0]), ("z", PNG), ("two", archives[1]), ("", PNG), (".a\0", PNG)]
    expected = ["z", "../a", "one/1.png", "one/2.png", "z", "two/1.png", "two/2.png", "file", ".a%00"]
    assert read(of_media, loose(sent))[0] == expected
    assert read(of_media, loose({"one": archives[0]}))[0] == ["1.png", "2.png"]


@pytest.mark.parametrize(
    ("content", "reason"), [(b"x,y", "is not an image"), (b"", "is empty"), (PNG[:99], "is a dam")]
)
def test_a_named_file_must_be_readable(of_media, fresh, loose, content, reason):
    (path := fresh()).write_bytes(content)
    for source in (Source(path, "bad.png"), loose({"good.png": PNG, "bad.png": content})):
        with pytest.raises(InputError, match=f"^bad.png {reason}"):
            read(of_media, source)


def test_nothing_readable_is_an_error(of_media, zipped, loose, fresh):
    with pytest.raises(InputError, match=r'data.zip has no file that can be used: "a.png" is not an image'):
        read(of_media, zipped({"a.png": b"x"}))
    for source in (loose({}), Source(write_folder(fresh(), {}), "empty")):
        with pytest.raises(InputError, match="holds no files"):
            read(of_media, source)


def test_a_hostile_archive_is_refused_before_any_batch(of_media, zipped):
    with pytest.raises(InputError, match="leads outside"):
        FileReader([zipped({"a.png": PNG, "../b.png": PNG})], of_media, labelled=False)


def test_a_model_of_files_opens_only_what_is_named_as_an_archive(of_files, zipped, fresh):
    files = {"x": b"1" * 9000, "y": b"2"}
    assert read(of_files, zipped(files, "sample"))[0] == ["sample"]
    assert read(of_files, zipped(files, "letter.docx"))[0] == ["letter.docx"]
    pack_folder(write_folder(fresh(), files), packed := fresh())
    for source in (zipped(files, "all.ZIP"), Source(write_tar(fresh(), files, "gz"), "all.tgz"), Source(packed, "all")):
        (batch,) = FileReader([source], of_files, labelled=False)
        assert batch.names == ["x", "y"]
        assert batch.inputs["bytes:"].data.tobytes() == b"1" * limits.CONTENT_BYTES + b"2"


def test_batches_are_bounded_in_files_and_in_bytes(of_media, of_files, prepare, zipped, texts):
    many = FileReader([zipped(texts({"a": 600}))], of_files, labelled=False)
    assert [len(batch.names) for batch in many] == [256, 256, 88]
    large = replace(of_media, format={"width": 1024, "height": 1024, "channels": 3})
    assert [len(batch.names) for batch in FileReader([zipped(pictures.images(4))], large, labelled=False)] == [10, 2]
    stored = list(stored_batches(prepare(texts({"train/a": 3, "train/b": 3, "test/b": 300})).files.test))
    assert [len(batch.names) for batch in stored] == [256, 44]
    assert stored[1].inputs["bytes:"].data.tobytes() == "".join(stored[1].names).encode()


@pytest.mark.parametrize(
    ("counts", "name", "labels", "warning"),
    [
        ({"set/a": 1, "set/B ": 1}, "data.zip", [1, 0], ""),
        ({"b": 2}, "data.zip", [1, 1], ""),
        ({"set/b/one": 1, "set/b/two": 1}, "data.zip", [1, 1], ""),
        ({".": 2}, "photos/b.zip", [1, 1], ""),
        ({"a": 1}, "b.zip", [0], ""),
        ({"a": 1, "new": 1}, "data.zip", [0, 2], 'count as mistakes: "new"'),
        ({"train/a": 2, "val/a": 2, "test/b": 1}, "data.zip", [1], "Only its test part is scored"),
        ({"train/a": 2, "val/b": 1, "test/images": 3}, "data.zip", [1], "Only its validation part is scored"),
        ({"train/a": 1, "train/b": 1}, "data.zip", [0, 1], ""),
    ],
)
def test_labels_come_from_the_folders(of_files, zipped, texts, counts, name, labels, warning):
    _, found, warned = read(of_files, zipped(texts(counts), name), labelled=True)
    assert found == labels
    assert warning in warned and bool(warned) == bool(warning)


@pytest.mark.parametrize(
    ("counts", "message"), [({".": 2}, "has no folders of classes"), ({"x": 1, "y": 1}, 'It has "x", not "a", "b"')]
)
def test_files_without_the_models_classes_cannot_be_scored(of_files, zipped, texts, counts, message):
    with pytest.raises(InputError, match=message):
        read(of_files, zipped(texts(counts)), labelled=True)


@pytest.mark.parametrize("key", ["width", "height", "channels"])
@pytest.mark.parametrize("value", [0, -1, 1025, 10**30, 3.0, "3", True, None, [3]])
def test_a_model_with_an_impossible_image_size_is_damaged(of_media, zipped, key, value):
    with pytest.raises(InputError, match=f"model is damaged: its files' {key} must be"):
        read(replace(of_media, format=of_media.format | {key: value}), zipped({"a.png": PNG}))


@pytest.mark.parametrize("form", [{}, None, [], *({"width": 8, "height": 8, "channels": n} for n in (2, 4))])
def test_a_model_with_no_image_size_or_other_channels_is_damaged(of_media, zipped, form):
    with pytest.raises(InputError, match="model is damaged"):
        read(replace(of_media, format=form), zipped({"a.png": PNG}))


def test_scoring_passes_over_strays_and_models_but_not_over_a_rare_class(of_files, zipped, texts):
    beside = {"docs/README.md": b"x", "model/manifest.json": b"{}", "model/encoders.json": b"{}"}
    assert read(of_files, zipped(texts({"data/a": 2, "data/b": 1}) | beside), labelled=True)[1] == [0, 0, 1]
    for rare, label in (("b", 1), ("new", 2)):
        assert read(of_files, zipped(texts({"a/x": 9, "a/y": 9, rare: 1})), labelled=True)[1] == [0] * 18 + [label]
