"""Tiny backbones with random weights, in folders laid out as the hub's are."""

import json
from pathlib import Path

_TRANSFORMER = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "image_size": 48, "patch_size": 8}
_STAGED = {"hidden_sizes": [16, 32], "depths": [1, 1]}
TINY = {
    "convnext": ("ConvNextModel", {**_STAGED, "num_stages": 2}),
    "convnextv2": ("ConvNextV2Model", {**_STAGED, "num_stages": 2}),
    "deit": ("DeiTModel", {**_TRANSFORMER, "intermediate_size": 64}),
    "dinov2": ("Dinov2Model", {**_TRANSFORMER, "mlp_ratio": 2}),
    "resnet": ("ResNetModel", {**_STAGED, "embedding_size": 8}),
    "vit": ("ViTModel", {**_TRANSFORMER, "intermediate_size": 64}),
}


def write_backbone(folder: Path, model_type: str = "dinov2", *, seed: int = 0) -> str:
    """Returns the name to list in KEIRIN_BACKBONES. Its features tell colours apart, and little else."""
    import torch
    import transformers

    from keirin.backbones.quiet import quiet_transformers

    class_name, sizes = TINY[model_type]
    kind = getattr(transformers, class_name)
    with torch.random.fork_rng(devices=[]), quiet_transformers():
        torch.default_generator.manual_seed(seed)
        kind(kind.config_class(**sizes)).save_pretrained(folder)
    preprocessor = {"do_normalize": True, "image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}
    (folder / "preprocessor_config.json").write_text(json.dumps(preprocessor))
    return str(folder.absolute())
