"""Turns a parsed table into a dataset: its profile, its three parts and its encoder."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from keirin.data.cells.table import Table
from keirin.data.cells.values import feature_cells, label_truth, label_values, no_known_class, split_keys
from keirin.data.cells.weights import mean_of_one, row_weights, written_weights
from keirin.data.encoding.dataset import EncodedDataset, EncodedFold
from keirin.data.encoding.fit import fit_encoders
from keirin.data.encoding.raw_inputs import input_key
from keirin.data.encoding.spellings import odd_spellings, of_known
from keirin.data.encoding.summaries import summarise
from keirin.data.encoding.transform import encode_parts
from keirin.data.encoding.unknown_categories import unknown_categories
from keirin.data.options import DatasetOptions
from keirin.data.profile import Profile, Summary
from keirin.data.profiling.copies import originals, tested_copies_warnings
from keirin.data.split_sizes import SplitSizes
from keirin.data.splits import Split, split, split_by_group, split_by_time
from keirin.errors import InputError, quoted
from keirin.plugins import Part

_FEWEST_SCORED = 10  # rows of the rarer of two classes


@dataclass(frozen=True, kw_only=True)
class PreparedDataset:
    profile: Profile
    parts: SplitSizes
    encoded: EncodedDataset
    test: Table | None  # raw, so that the test score is that of the packed model on rows as a user sends them


def prepare(
    table: Table, profile: Profile, options: DatasetOptions = DatasetOptions(), *, test: Table | None = None
) -> PreparedDataset:
    """With the user's own `test` table, or with `no_test`, all of `table` goes to training and validation."""
    labels = label_values(table, profile)
    rows = _split(table, profile, labels, options, hold_out_test=test is None and not options.no_test)
    warnings: list[str] = []
    if test is not None:
        test, warnings = _labelled_test_rows(test, profile)
    warnings += _class_warnings(profile, labels, rows)
    encoded = _encoded(table, profile, labels, rows)
    folds = encoded.folds
    if test is not None:
        warnings += unknown_categories(test, profile, folds[0].encoder).values()
        warnings += tested_copies_warnings(table, test, profile)
    elif len(rows.test):
        test = table.take(rows.test)
    if test is not None:
        row_weights(test, profile)  # bad ones are refused now, not after the race
    validated = np.concatenate([fold.validation.labels for fold in folds])
    tested = validated[:0] if test is None else label_values(test, profile)
    warnings += _too_few_warnings(profile, validated, tested)
    quantities = np.concatenate([labels, tested]) if profile.target.is_regression else labels[:0]
    counted = np.concatenate([_with_weight(fold.validation) for fold in folds])
    inputs = folds[0].train.inputs
    lengths = {name: float(inputs[input_key(kind, name)].lengths().mean()) for name, kind in profile.contents.items()}
    parts = SplitSizes(
        train=min(len(fold.train.labels) for fold in folds),
        validation=len(validated),
        test=0 if test is None else len(test),
        folds=len(folds),
        validation_varies=bool(np.ptp(counted)),
        n_inputs=sum(folds[0].train.inputs[name].shape[1] for name in ("numeric", "categorical")),
        label_skew=_label_skew(folds) if profile.target.is_regression else 0.0,
        has_negative_label=bool((quantities < 0).any()),
        has_zero_label=bool((quantities == 0).any()),
        mean_bytes=next(map(lengths.get, profile.text_columns), 0) or 0,
        mean_lengths=lengths,
    )
    return PreparedDataset(
        profile=replace(profile, warnings=(*profile.warnings, *warnings)),
        parts=parts,
        encoded=encoded,
        test=test,
    )


def _label_skew(folds: tuple[EncodedFold, ...]) -> float:
    encoder, signs = folds[0].encoder, {fold.encoder.label_sign for fold in folds}
    skewness = float(np.mean(((folds[0].train.labels - encoder.label_mean) / encoder.label_scale) ** 3))
    return encoder.label_sign * skewness if len(signs) == 1 and np.isfinite(skewness) else 0.0


def _with_weight(part: Part) -> NDArray[np.float64]:
    return part.labels if part.weights is None else part.labels[part.weights > 0]


def _split(
    table: Table, profile: Profile, labels: NDArray[np.float64], options: DatasetOptions, *, hold_out_test: bool
) -> Split:
    keys = groups_of(table, profile) if profile.copies else split_keys(table, profile, ~np.isnan(labels))
    is_regression = profile.target.is_regression
    if keys is None:
        rows = split(labels, options, is_regression=is_regression, hold_out_test=hold_out_test)
        lack = "rows per class"
    elif not profile.order_by:
        rows = split_by_group(labels, keys, options, is_regression=is_regression, hold_out_test=hold_out_test)
        lack = f"groups in column {quoted(profile.group)}" if profile.group else "different rows"
    else:
        rows = split_by_time(labels, keys, hold_out_test=hold_out_test)
        lack = f"different times in column {quoted(profile.order_by)}"
    if not rows.is_whole(hold_out_test):
        purpose = "validation and testing" if hold_out_test else "validation"
        advice = " --no-test needs fewer." if rows.is_whole(needs_test=False) else ""
        raise InputError(f"{table.source}: too few {lack} to hold any back for {purpose}.{advice}")
    return rows


def groups_of(table: Table, profile: Profile) -> NDArray[np.float64] | None:
    """A number for each row, shared by rows that are no independent evidence. None if all are."""
    if profile.copies:
        return originals(table, profile).astype(np.float64)
    has_groups = profile.group and profile.group in table.names
    return split_keys(table, profile, np.zeros(len(table), bool)) if has_groups else None


