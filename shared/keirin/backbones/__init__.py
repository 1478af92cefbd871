"""Nets that have learnt from many images, texts or sounds: which the operator allows, and how a model carries one."""

import hashlib
from dataclasses import dataclass
from importlib.util import find_spec

from keirin.data.profile import ContentKind
from keirin.errors import InputError, UnavailableError, quoted
from keirin.settings import Settings

RESOLUTIONS = (16, 518)  # of images

_SETTINGS = {"image": "backbones", "text": "text_backbones", "audio": "audio_backbones"}


@dataclass(frozen=True)
class BackboneFile:
    """What a model needs beside its weights. A job keeps a copy, so that the worker that packs need fetch nothing."""

    backbone: str
    kind: ContentKind
    is_frozen: bool  # a fine-tuned member has weights of its own, and needs only the description

    @property
    def key(self) -> str:
        """Among the job's copies."""
        return f"{'frozen' if self.is_frozen else 'tuned'} backbone {self.backbone}"

    @property
    def name(self) -> str:
        """In a model. Of several with one name, the largest serves all."""
        return f"backbone-{hashlib.sha256(self.backbone.encode()).hexdigest()[:8]}.safetensors"

    def fetch(self) -> bytes:
        from keirin.backbones.loading import dumps, fetch

        return dumps(fetch(self.backbone, self.kind), with_weights=self.is_frozen)


def variable(kind: ContentKind) -> str:
    return f"KEIRIN_{_SETTINGS[kind].upper()}"


def allowed(kind: ContentKind) -> list[str]:
    """Hub names, each perhaps with `@revision`, and folders. With KEIRIN_BACKBONES=none there are none of any kind."""
    settings = Settings.from_environment()
    listed: str = getattr(settings, _SETTINGS[kind])
    is_none = "none" in (listed.lower(), settings.backbones.lower())
    return [] if is_none else [name for part in listed.split(",") if (name := part.strip())]


def chosen(kind: ContentKind, asked: str | None, *, is_multilingual: bool = False) -> str:
    """By default the first that is allowed or, for a text that is not English, the last."""
    if not (names := allowed(kind)):
        raise InputError(f"No backbone is allowed here. The operator can list some in {variable(kind)}.")
    if asked and asked not in names:
        listed = ", ".join(quoted(each, longest=200) for each in names)
        raise InputError(
            f"The backbone {quoted(asked, longest=200)} is not allowed here. "
            f"Choose from {listed}, or have the operator add it to {variable(kind)}."
        )
    return asked or names[-1 if is_multilingual else 0]


def is_installed() -> bool:
    return find_spec("transformers") is not None


def check_installed() -> None:
    if not is_installed():
        raise UnavailableError("Pretrained backbones need transformers: pip install 'keirin[pretrained]'.")


def why_none_races(kind: ContentKind, *, is_affordable: bool, family: str) -> str | None:
    """As a warning. `family` is the one that a user can ask for."""
    if not allowed(kind):
        reason = f"{variable(kind if allowed('image') else 'image')} allows none."
    elif not is_installed():
        reason = "that needs Keirin's `pretrained` extra. In a clone, run: pip install '.[pretrained]'"
    elif not is_affordable:
        reason = f"its features would take too long. A longer --time, or --family {family}, lets it in."
    else:
        return None
    return f"No pretrained backbone is in the race: {reason}"
