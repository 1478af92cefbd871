"""What a model owes to its out-of-fold predictions: a file of them, a threshold, and the width of its intervals."""

import csv
import io
from dataclasses import replace

import numpy as np

from keirin.data.encoding.dataset import EncodedDataset
from keirin.data.profile import Profile
from keirin.metrics.thresholds import ThresholdRule
from keirin.metrics.uncertainty import Scored
from keirin.model.csv_cells import as_text
from keirin.model.manifest import Threshold
from keirin.targets import choices

_MOST_ROWS = 10_000  # that intervals are learnt from
_MOST_CELLS = 1_000_000
_N_FOLDS = 3
_MOST_PROBABILITIES = 5_000_000


def as_csv(data: EncodedDataset, validated: Scored) -> bytes | None:
    """In the order of the table's rows, or of the files' names. None for a dataset of the first release."""
    if data.rows is not None:
        first, places = "row", (data.rows + 1).tolist()
    elif data.names is not None:
        first, places = "file", list(map(as_text, data.names.tobytes().decode().split("\0")))
    else:
        return None
    scorer, predicted = validated.scorer, validated.predicted
    target = replace(scorer.target, classes=tuple(map(as_text, scorer.target.classes)))
    labels = target.listed(scorer.truth)
    classes = scorer.target.classes if predicted.size <= _MOST_PROBABILITIES else ()
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerow([first, "label", "prediction", *(as_text(f"probability_{name}") for name in classes)])
    if classes or target.is_regression:
        columns = target.columns(predicted, validated.decision_weights)
    elif target.is_multilabel:
        columns = [target.listed(target.leaning(predicted, validated.decision_weights or [0.5]))]
    else:
        columns = [[target.classes[best] for best in choices(predicted, validated.decision_weights).tolist()]]
    writer.writerows(sorted(zip(places, labels, *columns, strict=True), key=lambda row: row[0]))
    return text.getvalue().encode()


def threshold(asked: float | str, validated: Scored) -> Threshold:
    positive, rule = validated.scorer.target.positive, ThresholdRule.parse(asked)
    assert positive is not None and validated.decision_weights
    precision, recall = (validated.scores.get(name, 0.0) for name in ("precision", "recall"))
    reached = {"precision": precision, "recall": recall}.get(rule.kind, 1.0)
    shortfall = (
        f"A {rule.kind} of {rule.value:g} cannot be reached: the most on the validation rows is {reached:.3f}. "
        "The model has the threshold for that."
    )
    return Threshold(
        rule=asked,
        probability=validated.decision_weights[1 - positive],
        precision=precision,
        recall=recall,
        shortfall=shortfall if reached < rule.value - 1e-9 else None,
    )


def intervals(data: EncodedDataset, validated: Scored, profile: Profile) -> bytes:
    from keirin.model.intervals import Intervals  # only now, since its parsers would delay the first chunk

    assert data.rows is not None
    first, random = data.folds[0], np.random.RandomState(0)
    encoder, sizes = replace(first.encoder, texts=[]), [len(fold.validation.labels) for fold in data.folds]
    most = min(_MOST_ROWS, max(_MOST_CELLS // (len(encoder.numeric) + len(encoder.categorical)), 500))
    used = np.sort(random.permutation(len(data.rows))[:most])
    # The first fold has encoded all these rows: its own validation rows, and the others as its training rows.
    in_training = np.argsort(np.argsort(data.rows[sizes[0] :]))[used[used >= sizes[0]] - sizes[0]]
    inputs = {
        key: np.concatenate([first.validation.inputs[key][used[used < sizes[0]]], first.train.inputs[key][in_training]])
        for key in ("numeric", "categorical")
    }
    folds = np.repeat(np.arange(len(sizes)), sizes)[used] % 5
    if len(sizes) == 1:  # related rows tend to lie together, and must not be on both sides
        folds = np.arange(len(used)) * _N_FOLDS // len(used)
        folds = folds if profile.group or profile.order_by else random.permutation(folds)
    return Intervals.fit(encoder, inputs, validated.predicted[used], validated.scorer.truth[used], folds).dumps()
