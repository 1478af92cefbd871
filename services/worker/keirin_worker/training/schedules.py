"""Learning-rate schedules. Each is a function of the step alone, so a checkpoint need hold only the epoch."""

import math

from keirin.spec.records import Training


def learning_rate(training: Training, *, step: int, steps_per_epoch: int) -> float:
    """The rate for a step, counted from 0."""
    if training.schedule == "cosine":
        assert training.epochs is not None
        progress = step / (training.epochs * steps_per_epoch)
        return training.min_lr + (training.lr - training.min_lr) * (1 + math.cos(math.pi * progress)) / 2
    if training.schedule == "step":
        return training.lr * training.gamma ** (step // steps_per_epoch // training.step_size)
    return training.lr
