"""Which folders are parts and which are classes."""

import unicodedata

import pytest

from keirin.data.files.listing.sources import Source, holds_files
from keirin.errors import InputError
from tests.support import pictures

PNG = pictures.saved(pictures.picture())


def under(*prefixes, n=5, classes="ab"):
    return {f"{prefix}{name}": n for prefix in prefixes for name in classes}


@pytest.mark.parametrize(
    ("counts", "classes"),
    [
        (under("one/two/three/"), ["a", "b"]),
        (under("test/"), ["a", "b"]),
        (under("train/"), ["a", "b"]),
        (under("a/", "b/", classes="xy"), ["a", "b"]),
        ({"a/deep/er": 5, "a": 2, "b": 5}, ["a", "b"]),
        ({"car": 5, "test": 5, "train": 5}, ["car", "test", "train"]),
        ({"car": 5, "train": 5}, ["car", "train"]),
        ({"car/old": 3, "car/new": 3, "train/steam": 3, "train/diesel": 3}, ["car", "train"]),
        ({"bus": 5, "car": 5, "train/steam": 3, "train/diesel": 3}, ["bus", "car", "train"]),
        ({"A": 5, "a": 5}, ["A", "a"]),
        ({"set": 30, "set/a": 5, "set/b": 5}, ["a", "b"]),
        (under("good/", n=100) | {"rare": 10}, ["good", "rare"]),
        (under("good/", n=20) | {"bad": 20, "rare": 3}, ["bad", "good", "rare"]),
        (under("good/", n=50) | under("rare/", n=3), ["good", "rare"]),
        (under("train/", n=20) | {"val/c": 1, "val/a": 1, "test/a": 1}, ["a", "b", "c"]),
        (under("data/", n=60) | {"docs/api": 6, "docs/guide": 6}, ["a", "b"]),
    ],
)
def test_classes_are_the_first_folders_that_differ(prepare, texts, counts, classes):
    assert list(prepare(texts(counts)).profile.classes) == classes


@pytest.mark.parametrize(
    "parts",
    [
        ("train/", "val/", "test/"),
        ("set/Training/", "set/VALIDATION/", "set/Testing/"),
        ("train/train/", "train/valid/", "train/test/"),
        ("train/train/", "valid/images/", "test/test/"),
    ],
)
def test_part_folders_are_respected(prepare, texts, parts):
    prepared = prepare(texts(under(*parts)))
    for found, prefix in zip((prepared.train, prepared.validation, prepared.test), parts, strict=True):
        assert sorted(found) == sorted(texts(under(prefix)).values())
    assert not prepared.warned


def test_classes_called_train_and_test_may_lie_in_part_folders(prepare, texts):
    prepared = prepare(texts(under("train/", "test/", classes=["train", "test"])))
    assert prepared.profile.classes == {"test": 10, "train": 10}
    assert prepared.test_labels["test/train/0"] == 1


@pytest.mark.parametrize("unlabelled", ["test", "test/images", "test/test", "test1"])
def test_a_competitions_unlabelled_files_are_skipped_and_a_test_part_is_drawn(prepare, texts, unlabelled):
    prepared = prepare(texts(under("train/") | {unlabelled: 30}))
    assert (prepared.profile.classes, prepared.parts.test, len(prepared.skipped)) == ({"a": 5, "b": 5}, 2, 30)
    assert "Files with no class are skipped (30)" in prepared.warned


@pytest.mark.parametrize("unlabelled", [{}, {"test": 4}, {"test/images": 4}])
def test_a_validation_folder_stands_in_for_a_missing_test_folder(prepare, texts, unlabelled):
    prepared = prepare(texts(under("train/", "val/") | unlabelled))
    assert sorted(prepared.test) == sorted(texts(under("val/")).values())
    assert prepared.sizes == (8, 10, 10, 5)
    assert "the validation folder serves as the test part" in prepared.warned


def test_with_no_test_the_validation_folder_validates(prepare, texts):
    prepared = prepare(texts(under("train/", "val/")), no_test=True)
    assert (prepared.sizes, prepared.files.test, prepared.warned) == ((10, 10, 0, 1), None, "")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"no_test": True}, "no_test: data.zip has files for the test part"),
        ({"folds": 3}, "folds: The validation part is given"),
        ({"task": "multiclass"}, "has 2 classes, so the task cannot be multiclass. Pass --task binary"),
        ({"task": "regression"}, "the task cannot be regression"),
        ({"drop": ["x"]}, "Leave out --drop"),
        ({"channels": 1}, "is a set of files.*Leave out --channels"),
    ],
)
def test_options_that_do_not_fit_the_files_are_refused(prepare, texts, options, message):
    with pytest.raises(InputError, match=message):
        prepare(texts(under("train/", "val/", "test/")), **options)


