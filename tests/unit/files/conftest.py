import io
import itertools
from dataclasses import dataclass

import numpy as np
import pytest

from keirin.data.encoding.dataset import EncodedDataset
from keirin.data.encoding.raw_inputs import Images
from keirin.data.files.batches import stored_batches
from keirin.data.files.listing.sources import Source
from keirin.data.files.listing.write_tar import pack_files
from keirin.data.files.prepared import PreparedFiles, prepare_files
from keirin.data.options import DatasetOptions
from tests.support import pictures


def contents(inputs):
    (given,) = inputs.values()
    if isinstance(given, Images):
        return [pixels.tobytes() for pixels in given.pixels[given.rows]]
    return [given.data[given.offsets[row] : given.offsets[row + 1]].tobytes() for row in given.rows]


@dataclass
class Prepared:
    """What was prepared, with each part as the list of its files' contents."""

    files: PreparedFiles

    def __post_init__(self):
        self.profile, self.parts = self.files.profile, self.files.parts
        self.skipped = {found["file"]: found["reason"] for found in self.profile.skipped}
        self.warned = " ".join(self.profile.warnings)
        if not self.parts:
            return
        with self.files.encoded.open("rb") as file:
            self.folds = EncodedDataset.open(file).folds
        self.train, self.validation = contents(self.folds[0].train.inputs), contents(self.folds[0].validation.inputs)
        self.validated = [contents(fold.validation.inputs) for fold in self.folds]
        batches = list(stored_batches(self.files.test)) if self.files.test else []
        self.test = [content for batch in batches for content in contents(batch.inputs)]
        self.test_labels = {
            name: int(label) for batch in batches for name, label in zip(batch.names, batch.labels, strict=True)
        }
        self.sizes = (self.parts.train, self.parts.validation, self.parts.test, self.parts.folds)
        assert np.array_equal(self.files.train_labels, self.folds[0].train.labels)


@pytest.fixture(scope="session")
def fresh(tmp_path_factory):
    """A new path that says nothing of what it will hold."""
    folder, numbers = tmp_path_factory.mktemp("files"), itertools.count()
    return lambda: folder / str(next(numbers))


@pytest.fixture(scope="session")
def zipped(fresh):
    def zipped(files, name="data.zip", **given):
        return Source(pictures.write_zip(fresh(), files), name, **given)

    return zipped


@pytest.fixture(scope="session")
def loose(fresh):
    def loose(files, **given):
        with (path := fresh()).open("wb") as target:
            pairs = files.items() if isinstance(files, dict) else files
            pack_files(((name, io.BytesIO(content)) for name, content in pairs), target)
        return Source(path, "the upload", is_loose=True, **given)

    return loose


@pytest.fixture(scope="session")
def prepare(fresh, zipped):
    """Each source is a Source, a path, or files to zip."""

    def prepare(*given, on_step=lambda: None, **options):
        sources = [
            found
            if isinstance(found, Source)
            else zipped(found)
            if isinstance(found, dict | list)
            else Source(found, "data")
            for found in given
        ]
        (folder := fresh()).mkdir()
        prepared = prepare_files(sources, DatasetOptions(**options), folder=folder, on_step=on_step)
        assert set(folder.iterdir()) == {prepared.encoded, prepared.test} - {None}
        return Prepared(prepared)

    return prepare


@pytest.fixture(scope="session")
def texts():
    """Files that hold their own paths, as many in each folder as is given."""

    def texts(counts, start=0):
        paths = (f"{folder}/{i}" for folder, n in counts.items() for i in range(start, start + n))
        return {path: path.encode() for path in paths}

    return texts
