"""What Keirin's own families are told beyond the public contexts."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from keirin.plugins.learner import Arrays, ModelContext, TrainingContext


@dataclass(frozen=True, kw_only=True)
class ChunkContext(TrainingContext):
    job_seed: int = 0
    precision: str = "fp32"
    debug: bool = False
    directions: Mapping[int, int] = field(default_factory=dict)  # by numeric input: 1 if the last output may only rise
    shard: int = 0  # counted from 1, it trains on its own share of the rows
    rank: int | None = None  # of a process that shares each batch with others, under `devices`
    # An earlier model's weights to start from, and each class's index there by its index here.
    start: tuple[Arrays, Mapping[int, int]] | None = None
    train_score: Callable[[Any, Any], float | None] = lambda rows, outputs: None  # the job's metric


@dataclass(frozen=True, kw_only=True)
class MemberContext(ModelContext):
    files: Mapping[str, bytes] = field(default_factory=dict)  # the model's, with its backbones among them
    cache: dict[Any, Any] = field(default_factory=dict)  # shared by all members and folds of a model