def test_a_class_only_in_the_test_part_counts_as_a_mistake(prepare, texts):
    prepared = prepare(texts(under("train/") | {"test/a": 1, "test/new": 1}))
    assert (prepared.profile.classes, prepared.profile.rows) == ({"a": 6, "b": 5}, 12)
    assert prepared.test_labels == {"test/a/0": 0, "test/new/0": 2}
    assert 'count as mistakes: "new"' in prepared.warned and 'not in the test part: "b"' in prepared.warned


def test_a_class_that_a_part_lacks_is_named(prepare, texts):
    prepared = prepare(texts(under("train/", "test/") | {"val/a": 2, "val/c": 2}))
    assert list(prepared.profile.classes) == ["a", "b", "c"]
    assert 'never trained on: "c"' in prepared.warned and 'never validated: "b"' in prepared.warned


def test_spellings_of_a_class_in_different_parts_are_one_class(prepare, texts):
    decomposed = unicodedata.normalize("NFD", "Bär")
    prepared = prepare(texts({"train/Cat": 5, "test/cat ": 2, f"train/{decomposed}": 5, "test/Bär": 2}))
    assert prepared.profile.classes == {"Bär": 7, "Cat": 7}
    assert prepared.profile.warnings == ('Folders that differ only in case or padding are one class: "cat " is "Cat".',)


def test_letters_keep_their_case_in_every_part(prepare, texts):
    assert prepare(texts(under("train/", classes="Aa") | {"test/a": 2})).profile.classes == {"A": 5, "a": 7}


def test_parts_with_unknown_names_are_pointed_out(prepare, texts):
    assert 'hold the same subfolders: "a", "b"' in prepare(texts(under("seg_train/", "seg_test/"))).warned


@pytest.mark.parametrize("inside", ["a", "wrapper/a", "test/a", "a/deeper"])
def test_a_separate_test_archive_may_hold_one_class(prepare, texts, zipped, inside):
    prepared = prepare(texts(under("")), zipped(texts({inside: 2}, start=50), "test.zip", part="test"))
    assert prepared.test_labels == {f"test.zip/{inside}/{i}": 0 for i in (50, 51)}
    assert prepared.parts.validation == 10


def test_a_separate_test_archive_of_other_classes_is_refused(prepare, texts, zipped):
    with pytest.raises(InputError, match=r'test.zip: no folder is a class of the training files. It has "x", not "a"'):
        prepare(texts(under("")), zipped(texts({"x": 2, "y": 2}), "test.zip", part="test"))


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"1.png": PNG, "2.png": PNG}, 'has no folders of classes, only files such as "1.png"'),
        ({"train/cat.1.png": PNG, "test/1.png": PNG}, "has no folders of classes"),
        ({"cat/1.png": PNG, "cat/2.png": PNG}, 'only one class to train on, "cat"'),
        ({"cat/1.png": PNG, "dog/1.png": PNG[:-90]}, r'only one class.*"dog/1.png" is a damaged'),
        ({"cat/1.png": PNG[:-90], "dog/1.png": b""}, r'no file that can be used: "cat/1.png" is a damaged'),
        (pictures.images(2), "too few files per class to hold any back for validation and testing"),
        ({f"{name}/{i}": name.encode() for name in "ab" for i in range(9)}, "too few different files"),
        ({".DS_Store": b"x"}, "holds no files, or only hidden ones"),
        ({}, "holds no files"),
    ],
)
def test_too_little_to_train_on_is_refused(prepare, files, message):
    with pytest.raises(InputError, match=message):
        prepare(files)


def test_a_lone_image_and_a_missing_path_are_refused(prepare, fresh):
    (path := fresh()).write_bytes(PNG)
    with pytest.raises(InputError, match=r"cats/1.png is a single file, not a folder"):
        prepare(Source(path, "cats/1.png"))
    with pytest.raises(InputError, match="data does not exist"):
        prepare(fresh())


def test_classes_may_be_added_one_by_one(prepare, loose, zipped):
    across, down = (pictures.images(5, [name]) for name in ("across", "down"))
    first = loose([("same.png", content) for content in across.values()], label="Across")
    alone = prepare(first)
    assert (alone.parts, alone.files.encoded, alone.profile.classes) == (None, None, {"Across": 5})
    assert 'only one class to train on, "Across"' in alone.profile.warnings[-1]
    both = prepare(first, zipped(down, label="d/own"))
    assert (both.profile.kind, both.profile.classes, both.parts.test) == ("images", {"Across": 5, "d/own": 5}, 2)


