"""Makes a model of one or more candidates: weighs them, calibrates the mix and tunes its threshold, on validation."""

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keirin.data.samples import IMAGES
from keirin.families import pretrained, traits
from keirin.metrics.scoring import Scorer, Values
from keirin.model.bundle import ENCODERS, Bundle
from keirin.model.calibration import calibrated, fit_calibration
from keirin.model.members import Opener
from keirin.nets.training.resident import ResidentDataset
from keirin.spec.records import Definition, JobSpec
from keirin_worker.chunks.validator import Validator
from keirin_worker.packing import ensembles


@dataclass(frozen=True)
class Candidate:
    definition: Definition
    epoch: int
    weights: bytes
    features: NDArray[np.float32] | None = None  # of a frozen one, if the job still has them
    backbone: bytes | None = None  # of a pretrained one


def pack(
    candidates: Sequence[Candidate],
    plan: JobSpec,
    data: ResidentDataset,
    profile: Mapping[str, Any],
    on_step: Callable[[], None],
) -> tuple[Bundle, Scorer, Values]:
    """The bundle, which has no test scores yet, and the judge of its validation predictions, and those."""
    validator = Validator(plan, data, task=profile["task"], classes=profile["classes"])

    def merit(predicted: Values) -> float:
        on_step()
        return validator.merit(predicted)

    records = [described(candidate.definition) for candidate in candidates]
    predictions = _out_of_fold(candidates, records, data, on_step)
    shares = ensembles.select(predictions, merit)
    mixed = np.sum([share * predictions[index] for index, share in shares.items()], axis=0)
    calibration = decision_weights = None
    if profile["classes"]:
        is_shifted = any(candidates[index].definition.training.class_weights == "balanced" for index in shares)
        calibration = fit_calibration(validator.scorer, mixed, with_offsets=is_shifted)
        if is_shifted:  # the offsets are to mend the probabilities, not to undo the choices that were raced
            decision_weights = np.exp(-np.array(calibration["offsets"])).tolist()
    mixed = calibrated(mixed, calibration)
    decision_weights = validator.decision_weights(mixed) or decision_weights

    # These quote cells and file names, which have no place in a model that is passed around.
    plain = {**profile, "warnings": [], "skipped": [], "duplicates": []}
    encoders = {"profile": plain, "encoders": [fold.encoder.to_json() for fold in data.folds]}
    files, members = {ENCODERS: json.dumps(encoders).encode()}, []
    for place, (index, share) in enumerate(shares.items(), start=1):
        name, chosen = "weights.safetensors" if place == 1 else f"weights-{place}.safetensors", candidates[index]
        files[name] = chosen.weights
        members.append({**records[index], "epoch": chosen.epoch, "weight": share, "weights": name})
    files |= backbones([candidates[index] for index in shares])
    image = data.folds[0].encoder.image
    description = {
        **{key: profile[key] for key in ("kind", "task", "label")},
        "image": image and {"width": image.width, "height": image.height, "channels": image.channels},
        "columns": [{"name": c["name"], "kind": c["kind"]} for c in profile["columns"] if c["role"] == "feature"],
        "classes": list(profile["classes"]),
        **{key: getattr(plan, key) for key in ("positive", "metric", "seed")},
        "members": members,
        "calibration": calibration,
        "leanings": decision_weights,
        "validation": validator.scorer.scores(mixed, needed=plan.metric, decision_weights=decision_weights),
    }
    return Bundle.create({**description, "test": {}, "baseline": {}}, files), validator.scorer, mixed


def described(definition: Definition) -> dict[str, Any]:
    member = {key: getattr(definition, key) for key in ("name", "family", "params")}
    if definition.family == pretrained.NAME:
        digest = hashlib.sha256(definition.params["backbone"].encode()).hexdigest()[:8]
        member["backbone"] = f"backbone-{digest}.safetensors"
    return member | {"training": asdict(definition.training)}


def backbones(candidates: Sequence[Candidate]) -> dict[str, bytes]:
    """A file for each backbone, however many use it. A frozen one's is the larger, since it has the weights."""
    by_size = sorted((c for c in candidates if c.backbone), key=lambda candidate: len(candidate.backbone or b""))
    return {described(c.definition)["backbone"]: c.backbone or b"" for c in by_size}


def _out_of_fold(
    candidates: Sequence[Candidate],
    records: Sequence[Mapping[str, Any]],
    data: ResidentDataset,
    on_step: Callable[[], None],
) -> list[Values]:
    encoders, device = [fold.encoder for fold in data.folds], str(data.folds[0].device)
    opener = Opener(backbones(candidates), encoders, device=device, on_step=on_step)
    by_fold, predictions = [dict(fold.validation.inputs) for fold in data.folds], []
    for candidate, member in zip(candidates, records, strict=True):
        on_step()
        parts = []
        for run, encoder, inputs in zip(opener.open(member, candidate.weights), encoders, by_fold, strict=True):
            if candidate.features is not None:
                inputs[traits.features_key(member["params"])] = candidate.features[inputs[IMAGES].rows]
            parts.append(encoder.predictions(run(inputs)))
        predictions.append(np.concatenate(parts))
    return predictions
