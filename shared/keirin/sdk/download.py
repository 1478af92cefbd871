"""Downloads a finished job's models: one, or one for each label or dataset."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from keirin.data.uploads import is_path
from keirin.errors import ServerError
from keirin.model.bundle import Bundle
from keirin.model.folder import REPORTS, VALIDATION, write_folder
from keirin.sdk.client import Client, Record


@dataclass(frozen=True)
class Winner:
    job: Record
    bundle: Bundle
    folder: Path | None


def download_models(client: Client, job: Record, data: Any, out: Path | None) -> list[Winner]:
    """Several get a folder each within `out`, named after their label."""
    found, winners, names = list(_with_models(client, job)), [], set[str]()
    for one in found:
        name = re.sub(r"[^\w-]+", "_", one["label"])[:100] or "_"
        while name.casefold() in names:
            name += "_"
        names.add(name.casefold())
        folder = out if out is None or one is job else out / name
        winners.append(Winner(one, _keeping_text_classes(client._bundle(one), data), folder))
        if folder is not None:
            reports = {report: client._report(one, report) for report in REPORTS}
            with suppress(ServerError):  # a run that an older Keirin began has none
                reports[VALIDATION] = client._validation(one)
            write_folder(folder, winners[-1].bundle.all_files() | reports)
    return winners


def _with_models(client: Client, job: Record) -> Iterator[Record]:
    if job["winner"]:
        yield job
    else:
        for child in job["children"]:
            yield from _with_models(client, client.get(child))


def _keeping_text_classes(bundle: Bundle, data: Any) -> Bundle:
    """A file cannot tell the text "1" from the number, but a DataFrame can, and should get back what it gave."""
    if is_path(data):
        return bundle
    for column in data.columns:
        if column.name == bundle.manifest.label and any(isinstance(value, str) for value in column.values):
            return replace(bundle, manifest=replace(bundle.manifest, text_classes=True))
    return bundle
