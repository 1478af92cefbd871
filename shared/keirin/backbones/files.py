"""Finds a backbone's files: in a folder, else in the hub's local cache, and only then on the hub."""

import threading
import time
from concurrent.futures import Future
from http import HTTPStatus
from pathlib import Path
from typing import NamedTuple

from keirin.backbones import variable
from keirin.backbones.quiet import quiet_hub
from keirin.data.profile import ContentKind
from keirin.errors import UnavailableError, quoted

_CONFIG = "config.json"
_ANSWER_SECONDS = 5.0
_REMEMBER_SECONDS = 60.0

_failures: dict[str, tuple[float, str]] = {}  # per backbone: when the hub failed, and how


class Files(NamedTuple):
    config: Path
    preprocessor: Path  # for a text, the tokenizer
    weights: Path


def locate(name: str, kind: ContentKind) -> Files:
    if name.startswith(("/", ".", "~")) or Path(name).is_dir():
        return _in_folder(Path(name).expanduser().absolute(), kind)
    when, message = _failures.get(name, (0.0, ""))
    repo, _, revision = name.partition("@")
    try:
        if files := _in_cache(repo, revision or None, _names(kind)):
            return files
        if not message or time.monotonic() - when > _REMEMBER_SECONDS:
            return _download(repo, revision or None, _names(kind))
    except Exception as error:  # the client's own, those of whichever HTTP library it uses, and the disk's
        message = f"Cannot fetch the backbone {quoted(name, longest=200)}: {_cause_and_remedy(error, kind)}."
        _failures[name] = time.monotonic(), message
    raise UnavailableError(message)


def _names(kind: ContentKind) -> list[str]:
    return [_CONFIG, "tokenizer.json" if kind == "text" else "preprocessor_config.json", "model.safetensors"]


def _in_folder(folder: Path, kind: ContentKind) -> Files:
    if not folder.is_dir():
        raise UnavailableError(f"The backbone's folder {folder} is absent: put it there, or correct {variable(kind)}.")
    if missing := [name for name in _names(kind) if not (folder / name).is_file()]:
        raise UnavailableError(f"The backbone's folder {folder} lacks {' and '.join(missing)}: copy that from the hub.")
    return Files(*(folder / name for name in _names(kind)))


def _in_cache(repo: str, revision: str | None, names: list[str]) -> Files | None:
    from huggingface_hub import try_to_load_from_cache

    found = [try_to_load_from_cache(repo, name, revision=revision) for name in names]
    paths = [Path(path) for path in found if isinstance(path, str)]
    return Files(*paths) if len(paths) == len(names) else None


def _download(repo: str, revision: str | None, names: list[str]) -> Files:
    from huggingface_hub import hf_hub_download

    with quiet_hub():
        _ask_once(repo, revision)
        return Files(*(Path(hf_hub_download(repo, name, revision=revision)) for name in names))


def _ask_once(repo: str, revision: str | None) -> None:
    """A download tries a silent hub for minutes. A request's own timeout is per address, and leaves out DNS."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    answer: Future[object] = Future()

    def ask() -> None:
        try:
            url = hf_hub_url(repo, _CONFIG, revision=revision)
            answer.set_result(get_hf_file_metadata(url, timeout=_ANSWER_SECONDS))
        except Exception as error:
            answer.set_exception(error)

    threading.Thread(target=ask, daemon=True).start()
    answer.result(_ANSWER_SECONDS)


def _cause_and_remedy(error: BaseException, kind: ContentKind) -> str:
    from huggingface_hub.errors import HFValidationError, OfflineModeIsEnabled

    or_folder = f"or list a folder that holds it in {variable(kind)}"
    status = getattr(getattr(error, "response", None), "status_code", None)
    if isinstance(error, HFValidationError):
        return f"it is neither a hub name nor a folder, so correct {variable(kind)}"
    if isinstance(error, OfflineModeIsEnabled):
        return f"it is not in the local cache and HF_HUB_OFFLINE is set, so unset that {or_folder}"
    if status == HTTPStatus.NOT_FOUND:
        return f"the hub has no such model with {', '.join(_names(kind))}, so check its name in {variable(kind)}"
    if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        return f"the hub refuses it (status {status}), so check its name, set HF_TOKEN {or_folder}"
    if status:
        return f"the hub answers with status {status}, so try again later {or_folder}"
    if isinstance(error, OSError) and error.strerror:
        return f"the hub's local cache cannot be used ({error.strerror}), so set HF_HOME to a writable folder with room"
    return f"the hub is out of reach, so connect this machine to it {or_folder}"
