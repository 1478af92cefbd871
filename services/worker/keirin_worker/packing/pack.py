"""Makes a model of one or more definitions: weighs them, calibrates the mix and tunes its threshold, on validation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import msgspec
import numpy as np

from keirin import tensorfile
from keirin.data.encoding.dataset import EncodedDataset
from keirin.data.profile import Profile
from keirin.metrics.scoring import Values
from keirin.metrics.uncertainty import Scored
from keirin.model.bundle import COLUMNS, ENCODERS, INTERVALS, Bundle, dump_encoders
from keirin.model.calibration import calibrated, fit_calibration
from keirin.model.manifest import Feature, ImageSize, Manifest, Member, Origin
from keirin.model.members import PREDICTED, Opener, by_fold, dump_folds
from keirin_worker.chunks.learner_factory import LearnerFactory
from keirin_worker.chunks.setup import Setup
from keirin_worker.chunks.validator import Validator
from keirin_worker.packing import ensembles, validation


@dataclass(frozen=True)
class Contender:
    """A trained definition that may become a member."""

    member: Member
    files: dict[str, bytes]  # its weights, and any backbones
    predicted: Values | None  # for the validation part. Weights that version 0.1 stored lack them
    cost: float = 0.0  # the share of the time that is left which its refit would take

    @classmethod
    def of(cls, factory: LearnerFactory, epoch: int, weights: bytes) -> Self:
        definition, backbone = factory.setup.definition, next((file.name for file in factory.backbones), None)
        member = Member(
            **definition.settings(), epoch=epoch, weight=1.0, weights=f"weights of {definition.name}", backbone=backbone
        )
        arrays, header = tensorfile.loads("weights", weights)
        predicted = arrays.pop(PREDICTED, None)
        files = {member.weights: dump_folds("weights", by_fold(arrays, header))}
        files |= factory.backbone_contents()
        return cls(member, files, predicted)


def pack(contenders: Sequence[Contender], setup: Setup, profile: Profile, origin: Origin) -> tuple[Bundle, Scored]:
    """The bundle, which has no test scores yet, and its validation predictions."""
    plan, data = setup.plan, setup.data
    validator = Validator(plan, data, setup.target)

    def merit(predicted: Values) -> float:
        setup.on_step()
        return validator.merit(predicted)

    predictions = [_out_of_fold(one, setup) if one.predicted is None else one.predicted for one in contenders]
    shares = ensembles.select(predictions, merit, [one.cost for one in contenders])
    chosen = [contenders[index] for index in shares]
    mixed = np.sum([share * predictions[index] for index, share in shares.items()], axis=0)
    calibration = decision_weights = None
    if not setup.target.is_regression:
        is_shifted = any(one.member.training["class_weights"] == "balanced" for one in chosen)
        calibration = fit_calibration(validator.scorer, mixed, with_offsets=is_shifted)
        if is_shifted:  # the offsets are to mend the probabilities, not to undo the choices that were raced
            decision_weights = np.exp(-np.array(calibration.offsets)).tolist()
    mixed = calibrated(mixed, calibration, setup.target)
    decision_weights = validator.decision_weights(mixed) or decision_weights
    validated = Scored(validator.scorer, mixed, decision_weights)
    files, members = _files_of_data(data, validated, profile), []
    for place, (one, share) in enumerate(zip(chosen, shares.values(), strict=True), start=1):
        name = "weights.safetensors" if place == 1 else f"weights-{place}.safetensors"
        files[name] = one.files[one.member.weights]
        members.append(replace(one.member, weight=share, weights=name))
    weights = {one.member.weights for one in chosen}
    files |= {name: content for name, content in _files(chosen).items() if name not in weights}
    image = data.folds[0].encoder.image
    manifest = Manifest(
        kind=profile.kind,
        image=ImageSize.of(image) if image else None,
        task=profile.task,
        label=profile.label,
        columns=[Feature(name=column.name, kind=column.kind) for column in profile.features],
        classes=list(profile.classes),
        positive=plan.positive,
        separator=setup.target.separator if setup.target.is_multilabel else None,
        metric=plan.metric,
        seed=plan.seed,
        members=members,
        calibration=calibration,
        decision_weights=decision_weights,
        validation=validator.scorer.scores(mixed, needed=plan.metric, decision_weights=decision_weights),
        threshold=validation.threshold(plan.threshold, validated) if plan.threshold else None,
        increasing=list(plan.increasing),
        decreasing=list(plan.decreasing),
        made=origin,
    )
    return Bundle.create(manifest, files), validated


def _files_of_data(data: EncodedDataset, validated: Scored, profile: Profile) -> dict[str, bytes]:
    files = {ENCODERS: dump_encoders(profile, (fold.encoder for fold in data.folds))}
    if data.summaries:
        files[COLUMNS] = msgspec.json.encode(data.summaries)
    if profile.target.is_regression and data.rows is not None:
        files[INTERVALS] = validation.intervals(data, validated, profile)
    return files


def _files(contenders: Sequence[Contender]) -> dict[str, bytes]:
    """A file for each backbone, however many use it. A frozen one's is the larger, since it has the weights."""
    return dict(sorted((file for one in contenders for file in one.files.items()), key=lambda file: len(file[1])))


def _out_of_fold(one: Contender, setup: Setup) -> Values:
    encoders = [fold.encoder for fold in setup.data.folds]
    runs = Opener(one.files, encoders, setup.target, device=setup.device, on_step=setup.on_step).open(one.member)
    return np.concatenate([run(dict(fold.validation.inputs)) for run, fold in zip(runs, setup.data.folds, strict=True)])
