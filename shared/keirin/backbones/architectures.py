"""Makes transformers' nets from a checked description. The library is never given a name or a path to load."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pkgutil import resolve_name
from typing import Any

import torch
from torch import Tensor

from keirin import limits
from keirin.backbones.quiet import quiet_transformers
from keirin.errors import InputError

# The Auto classes would find these too, but take longer to import.
_CLASSES = {
    "bert": "transformers:BertModel",
    "convnext": "transformers:ConvNextModel",
    "convnextv2": "transformers:ConvNextV2Model",
    "deit": "transformers:DeiTModel",
    "dinov2": "transformers:Dinov2Model",
    "resnet": "transformers:ResNetModel",
    "vit": "transformers:ViTModel",
    "whisper": "transformers.models.whisper.modeling_whisper:WhisperEncoder",
}


def check_size(description: Mapping[str, Any]) -> None:
    try:
        with torch.device("meta"):
            count = sum(parameter.numel() for parameter in blank(description).parameters())
    except Exception as error:  # the library has a kind of its own for some sizes that do not fit each other
        raise InputError(f"Its sizes do not make a net ({type(error).__name__}).") from None
    if count > limits.PARAMETERS:
        raise InputError(f"It has {count:,} parameters, and the limit is {limits.PARAMETERS:,}.")


def blank(description: Mapping[str, Any]) -> Any:
    """A net whose weights are whatever was in memory."""
    from transformers.initialization import no_init_weights

    with _making(description) as (kind, config, options), no_init_weights():
        return kind(config, **options)


def loaded(description: Mapping[str, Any], weights: Mapping[str, Tensor]) -> tuple[Any, set[str]]:
    """A net with `weights`, which bear the hub's names, and the net's own names for those that were missing."""
    with _making(description) as (kind, config, options):
        net, report = kind.from_pretrained(
            None, config=config, state_dict=dict(weights), dtype=torch.float32, output_loading_info=True, **options
        )
    return net, set(report["missing_keys"])


def with_hub_names(net: Any, weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """The library renames its parameters now and then, but must always read the names that are on the hub."""
    from transformers.core_model_loading import revert_weight_conversion

    renamed: dict[str, Tensor] = revert_weight_conversion(net, weights)
    return renamed


@contextmanager
def _making(description: Mapping[str, Any]) -> Iterator[tuple[Any, Any, dict[str, Any]]]:
    with torch.random.fork_rng(devices=[]), quiet_transformers():
        kind = resolve_name(_CLASSES[description["model_type"]])
        options = {"add_pooling_layer": False} if description["model_type"] in ("bert", "deit", "vit") else {}
        yield kind, kind.config_class(**description["config"]), options
