"""Where a stack keeps its things, and how patient it is. Every setting is a KEIRIN_* variable."""

import math
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from keirin.errors import InputError, quoted

DEFAULT_PORT = 8470


@dataclass(frozen=True, kw_only=True)
class Settings:
    home: Path
    database_url: str | None = None  # None: SQLite, in the home
    broker_url: str | None = None  # None: queues as folders, in the home
    blob_url: str | None = None  # None: a folder in the home
    token: str | None = None
    lease_seconds: float = 30.0
    sweep_seconds: float = 1.0

    @classmethod
    def from_environment(cls) -> Self:
        return cls(
            home=Path(_variable("HOME") or "~/.keirin").expanduser().absolute(),
            database_url=_variable("DATABASE_URL"),
            broker_url=_variable("BROKER_URL"),
            blob_url=_variable("BLOB_URL"),
            token=_variable("TOKEN"),
            lease_seconds=_seconds("LEASE_SECONDS") or cls.lease_seconds,
            sweep_seconds=_seconds("SWEEP_SECONDS") or cls.sweep_seconds,
        )

    def to_environment(self) -> dict[str, str]:
        return {f"KEIRIN_{name.upper()}": str(value or "") for name, value in vars(self).items()}

    def folder(self, *names: str) -> Path:
        """A folder in the home, made if need be. The home holds users' data, so only its owner may enter."""
        path = self.home.joinpath(*names)
        try:
            self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"{self.home}: {error.strerror}. Set KEIRIN_HOME to a writable folder.") from None
        return path


def _variable(name: str) -> str | None:
    return os.environ.get(f"KEIRIN_{name}", "").strip() or None


def _seconds(name: str) -> float | None:
    if (text := _variable(name)) is None:
        return None
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds < math.inf:
        raise InputError(f"KEIRIN_{name} is {quoted(text)}. Set it to a number of seconds above 0.")
    return seconds
