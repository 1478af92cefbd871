"""A model's files, as a folder or as a zip of it. Reading one checks that it is whole, and needs no torch."""

import hashlib
import io
import json
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Self

from msgspec import DecodeError, convert
from msgspec.json import decode

from keirin import limits
from keirin.data.files.listing import zips
from keirin.data.files.listing.members import Allowance
from keirin.data.profile import Profile, Summary
from keirin.errors import InputError, printable, quoted
from keirin.model.manifest import Manifest, load_manifest

if TYPE_CHECKING:
    from keirin.data.encoding.encoder import Encoder

MANIFEST = "manifest.json"
ENCODERS = "encoders.json"
COLUMNS = "columns.json"
INTERVALS = "intervals.safetensors"
LEADERBOARD = "leaderboard.json"

# Weights hardly pack at all, and forests or rows to about a tenth.
_TIGHTEST_PACKING, _ALWAYS_UNPACKED = 50, 256 * 2**20
_BLOCK_BYTES = 2**20


@dataclass(frozen=True)
class Bundle:
    manifest: Manifest
    files: dict[str, bytes]  # all but the manifest, which holds their SHA-256

    @classmethod
    def create(cls, manifest: Manifest, files: dict[str, bytes]) -> Self:
        digests = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
        return cls(load_manifest(replace(manifest, files=digests).to_json()), files)

    @classmethod
    def read(cls, path: Path) -> Self:
        if path.is_dir():
            refuse_folder_of_models(path)
            return cls(*_checked(lambda name: (path / name).open("rb"), str(path), keeps_files=True))
        try:
            with path.open("rb") as file:
                return cls.unzip(file, str(path))
        except OSError as error:
            raise InputError(f"{path}: cannot read the model: {error.strerror}.") from None

    @classmethod
    def unzip(cls, file: IO[bytes], source: str) -> Self:
        """Only the files that the manifest names are read, and none is written anywhere."""
        with _unzipping(file, source) as open_file:
            return cls(*_checked(open_file, source, keeps_files=True))

    def profile(self) -> Profile:
        """How the training file was read, and so how to read another like it."""
        return convert(json.loads(self.files[ENCODERS])["profile"], Profile)

    def encoders(self) -> "list[Encoder]":
        """One for each fold."""
        from keirin.data.encoding.encoder import Encoder

        return convert(json.loads(self.files[ENCODERS])["encoders"], list[Encoder])

    def summaries(self) -> dict[str, Summary]:
        """Of a table's columns in training. A model of the first release has none."""
        return convert(json.loads(self.files.get(COLUMNS, b"{}")), dict[str, Summary])

    def leaderboard(self) -> list[dict[str, Any]]:
        """Of the race that the model won. A model of the first release has none."""
        try:
            return decode(self.files.get(LEADERBOARD, b"[]"), type=list[dict[str, Any]])
        except DecodeError as error:
            raise InputError(f"{LEADERBOARD} is damaged: {printable(str(error))}.") from None

    def all_files(self) -> dict[str, bytes]:
        return {MANIFEST: json.dumps(self.manifest.to_json(), indent=2).encode() + b"\n", **self.files}

    def zip(self) -> bytes:
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for name, content in self.all_files().items():
                entry = zipfile.ZipInfo(name)  # undated, so that equal models are equal bytes
                entry.external_attr = 0o644 << 16
                archive.writestr(entry, content)
        return buffer.getvalue()


def manifest_of_zip(file: IO[bytes], source: str) -> Manifest:
    """Of an upload. It makes the checks of `Bundle.unzip`, with no more than a block of any other file in memory."""
    with _unzipping(file, source, is_upload=True) as open_file:
        return _checked(open_file, source, keeps_files=False)[0]


@contextmanager
def _unzipping(file: IO[bytes], source: str, *, is_upload: bool = False) -> Iterator[Callable[[str], IO[bytes]]]:
    n_bytes = file.seek(0, io.SEEK_END)
    not_a_model = InputError(f"{source}: not a model. Give a model's folder, or a whole zip of it.")
    try:
        archive = zips.opened(file, source, Allowance(n_bytes))
    except InputError:
        raise not_a_model from None
    entries = {entry.filename: entry for entry in archive.infolist()}
    if (n_unpacked := sum(entry.file_size for entry in entries.values())) > limits.MODEL_BYTES:
        raise InputError(f"{source}: a model may unpack to at most {limits.MODEL_BYTES >> 30} GiB.")
    if is_upload and n_unpacked > (most := max(_TIGHTEST_PACKING * n_bytes, _ALWAYS_UNPACKED)):
        problem = f"a model's zip of this size may unpack to at most {most >> 20:,} MiB"
        raise InputError(f"{source}: {problem}. Zip it without compression.")
    if is_upload and any(entry.compress_type not in zips.METHODS for entry in entries.values()):
        # zipfile sets no bound on what one block of bzip2 or LZMA unpacks to.
        raise InputError(f"{source} is packed by a method other than deflate. Unpack it, or zip it again.")
    folder = _folder_in_zip(list(entries), source)
    try:
        yield lambda name: archive.open(entries[folder + name])
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError):
        raise not_a_model from None


