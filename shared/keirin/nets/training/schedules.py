"""Learning-rate schedules. Each is a function of the step alone, so a checkpoint need hold only the epoch."""

import math

from keirin.plugins.definition import Training


def learning_rate(training: Training, *, step: int, steps_per_epoch: int) -> float:
    """The rate for a step, counted from 0."""
    n_steps = training.epochs * steps_per_epoch
    n_warmup = int(training.warmup * n_steps)
    if step < n_warmup:
        return training.lr * (step + 1) / n_warmup
    if training.schedule == "coslog4":  # four waves from 0 and back, each twice as long as the one before
        progress = (step + 0.5 - n_warmup) / (n_steps - n_warmup)
        return training.lr * (1 - math.cos(math.tau * math.log2(1 + 15 * progress))) / 2
    if training.schedule in ("cosine", "linear"):
        progress = (step - n_warmup) / (n_steps - n_warmup)
        left = (1 + math.cos(math.pi * progress)) / 2 if training.schedule == "cosine" else 1 - progress
        return training.min_lr + (training.lr - training.min_lr) * left
    if training.schedule == "step":
        return training.lr * training.gamma ** (step // steps_per_epoch // training.step_size)
    return training.lr
