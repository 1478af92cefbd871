"""The interfaces behind which a package adds a family, policy, metric or loss. See docs/plugins.md."""

from keirin.plugins.family import ByteShape, Family, ImageShape, TableShape
from keirin.plugins.loss import Loss
from keirin.plugins.metric import Metric
from keirin.plugins.policy import Continue, Decision, Policy, Prune, RaceState, Runner

__all__ = [
    "ByteShape",
    "Continue",
    "Decision",
    "Family",
    "ImageShape",
    "Loss",
    "Metric",
    "Policy",
    "Prune",
    "RaceState",
    "Runner",
    "TableShape",
]
