"""The interfaces behind which a package adds a family, policy, metric or loss. See docs/plugins.md."""

from keirin.plugins.family import Family, TableShape
from keirin.plugins.loss import Loss
from keirin.plugins.metric import Metric
from keirin.plugins.policy import Continue, Decision, Policy, Prune, RaceState, Runner

__all__ = [
    "Continue",
    "Decision",
    "Family",
    "Loss",
    "Metric",
    "Policy",
    "Prune",
    "RaceState",
    "Runner",
    "TableShape",
]