def _checked(
    open_file: Callable[[str], IO[bytes]], source: str, *, keeps_files: bool
) -> tuple[Manifest, dict[str, bytes]]:
    @contextmanager
    def opened(name: str) -> Iterator[IO[bytes]]:
        try:
            with open_file(name) as file:
                yield file
        except (KeyError, FileNotFoundError):
            raise InputError(f"{name} is missing.") from None
        except OSError as error:
            raise InputError(f"{name} cannot be read: {error.strerror}.") from None

    files = {}
    try:
        with opened(MANIFEST) as file:
            content = file.read(limits.MANIFEST_BYTES + 1)
        manifest = load_manifest(_parse(content))
        of_members = {name for m in manifest.members for name in (m.weights, m.backbone) if name is not None}
        if unlisted := {ENCODERS, *of_members} - manifest.files.keys():
            raise InputError(f"{MANIFEST} does not list {min(unlisted)}.")
        for name, expected in manifest.files.items():
            digest, kept = hashlib.sha256(), io.BytesIO()
            with opened(name) as file:
                while block := file.read(_BLOCK_BYTES):
                    digest.update(block)
                    kept.write(block if keeps_files else b"")
            if digest.hexdigest() != expected:
                raise InputError(f"{name} is damaged: its checksum is not the one in {MANIFEST}.")
            files[name] = kept.getvalue()
    except InputError as error:
        raise InputError(f"{source}: cannot open the model: {error}") from None
    return manifest, files


def dump_encoders(profile: Profile, encoders: "Iterable[Encoder]") -> bytes:
    # These quote cells and file names, which have no place in a model that is passed around.
    plain = replace(profile, warnings=(), skipped=(), duplicates=())
    return json.dumps({"profile": plain.to_json(), "encoders": list(map(asdict, encoders))}).encode()


def refuse_folder_of_models(folder: Path) -> None:
    """`fit` writes such a folder for several labels or datasets."""
    with suppress(OSError):  # whoever reads from the folder says what is wrong with it
        if not (folder / MANIFEST).exists():
            inner = [path for path in folder.iterdir() if all((path / n).is_file() for n in (MANIFEST, ENCODERS))]
            if inner:
                raise InputError(
                    f"{folder}: not one model, but a folder with a model for each label or dataset. "
                    f"Give one of its subfolders: {_listed(path.name for path in inner)}."
                )


def _folder_in_zip(names: list[str], source: str) -> str:
    """Zipping a model's folder by hand puts its files under that folder's name."""
    folders = {name.removesuffix(MANIFEST) for name in names if name.rpartition("/")[2] == MANIFEST}
    outermost = min(folders, key=lambda folder: (folder.count("/"), len(folder), folder), default="")
    encoded = {name.removesuffix(ENCODERS) for name in names if name.rpartition("/")[2] == ENCODERS}
    models = [folder for folder in folders & encoded if folder.count("/") == outermost.count("/")]
    if len(models) > 1:
        raise InputError(
            f"{source}: not one model, but a zip with a model for each label or dataset. "
            f"Unpack it, and give one of its subfolders: {_listed(folder.rstrip('/') for folder in models)}."
        )
    return models[0] if models else outermost


def _listed(names: Iterable[str], most: int = 20) -> str:
    shown = [quoted(name, longest=200) for name in sorted(names)]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most} more" if len(shown) > most else "")


def _parse(content: bytes) -> Any:
    if len(content) > limits.MANIFEST_BYTES:
        raise InputError(f"{MANIFEST} is larger than the limit of {limits.MANIFEST_BYTES >> 20} MiB.")
    try:
        return json.loads(content)
    except (ValueError, RecursionError):
        raise InputError(f"{MANIFEST} is not JSON.") from None
