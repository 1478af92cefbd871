"""Where a stack keeps its things, and how patient it is. Every setting is a KEIRIN_* variable."""

import math
import os
import shutil
import tempfile
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Literal, Self

from keirin.errors import InputError, quoted

DEFAULT_HOME = "~/.keirin"
DEFAULT_PORT = 8470

_LEAST_ROOM = 8 * 2**20  # bytes, for a database and its log
_SWITCH = {"1": True, "true": True, "yes": True, "on": True, "0": False, "false": False, "no": False, "off": False}


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The manual's list of settings is made from the docstring under each."""

    home: Path
    """The folder for data, logs and temporary files."""
    database_url: str | None = None
    """`sqlite:///FILE`, or `postgresql://USER:PASSWORD@HOST/NAME` with the `postgres` extra. Unset, it is SQLite in
    the home. `fit` and `tune` ignore it."""
    broker_url: str | None = None
    """A Redis, such as `redis://127.0.0.1:6379/0`. Unset, queues are folders in the home. `rediss://` verifies the
    certificate: add `?ssl_ca_certs=FILE` for your own authority, or `?ssl_cert_reqs=none` to trust any."""
    blob_url: str | None = None
    """Where uploads, checkpoints and models go: `file:///FOLDER`, or `s3://BUCKET/FOLDER` with the `s3` extra. Unset,
    it is a folder in the home. `fit` and `tune` ignore it."""
    token: str | None = None
    """The token that clients send. A server that has it accepts it for the owner `default`, and never stores it."""
    token_scopes: str | None = None
    """The scope of that token on a server, and of the one that `keirin up` prints. Unset, it is `write`."""
    allow_code: bool = False
    """1 lets a server run users' own code."""
    webhook_hosts: str | None = None
    """The hosts to which webhooks may go, with commas between them. A host without a port allows every port."""
    webhook_key: str | None = None
    """A secret of at least 16 characters, from which each owner's secret for webhooks is derived."""
    flower_password: str | None = None
    """The password of Flower's user, `keirin`. `keirin flower` does not start without one."""
    task_events: bool = False
    """1 has a worker report to Flower."""
    device: str | None = None
    """What to train on, such as `cpu`, `cuda:1` or `mps`. Unset, it is a CUDA GPU that works, or else the CPU."""
    slots_per_gpu: int | Literal["auto"] = 1
    """The train slots for each GPU, or `auto`, unless `--workers` is given."""
    cuda_graphs: bool = False
    """1 trains all folds of a small net in one CUDA graph."""
    backbones: str = "facebook/dinov2-small,microsoft/resnet-50,google/vit-base-patch16-224"
    """The pretrained nets for images that jobs may use, of which the first is the default. `none` allows no backbone
    at all, for texts and sounds either."""
    text_backbones: str = (
        "sentence-transformers/all-MiniLM-L6-v2,sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    )
    """Those for texts, or `none`. A column gets the first, or the last if over 15% of its texts are not English."""
    audio_backbones: str = "openai/whisper-tiny,openai/whisper-base"
    """Those for sounds, or `none`."""
    quota_gib: float = 0.0
    """The GiB that each owner may store. Unset, there is no quota."""
    quota_jobs: int = 0
    """The unfinished jobs that each owner may have. Unset, there is no quota."""
    cache_gib: float = 4.0
    """The size of a home's cache of datasets and models from S3. A file in use stays, even if it is larger."""
    lease_seconds: float = 30.0
    """How long a silent worker keeps its task."""
    sweep_seconds: float = 1.0
    """The time between two looks for lost work and passed deadlines."""
    stall_seconds: float = 600.0
    """A task that makes no progress for so long counts as hung. Keep it above the longest training step, and above
    the time to read the largest table."""
    grace_seconds: float = 20.0
    """After SIGTERM or a pause, the time for the epoch or the requests under way. Whatever stops a worker must wait
    more than 5 seconds longer."""
    orphan_seconds: float = 3600.0
    """The age at which a stored file that nothing refers to is deleted."""

    @classmethod
    def from_environment(cls) -> Self:
        given: dict[str, Any] = {"home": DEFAULT_HOME}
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
