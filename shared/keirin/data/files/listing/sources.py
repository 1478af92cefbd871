"""What a set of files is given as, and how to tell one from a table."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from keirin.data.files.listing import names, tars, zips
from keirin.data.files.listing.layout import BESIDE_THE_DATA, Layout
from keirin.data.files.listing.members import Allowance, CrowdedError, Region
from keirin.errors import InputError

_OFFICE_PARTS = {"[Content_Types].xml", "xl/workbook.xml", "xl/workbook.bin", "content.xml"}
_MOST_TABLES = 1000
_SMALLEST_CLASS = 3
_MANY_NOTES = 10


@dataclass(frozen=True)
class Source:
    path: Path  # a folder, an archive or one file
    name: str  # for messages: a stored upload's path says nothing
    label: str | None = None  # the class of everything in it
    part: str | None = None  # the part of everything in it
    is_loose: bool = False  # a tar from `pack_files`, whose members are each like a source


def holds_files(path: Path) -> bool:
    """Whether it is a set of files. Anything else, a damaged zip too, is for the table reader to read or refuse."""
    try:
        if not path.is_file():
            return path.is_dir()
        region = Region.of(path)
        return _zip_holds_files(region) if region.read(0, 4) in zips.SIGNATURES else tars.form_of(region) is not None
    except CrowdedError:
        return True
    except (OSError, InputError):
        return False


def form_classes(paths: Sequence[str]) -> bool:
    """Whether two folders or more are classes, though their files may be named like the notes beside a table."""
    folders = Counter(path.rpartition("/")[0] for path in paths if path.count("/") < names.DEEPEST)
    layout = Layout(folders, set(), of_media=False)
    data = [path for path in paths if not names.NOTES.search(path)]
    of_tables = {path.rpartition("/")[0] for path in data} if len(data) < _SMALLEST_CLASS else set()
    sizes: Counter[str] = Counter()
    may_be_notes = set()
    for folder, n_files in folders.items():
        if found := layout.find(folder):
            root, label = found
            sizes[label] += n_files
            if folder in of_tables or BESIDE_THE_DATA & set(map(names.folded, (root.prefix + label).split("/"))):
                may_be_notes.add(label)
    return sum(n >= (_MANY_NOTES if label in may_be_notes else _SMALLEST_CLASS) for label, n in sizes.items()) > 1


def _zip_holds_files(region: Region) -> bool:
    notes: list[str] = []
    data: list[str] = []
    for entry in zips.opened(region.open(), "", Allowance(region.size)).infolist():
        name = entry.filename.replace("\\", "/")
        if name in _OFFICE_PARTS:
            return False
        if not zips.is_folder(entry) and not names.LITTER.search(name):
            (notes if names.NOTES.search(name) else data).append(name)
        if max(len(data), len(notes)) > _MOST_TABLES and not name.startswith("xl/"):
            return True
    if form_classes(data + notes):
        return True
    data = data or notes
    if any(map(names.IMAGE.search, data)) or any(map(names.AUDIO.search, data)):
        return True
    in_folders = Counter(name.rpartition("/")[0] for name in data)
    if len(in_folders) > 1 and len(data) > 2 * len(in_folders):
        return True
    return len(data) > 1 and not any(map(names.TABLE.search, data))
