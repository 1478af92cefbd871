"""A few of a dataset's cells or files, which show a user how it was read."""

from pathlib import Path
from typing import Any

import numpy as np

from keirin.data.cells.table import Table
from keirin.data.encoding.dataset import EncodedDataset
from keirin.data.encoding.raw_inputs import Contents, Images
from keirin.data.media.thumbnails import thumbnail
from keirin.data.profile import Profile
from keirin.errors import UnreadableError

_N_ROWS = 5
_N_FILES = 16
_MOST_COLUMNS = 500  # the others have only their names
_LONGEST_TEXT = 200
_SIDE = 64


def of_table(table: Table) -> dict[str, Any]:
    first, kinds = table.take(np.arange(min(len(table), _N_ROWS))), table.format.get("kinds", {})
    columns: list[dict[str, Any]] = [{"name": name, "cells": []} for name in table.names]
    for column in columns[:_MOST_COLUMNS]:
        name = column["name"]
        column["cells"] = [cell[:_LONGEST_TEXT] for cell in first.text(name)]
        if kinds.get(name) == "image" and (files := first.attached(name)) is not None:
            column["pictures"] = list(map(_picture_of, files.to_pylist()))
    return {"columns": columns}


def of_files(encoded: Path, profile: Profile) -> dict[str, Any]:
    """Validation files, whose names are kept, with the classes taking turns."""
    with encoded.open("rb") as file:
        dataset = EncodedDataset.open(file)
    assert dataset.names is not None
    part, names, classes = dataset.folds[0].validation, dataset.names.tobytes().split(b"\0"), list(profile.classes)
    by_class = np.argsort(part.labels, kind="stable")
    turns = np.arange(len(by_class)) - np.searchsorted(part.labels[by_class], part.labels[by_class])
    rows = by_class[np.argsort(turns, kind="stable")[:_N_FILES]]
    files = [{"file": names[row].decode(), "label": classes[int(part.labels[row])]} for row in rows.tolist()]
    (given,) = part.inputs.values()
    if isinstance(given, Images):
        for one, row in zip(files, given.rows[rows], strict=True):
            one["picture"] = thumbnail(given.pixels[row], _SIDE)
    elif isinstance(given, Contents) and profile.format.get("text"):
        for one, content in zip(files, given.take(rows), strict=True):
            one["text"] = content.decode(errors="ignore")[:_LONGEST_TEXT]
    return {"files": files}


def _picture_of(content: bytes) -> str | None:
    from keirin.data.media import images

    try:
        pixels, _ = images.decode(content, size := images.Size(_SIDE, _SIDE, 3))
    except UnreadableError:
        return None
    return thumbnail(np.frombuffer(pixels, np.uint8).reshape(size.shape), _SIDE)
