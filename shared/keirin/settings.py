"""Where a stack keeps its things, and how patient it is. Every setting is a KEIRIN_* variable."""

import math
import os
import shutil
import tempfile
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Literal, Self

from keirin.errors import InputError, quoted

DEFAULT_PORT = 8470

_LEAST_ROOM = 8 * 2**20  # bytes, for a database and its log
_SWITCH = {"1": True, "true": True, "yes": True, "on": True, "0": False, "false": False, "no": False, "off": False}


@dataclass(frozen=True, kw_only=True)
class Settings:
    home: Path
    database_url: str | None = None  # None: SQLite, in the home
    broker_url: str | None = None  # None: queues as folders, in the home
    blob_url: str | None = None  # None: a folder in the home
    token: str | None = None
    token_scopes: str | None = None  # of `token`, and of the one that `keirin up` prints, with commas between them
    allow_code: bool = False  # whether users' own code may run
    webhook_hosts: str | None = None  # to which webhooks may go, with commas between them
    webhook_key: str | None = None  # from which each owner's secret for them is derived
    flower_password: str | None = None
    task_events: bool = False  # whether workers tell Flower what they do
    device: str | None = None  # None: the best that is there
    slots_per_gpu: int | Literal["auto"] = 1
    cuda_graphs: bool = False
    backbones: str = "facebook/dinov2-small,microsoft/resnet-50,google/vit-base-patch16-224"  # or "none"
    text_backbones: str = (  # the first is for English, and the last for other languages
        "sentence-transformers/all-MiniLM-L6-v2,sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    )
    audio_backbones: str = "openai/whisper-tiny,openai/whisper-base"
    quota_gib: float = 0.0  # that each owner may store. 0: any amount
    quota_jobs: int = 0  # that each owner may have unfinished. 0: any number
    cache_gib: float = 4.0  # of blobs from S3
    lease_seconds: float = 30.0
    sweep_seconds: float = 1.0
    stall_seconds: float = 600.0  # a task that makes no progress for so long has hung
    grace_seconds: float = 20.0  # after SIGTERM, for the epoch under way to finish
    orphan_seconds: float = 3600.0  # a blob that no row refers to is collected at this age

    @classmethod
    def from_environment(cls) -> Self:
        given: dict[str, Any] = {"home": "~/.keirin"}
        for field in fields(cls):
            variable = f"KEIRIN_{field.name.upper()}"
            if text := os.environ.get(variable, "").strip():
                given[field.name] = _parse(variable, text, field.type)
        given["home"] = Path(given["home"]).expanduser().absolute()
        return cls(**given)

    def to_environment(self) -> dict[str, str]:
        return {f"KEIRIN_{name.upper()}": str(value or "") for name, value in vars(self).items()}

    def folder(self, *names: str) -> Path:
        """A folder in the home, made if need be. The home holds users' data, so only its owner may enter."""
        path = self.home.joinpath(*names)
        try:
            self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise self.unusable_home(error.strerror) from None
        return path

    def check_home(self) -> None:
        """Refuse one that is read-only or full, which each service would find in a way of its own."""
        try:
            with tempfile.TemporaryFile(dir=self.folder(), buffering=0) as probe:
                probe.write(b"room")
        except OSError as error:
            raise self.unusable_home(error.strerror) from None
        disk = shutil.disk_usage(self.home)
        if disk.total and disk.free < _LEAST_ROOM:  # some network file systems tell no size
            raise self.unusable_home("its disk is full")

    def unusable_home(self, cause: str | None) -> InputError:
        return InputError(f"{self.home}: {cause}. Set KEIRIN_HOME to a writable folder.")


def _parse(variable: str, text: str, kind: Any) -> Any:
    if kind is bool:
        if text.lower() not in _SWITCH:
            raise InputError(f"{variable} is {quoted(text)}. Set it to 1 or 0.")
        return _SWITCH[text.lower()]
    if kind == int | Literal["auto"]:
        return "auto" if text.lower() == "auto" else _parse(variable, text, int)
    if kind not in (int, float):
        return text
    try:
        number = kind(text)
    except ValueError:
        number = math.nan
    if not 0 < number < math.inf:
        raise InputError(f"{variable} is {quoted(text)}. Set it to a {'whole ' if kind is int else ''}number above 0.")
    return number
