"""The portfolio for texts and sounds, and for columns of those or of images. docs/guide/models.md gives the reasons."""

from collections.abc import Callable, Sequence
from typing import Any

from keirin import backbones
from keirin.data.media.log_mel import N_BANDS
from keirin.data.profile import ContentKind, Profile
from keirin.plugins.definition import DefinitionSpec
from keirin.portfolios import tables
from keirin.portfolios.effort import Effort
from keirin.portfolios.entry import entry
from keirin.portfolios.recipes import TableSize

FAMILIES = {"sparse_linear", "featurized", "mel_convnet", "tuned_encoder"}

# Seconds of one core that the default backbone takes: for each row, for each byte, and the most bytes that it reads.
_COSTS = {"text": (0.001, 1e-4, 1100), "image": (0.1, 0.0, 0), "audio": (0.02, 2e-6, 240_000)}
_FOR_FEATURES = 900.0  # such seconds, without a `time`
_COST_OF_TUNING = 3 * 4  # times that of features: backward passes, and epochs
_GPU_OVER_CORE = 50
_PER_FRAME, _PASSES = 90_000, 40  # the multiplications of the net for sounds


def portfolio(
    profile: Profile, effort: Effort, wanted: Sequence[str], warn: Callable[[str], None], *, is_monotone: bool = False
) -> list[DefinitionSpec]:
    """The first needs no download, so there is a model whatever becomes of the backbones."""
    is_alone, kinds = len(profile.features) <= 1, set(profile.contents.values())
    backed = _with_backbones(profile, effort, warn, is_wanted=bool(wanted))
    listed = [entry("sparse-linear", "sparse_linear", {}, heat="sparse-linear")]
    if backed:
        listed.append(entry("sparse-pretrained", "sparse_linear", {"inputs": backed}, heat="sparse-pretrained"))
    if profile.kind == "table" and not is_alone:
        size = TableSize.of(profile, effort.parts, is_monotone=is_monotone)
        listed += _featurized(size, None, "summaries") if kinds - {"text"} else []
        listed += _featurized(size, backed, "pretrained") if backed else []
    if kinds == {"audio"} and is_alone:
        listed.append(_mel_convnet(effort, _mean_bytes(effort, next(iter(profile.contents)))))
    if backed and kinds == {"text"} and is_alone and _seconds(profile, effort) * _COST_OF_TUNING < _room(effort):
        listed.append(entry("tuned-encoder", "tuned_encoder", {}, heat="tuned-encoder"))
    return listed


def _with_backbones(
    profile: Profile, effort: Effort, warn: Callable[[str], None], *, is_wanted: bool
) -> list[dict[str, Any]] | None:
    """Every input, and a backbone for each that may have one. None if none may."""
    is_affordable = is_wanted or _seconds(profile, effort) < (1.5 * _room(effort) or _FOR_FEATURES)
    inputs = []
    for column, kind in profile.contents.items():
        if reason := backbones.why_none_races(kind, is_affordable=is_affordable, family="sparse_linear"):
            warn(reason)
        is_multilingual = column in profile.format.get("multilingual", ())
        backbone = None if reason else backbones.chosen(kind, None, is_multilingual=is_multilingual)
        inputs.append({"column": column, "backbone": backbone})
    return inputs if any(one["backbone"] for one in inputs) else None


def _featurized(size: TableSize, inputs: list[dict[str, Any]] | None, suffix: str) -> list[DefinitionSpec]:
    """The usual trees and the usual net, which can learn how the columns act together."""
    listed, line = [], tables.line_up(size)
    for name, components in {"trees": 24, "mlp": 32}.items():
        if name in line:
            inner, own = line[name].definition(name, size), f"{name}-{suffix}"
            params = {"inputs": inputs, "family": inner.family, "params": inner.params, "components": components}
            listed.append(entry(own, "featurized", params, heat=own, **vars(inner.training)))
    return listed


def _mel_convnet(effort: Effort, mean_bytes: float) -> DefinitionSpec:
    batch_size, affordable = (
        effort.batch_size(16),
        effort.most_multiplications / 4 / (_PER_FRAME * mean_bytes / N_BANDS),
    )
    pace = effort.pace(min(_PASSES * effort.epoch_rows(batch_size), affordable), batch_size)
    return entry("mel-convnet", "mel_convnet", {}, heat="mel-convnet", **pace)


def _room(effort: Effort) -> float:
    """The seconds of one core that a `time` is worth. Without one it is 0."""
    return (effort.time or 0) * (_GPU_OVER_CORE if effort.has_gpu else 0.8)


def _seconds(profile: Profile, effort: Effort) -> float:
    def of_row(column: str, kind: ContentKind) -> float:
        fixed, of_byte, most = _COSTS[kind]
        return (fixed + of_byte * min(_mean_bytes(effort, column), most)) * (2 if column in multilingual else 1)

    multilingual = profile.format.get("multilingual", ())
    return (effort.parts.n_learnt + effort.parts.test) * sum(of_row(*one) for one in profile.contents.items())


def _mean_bytes(effort: Effort, column: str) -> float:
    return max(effort.parts.mean_lengths.get(column, effort.parts.mean_bytes), 1)
