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
    _write_net(folder, *TINY[model_type], seed=seed)
    preprocessor = {"do_normalize": True, "image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}
    (folder / "preprocessor_config.json").write_text(json.dumps(preprocessor))
    return str(folder.absolute())


def write_text_backbone(folder: Path, words) -> str:
    from tokenizers import Tokenizer, models, pre_tokenizers

    vocabulary = {word: n for n, word in enumerate(["[UNK]", *words])}
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
    _write_net(folder, "BertModel", {**sizes, "vocab_size": len(vocabulary), "max_position_embeddings": 32})
    tokenizer = Tokenizer(models.WordLevel(vocabulary, "[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(folder / "tokenizer.json"))
    return str(folder.absolute())


def write_audio_backbone(folder: Path) -> str:
    each = {"layers": 2, "attention_heads": 2, "ffn_dim": 32}
    sizes = {f"{half}_{key}": value for half in ("encoder", "decoder") for key, value in each.items()}
    tokens = dict.fromkeys(("pad_token_id", "bos_token_id", "eos_token_id", "decoder_start_token_id"), 0)
    sizes |= {"d_model": 16, "max_source_positions": 100, "vocab_size": 8, "begin_suppress_tokens": None, **tokens}
    _write_net(folder, "WhisperForConditionalGeneration", sizes)
    (folder / "preprocessor_config.json").write_text("{}")
    return str(folder.absolute())


def _write_net(folder, class_name, sizes, seed=0):
    import torch
    import transformers

    from keirin.backbones.quiet import quiet_transformers

    kind = getattr(transformers, class_name)
    with torch.random.fork_rng(devices=[]), quiet_transformers():
        torch.default_generator.manual_seed(seed)
        kind(kind.config_class(**sizes)).save_pretrained(folder)