def test_a_document_that_is_a_zip_is_one_file_of_its_class(prepare, fresh, loose, texts):
    document = pictures.write_zip(fresh(), texts({"word": 3})).read_bytes()
    added = loose({"letter.docx": document, "more.zip": document}, label="b")
    assert prepare(texts(under("")), added).profile.classes == {"a": 5, "b": 5 + 1 + 3}


def test_a_folder_that_a_browser_sent_file_by_file_has_its_classes(prepare, loose, texts):
    assert prepare(loose(texts(under("set/")))).profile.classes == {"a": 5, "b": 5}


@pytest.mark.parametrize("kind", ["files", "images"])
@pytest.mark.parametrize("inside", ["data/", "data/raw/", "data/train/"])
@pytest.mark.parametrize(
    "strays", [{"docs/README.md": b"#"}, {"assets/logo.png": PNG}, {"assets/img/logo.png": PNG, "src/run": b"#!"}]
)
def test_tiny_folders_beside_the_folder_of_classes_are_skipped(prepare, texts, kind, inside, strays):
    files = pictures.images(5, "ab", under=inside) if kind == "images" else texts(under(inside))
    prepared = prepare(files | strays)
    assert (prepared.profile.kind, prepared.profile.classes) == (kind, {"a": 5, "b": 5})
    assert set(prepared.skipped) == set(strays)


@pytest.mark.parametrize("folders", [["model"], ["model/size", "model/colour"], ["a/best"]])
@pytest.mark.parametrize("kind", ["files", "images"])
def test_the_model_of_an_earlier_run_is_skipped(prepare, fresh, loose, texts, kind, folders):
    held = ("manifest.json", "encoders.json", "weights.safetensors", "report.csv", "exported/model.onnx")
    models = {f"{folder}/{name}": b"{}" for folder in folders for name in held}
    files = (pictures.images(5, "ab") if kind == "images" else texts(under(""))) | models
    for source in (pictures.write_folder(fresh(), files), loose(files)):
        prepared = prepare(source)
        assert (prepared.profile.kind, prepared.profile.classes) == (kind, {"a": 5, "b": 5})
        assert prepared.skipped == dict.fromkeys(models, "is in the folder of a Keirin model")
        assert "Folders that hold a Keirin model are skipped" in prepared.warned


def test_a_manifest_alone_makes_no_model(prepare, texts):
    assert prepare(texts(under("")) | {"a/manifest.json": b"{}"}).profile.classes == {"a": 6, "b": 5}


def test_images_that_are_read_as_bytes_are_warned_of(prepare, texts):
    files = pictures.images(5) | texts({"Logs": 5})
    assert 'raw bytes, because of classes that hold other files: "Logs". Pass' in prepare(files).warned
    assert "raw bytes" not in prepare(files, read_as="files").warned
    assert "raw bytes" not in prepare(files | texts({"more": 20})).warned


@pytest.mark.parametrize(
    ("n", "suffixes", "beside"),
    [
        (5, {"invoices": "pdf", "letters": "pdf"}, "index.csv"),
        (12, {"docs": "md", "letters": "docx"}, "index.csv"),
        (5, {"html": "html", "pdf": "pdf", "txt": "txt"}, "README.md"),
    ],
)
def test_folders_of_documents_are_classes_zipped_or_not(prepare, fresh, zipped, n, suffixes, beside):
    paths = [f"{name}/{i}.{suffix}" for name, suffix in suffixes.items() for i in range(n)]
    files = {path: path.encode() for path in [*paths, beside]}
    for path in (zipped(files).path, pictures.write_folder(fresh(), files)):
        assert holds_files(path)
        assert prepare(path).profile.classes == dict.fromkeys(suffixes, n)


@pytest.mark.parametrize("table", ["t.csv", "data/t.csv"])
@pytest.mark.parametrize(
    "notes", [{"docs": 30}, {"docs/en": 4, "docs/de": 4}, {"docs": 4, "papers": 3}, {"data": 2, "papers": 3}]
)
def test_a_table_with_folders_of_notes_is_a_table(zipped, table, notes):
    paths = [f"{folder}/{i}.pdf" for folder, n in notes.items() for i in range(n)]
    assert not holds_files(zipped(dict.fromkeys([table, "README.md", *paths], b"x")).path)
