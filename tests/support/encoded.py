"""Encoded datasets and rows, as tests compare them."""

import tempfile
from pathlib import Path

from keirin.data.encoding.dataset import EncodedDataset
from keirin.data.encoding.transform import encode_parts


def encode(encoder, cells):
    return encode_parts([(encoder, None)], cells)[0]


def stored_bytes(dataset):
    with tempfile.NamedTemporaryFile() as file:
        dataset.save(Path(file.name))
        return file.read()


def reopened(dataset):
    with tempfile.NamedTemporaryFile() as file:
        dataset.save(Path(file.name))
        return EncodedDataset.open(file)