def _too_few_warnings(profile: Profile, validated: NDArray[np.float64], tested: NDArray[np.float64]) -> list[str]:
    if profile.task != "binary":
        return []
    counts = np.bincount((tested if len(tested) else validated).astype(np.int64), minlength=2)[:2]
    if (count := int(counts.min())) >= _FEWEST_SCORED:
        return []
    advice = " Until then, --no-test scores on all that there are." if len(tested) else ""
    return [
        f"The {'test' if len(tested) else 'validation'} part has only {count} row{'s' * (count != 1)} of class "
        f"{quoted(list(profile.classes)[counts.argmin()])}, so its score is largely chance. Add rows of that class."
        + advice
    ]


def _class_warnings(profile: Profile, labels: NDArray[np.float64], rows: Split) -> list[str]:
    if profile.target.is_regression or profile.target.is_multilabel:
        return []
    trained, validated = np.zeros((2, len(profile.classes)), bool)
    for train, validation in rows.folds:
        trained[labels[train].astype(np.int64)] = validated[labels[validation].astype(np.int64)] = True
    subject = "In this split, a class" if profile.group or profile.order_by or profile.copies else "A class of one row"
    warnings = []
    for fate, chosen in (("trained on but never validated", trained & ~validated), ("never trained on", ~trained)):
        if names := [quoted(name) for name, is_chosen in zip(profile.classes, chosen, strict=True) if is_chosen]:
            warnings.append(f"{subject} is {fate}: {', '.join(names[:5])}{', …' * (len(names) > 5)}.")
    return warnings


def _encoded(table: Table, profile: Profile, labels: NDArray[np.float64], rows: Split) -> EncodedDataset:
    weights, learnt = _weights(table, profile, rows), np.concatenate(rows.folds[0])
    cells, summaries = feature_cells(table, profile), dict[str, Summary]()
    spellings: dict[str, dict[str, str]] = {}

    def note(name: str, column: Any) -> None:
        summaries[name] = summarise(column := column.take(learnt))
        if isinstance(column, pa.Array):
            spellings[name] = odd_spellings(table.column(name).take(learnt), column)

    encoders = fit_encoders(cells, labels, [train for train, _ in rows.folds], target=profile.target, on_column=note)
    for name, odd in spellings.items():
        known = {word for encoder in encoders for c in encoder.categorical if c.name == name for word in c.categories}
        summaries[name] = replace(summaries[name], spellings=of_known(odd, known))
    wanted = [(encoder, part) for encoder, fold in zip(encoders, rows.folds, strict=True) for part in fold]
    truth = label_truth(table, profile)[0] if profile.target.is_multilabel else labels
    parts = [
        Part(inputs, truth[part], weighted)
        for inputs, (_, part), weighted in zip(encode_parts(wanted, cells), wanted, weights, strict=True)
    ]
    folds = tuple(map(EncodedFold, encoders, parts[::2], parts[1::2]))
    return EncodedDataset(folds, summaries=summaries, rows=np.concatenate([validated for _, validated in rows.folds]))


def _weights(table: Table, profile: Profile, rows: Split) -> list[NDArray[np.float64] | None]:
    """Of each fold's training rows, then its validation rows. The latter are scored together, so share one scale."""
    weights = written_weights(table, profile)
    if weights is None:
        return [None for fold in rows.folds for _ in fold]
    where = f"{table.source}, column {quoted(profile.weight)}"
    validated = np.concatenate([validation for _, validation in rows.folds])
    scaled = np.zeros_like(weights)
    scaled[validated] = mean_of_one(weights[validated], f"{where}, in the validation rows")
    return [
        part
        for train, validation in rows.folds
        for part in (mean_of_one(weights[train], f"{where}, in the training rows"), scaled[validation])
    ]


def _labelled_test_rows(test: Table, profile: Profile) -> tuple[Table, list[str]]:
    for _ in feature_cells(test, profile).values():
        pass  # a missing column or a bad cell is refused now, not after the race
    labels = label_values(test, profile)
    labelled = np.flatnonzero(~np.isnan(labels))
    if not len(labelled):
        raise InputError(f"{test.source}: no row has a label in column {quoted(profile.label)}.")
    warnings = list(test.warnings)
    if profile.weight and written_weights(test, profile) is None:
        warnings.append(f"{test.source} has no column {quoted(profile.weight)}, so its rows count equally.")
    if n_unlabelled := len(labels) - len(labelled):
        warnings.append(f"{test.source}: rows with no label are not scored: {n_unlabelled:,}.")
    if n_unseen := int(label_truth(test, profile)[1].sum()):
        if n_unseen == len(labelled) and not profile.target.is_multilabel:
            raise no_known_class(test, profile, int(labelled[0]))
        warnings.append(f"{test.source}: {profile.target.on_unseen}: {n_unseen:,}.")
    return test.take(labelled), warnings


def all_rows(table: Table, profile: Profile) -> EncodedDataset:
    """One fold that trains on every labelled row. A learner needs a validation part too, and gets one of those rows."""
    labels, weights = label_values(table, profile), written_weights(table, profile)
    rows = np.flatnonzero(~np.isnan(labels))
    one = rows[[0 if weights is None else int(weights[rows].argmax())]]
    return _encoded(table, profile, labels, Split(((rows, one),), test=rows[:0]))
