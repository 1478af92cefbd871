"""Fetches a backbone with its weights, stores it, and builds it again from a model's file, with no hub."""

import copy
import json
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.torch import load_file

from keirin import tensorfile
from keirin.backbones import architectures, check_installed, chosen
from keirin.backbones.audio import AudioBackbone
from keirin.backbones.base import Backbone
from keirin.backbones.description import checked, describe
from keirin.backbones.files import Files, locate
from keirin.backbones.image import ImageBackbone
from keirin.backbones.text import TextBackbone
from keirin.data.profile import ContentKind
from keirin.errors import InputError, UnavailableError, quoted
from keirin.nets.inference import load_weights, to_arrays

_CLASSES: dict[str, Callable[..., Backbone]] = {"image": ImageBackbone, "text": TextBackbone, "audio": AudioBackbone}
_PREFIXES = {"whisper": "model.encoder."}  # of the weights that count, in the hub's file


def fetch(name: str, kind: ContentKind, **options: Any) -> Backbone:
    """A new module with the hub's weights. It leaves torch's generator as it was."""
    chosen(kind, name)
    check_installed()
    files = locate(name, kind)
    try:
        net, description = _read(files, kind, tuple(path.stat().st_mtime_ns for path in files))
        return _CLASSES[kind](copy.deepcopy(net), description, **options)
    except InputError as error:
        raise UnavailableError(f"The backbone {quoted(name, longest=200)} cannot be used. {error}") from None


def rebuild(description: Mapping[str, Any], kind: ContentKind, **options: Any) -> Backbone:
    """A module for `load_state_dict`."""
    check_installed()
    try:
        architectures.check_size(description := checked(description, kind))
        return _CLASSES[kind](architectures.blank(description), description, **options)
    except InputError as error:
        raise InputError(f"The model's backbone cannot be built. {error}") from None


def dumps(backbone: Backbone, *, with_weights: bool) -> bytes:
    arrays: dict[str, NDArray[np.float32]] = to_arrays(backbone.state_dict()) if with_weights else {}
    return tensorfile.dumps("backbone", arrays, description=backbone.description)


def loads(content: bytes, kind: ContentKind, *, with_weights: bool, **options: Any) -> Backbone:
    arrays, header = tensorfile.loads("backbone", content)
    backbone = rebuild(header["description"], kind, **options)
    if with_weights:
        load_weights(backbone, arrays)
    return backbone


@lru_cache(maxsize=3)
def _read(files: Files, kind: ContentKind, _written: tuple[int, ...]) -> tuple[Any, dict[str, Any]]:
    remedy = f"Replace the files in {files.config.parent}."
    try:
        description = describe(json.loads(files.config.read_bytes()), files.preprocessor.read_text("utf-8"), kind)
        architectures.check_size(description)
        prefix, weights = _PREFIXES.get(description["model_type"], ""), load_file(files.weights)
        own = {name.removeprefix(prefix): tensor for name, tensor in weights.items() if name.startswith(prefix)}
        net, missing = architectures.loaded(description, own)
    except InputError:
        raise
    except (AttributeError, OSError, RuntimeError, SafetensorError, TypeError, ValueError):
        raise InputError(f"Its files are unreadable or do not fit each other. {remedy}") from None
    if missing:
        raise InputError(f"Its weights lack {quoted(min(missing))}. {remedy}")
    net._weight_conversions = None  # so that it names its weights as a rebuilt one does, whatever the file did
    return net, description
