"""Makes a model of one or more candidates: weighs them, calibrates the mix and tunes its threshold, on validation."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from keirin.metrics.scoring import Values
from keirin.model.bundle import ENCODERS, Bundle
from keirin.model.calibration import calibrated, fit_calibration
from keirin.model.members import open_member
from keirin.spec.records import Definition, JobSpec
from keirin_worker import ensembles
from keirin_worker.judging import Validator
from keirin_worker.training.resident import ResidentDataset


@dataclass(frozen=True)
class Candidate:
    definition: Definition
    epoch: int
    weights: bytes


def pack(
    candidates: Sequence[Candidate],
    plan: JobSpec,
    data: ResidentDataset,
    profile: Mapping[str, Any],
    on_step: Callable[[], None],
) -> Bundle:
    """The bundle has no test scores yet."""
    validator = Validator(plan, data, task=profile["task"], classes=profile["classes"])

    def merit(predicted: Values) -> float:
        on_step()
        return validator.merit(predicted)

    predictions = [_out_of_fold(candidate, data, on_step) for candidate in candidates]
    shares = ensembles.select(predictions, merit)
    mixed = np.sum([share * predictions[index] for index, share in shares.items()], axis=0)
    calibration = leanings = None
    if profile["classes"]:
        is_shifted = any(candidates[index].definition.training.class_weights == "balanced" for index in shares)
        calibration = fit_calibration(validator.judge, mixed, with_offsets=is_shifted)
        if is_shifted:  # the offsets are to mend the probabilities, not to undo the choices that were raced
            leanings = np.exp(-np.array(calibration["offsets"])).tolist()
    mixed = calibrated(mixed, calibration)
    leanings = validator.leanings(mixed) or leanings

    # Warnings quote cells and file names, which have no place in a model that is passed around.
    encoders = {"profile": {**profile, "warnings": []}, "encoders": [fold.encoder.to_json() for fold in data.folds]}
    files, members = {ENCODERS: json.dumps(encoders).encode()}, []
    for place, (index, share) in enumerate(shares.items(), start=1):
        name, chosen = "weights.safetensors" if place == 1 else f"weights-{place}.safetensors", candidates[index]
        files[name] = chosen.weights
        described = {key: value for key, value in asdict(chosen.definition).items() if key != "heat"}
        members.append({**described, "epoch": chosen.epoch, "weight": share, "weights": name})
    description = {
        **{key: profile[key] for key in ("task", "label")},
        "classes": list(profile["classes"]),
        **{key: getattr(plan, key) for key in ("positive", "metric", "seed")},
        "members": members,
        "calibration": calibration,
        "leanings": leanings,
        "validation": validator.judge.scores(mixed, needed=plan.metric, leanings=leanings),
    }
    return Bundle.create({**description, "test": {}, "baseline": {}}, files)


def _out_of_fold(candidate: Candidate, data: ResidentDataset, on_step: Callable[[], None]) -> Values:
    on_step()
    runs = open_member(asdict(candidate.definition), candidate.weights, [fold.shape for fold in data.folds])
    parts = [fold.encoder.predictions(run(fold.validation.inputs)) for run, fold in zip(runs, data.folds, strict=True)]
    return np.concatenate(parts)
