"""The states of jobs, definitions, datasets, models and tasks, spelled as the API and the tables spell them."""

from enum import StrEnum, auto


class JobStatus(StrEnum):
    QUEUED = auto()
    RUNNING = auto()
    PAUSED = auto()
    SUCCEEDED = auto()
    FAILED = auto()
    CANCELLED = auto()


class DefinitionStatus(StrEnum):
    WAITING = auto()
    TRAINING = auto()
    COMPLETED = auto()
    PRUNED = auto()
    FAILED = auto()
    CANCELLED = auto()


class DatasetStatus(StrEnum):
    PREPARING = auto()
    READY = auto()
    FAILED = auto()


class ModelStatus(StrEnum):
    PACKING = auto()
    READY = auto()
    FAILED = auto()


class TaskStatus(StrEnum):
    PENDING = "owed"  # as the tables spell it
    LEASED = auto()
    DONE = auto()


ENDED_JOB = (JobStatus.SUCCEEDED, JobStatus.FAILED, JobStatus.CANCELLED)
LIVE_DEFINITION = (DefinitionStatus.WAITING, DefinitionStatus.TRAINING)
OPEN_TASK = (TaskStatus.PENDING, TaskStatus.LEASED)
