"""The interfaces behind which a package adds a family, policy, sampler, score, metric or loss."""

from keirin.plugins.definition import Definition
from keirin.plugins.family import Family, LearnerFamily
from keirin.plugins.learner import Fold, Learner, ModelContext, Part, TrainingContext
from keirin.plugins.loss import Loss
from keirin.plugins.metric import Metric
from keirin.plugins.policy import Continue, Decision, Policy, Prune, RaceState, Runner
from keirin.plugins.sampler import Choice, Range, Sampler, Space, Trial
from keirin.plugins.score import Score
from keirin.plugins.shapes import ByteShape, ImageShape, TableShape
from keirin.targets import Target

__all__ = [
    "ByteShape",
    "Choice",
    "Continue",
    "Decision",
    "Definition",
    "Family",
    "Fold",
    "ImageShape",
    "Learner",
    "LearnerFamily",
    "Loss",
    "Metric",
    "ModelContext",
    "Part",
    "Policy",
    "Prune",
    "RaceState",
    "Range",
    "Runner",
    "Sampler",
    "Score",
    "Space",
    "TableShape",
    "Target",
    "TrainingContext",
    "Trial",
]
