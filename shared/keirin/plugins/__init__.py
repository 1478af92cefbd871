"""The interfaces behind which a package adds a family, policy, sampler, score, metric or loss. See docs/plugins.md."""

from keirin.plugins.family import ByteShape, Family, ImageShape, TableShape
from keirin.plugins.loss import Loss
from keirin.plugins.metric import Metric
from keirin.plugins.policy import Continue, Decision, Policy, Prune, RaceState, Runner
from keirin.plugins.sampler import Choice, Range, Sampler, Space, Trial
from keirin.plugins.score import Score

__all__ = [
    "ByteShape",
    "Choice",
    "Continue",
    "Decision",
    "Family",
    "ImageShape",
    "Loss",
    "Metric",
    "Policy",
    "Prune",
    "RaceState",
    "Range",
    "Runner",
    "Sampler",
    "Score",
    "Space",
    "TableShape",
    "Trial",
]
