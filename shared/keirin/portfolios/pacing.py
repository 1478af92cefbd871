"""Sizes the portfolio of images or files to a `time`, from how fast a worker trained one small net."""

from collections.abc import Sequence
from dataclasses import replace

from keirin import backbones
from keirin.data.profile import Profile
from keirin.families.convnet import Convnet
from keirin.plugins.definition import DefinitionSpec
from keirin.portfolios import DEFAULT_FAMILY, images, raw_bytes
from keirin.portfolios.effort import Effort
from keirin.portfolios.entry import entry

LOADING_SECONDS = 6.0  # of a backbone
_BACKBONE_SHARE = 0.7
_TRAINING_SHARE = 0.7  # of a planned net's time; validation and a margin for error take the rest
_NETS_IN_PORTFOLIO = 2.25  # at full effort


def probe(profile: Profile, effort: Effort) -> DefinitionSpec:
    batch_size = effort.batch_size(128 if profile.kind == "images" else 32)
    return entry("probe", DEFAULT_FAMILY[profile.kind], {}, batch_size=batch_size)


def paced(
    effort: Effort,
    profile: Profile,
    timed: DefinitionSpec,
    row_seconds: float,
    *,
    seconds: float,
    n_slots: int,
    is_bf16: bool,
    wanted: Sequence[str],
) -> Effort:
    """For so many `seconds`, given that the probe trained on a row in `row_seconds`."""
    parts, left = effort.parts, seconds
    cost = raw_bytes.PER_BYTE * max(min(parts.mean_bytes, 1024), 100)
    if profile.kind == "images":
        cost = images.cost_of_row(Convnet(), timed.params, profile.image_shape, timed.training.batch_size)
    rate = cost / row_seconds  # multiplications a second, in training

    def backbone_seconds(multiplications: float) -> float:
        """Features come at the job's precision and from all slots. The test part is predicted in fp32, on one."""
        of_features, of_test = (2.0, 0.8) if is_bf16 else (1.2, 1.2)  # over `rate`
        n_rows = parts.n_learnt / of_features / n_slots + parts.test / of_test
        return 2 * LOADING_SECONDS + multiplications / rate * n_rows

    effort = replace(effort, scale=1.0, for_backbone=lambda cost: backbone_seconds(cost) <= _BACKBONE_SHARE * seconds)
    may_race = backbones.is_installed() and backbones.allowed("image") and (not wanted or "pretrained" in wanted)
    if profile.kind == "images" and may_race and (resolution := images.affordable_resolution(effort)):
        left -= backbone_seconds(images.PER_BACKBONE_PIXEL * resolution**2)
    for_one = rate * _TRAINING_SHARE * max(left, 1) * min(n_slots / _NETS_IN_PORTFOLIO, 1)
    return replace(effort, scale=for_one / (effort.most_multiplications * parts.folds))
