"""Turns a parsed table into a dataset: its profile, its three parts and its encoder."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from keirin.data.encoded import EncodedDataset, Fold, Part
from keirin.data.encoding import Cells, encode, fit_encoder
from keirin.data.profile import Profile
from keirin.data.splits import Rows, split
from keirin.data.strangers import unknown_categories
from keirin.data.summary import Parts
from keirin.data.table import Table
from keirin.data.values import feature_cells, label_values
from keirin.errors import InputError, quoted


@dataclass(frozen=True, kw_only=True)
class PreparedDataset:
    profile: Profile
    parts: Parts
    encoded: EncodedDataset
    test: Table  # raw, so that the test score is that of the packed model on rows as a user sends them


def prepare(
    table: Table, profile: Profile, *, test: Table | None, seed: int, n_folds: int | None = None
) -> PreparedDataset:
    """With the user's own `test` table, all of `table` goes to training and validation."""
    labels = label_values(table, profile)
    cells = feature_cells(table, profile)
    rows = split(
        labels, is_quantity=profile.task == "regression", hold_out_test=test is None, seed=seed, n_folds=n_folds
    )
    warnings: list[str] = []
    if test is None:
        test = table.take(rows.test)
    else:
        test, warnings = _labelled_test_rows(test, profile)
    if not rows.folds or not len(rows.folds[0][1]) or not len(test):
        raise InputError(f"{table.source}: too few rows per class to hold any back for validation and testing.")
    if lonely := [name for name, count in profile.classes.items() if count == 1]:
        names = ", ".join(quoted(name) for name in lonely[:5]) + (", …" if len(lonely) > 5 else "")
        warnings.append(f"A class of one row is trained on but never validated: {names}.")

    folds = tuple(_fold(cells, labels, *fold, n_classes=len(profile.classes)) for fold in rows.folds)
    if not len(rows.test):
        warnings += unknown_categories(test, profile, folds[0].encoder)
    validated = np.concatenate([fold.validation.labels for fold in folds])
    parts = Parts(
        train=min(len(fold.train.labels) for fold in folds),
        validation=len(validated),
        test=len(test),
        folds=len(folds),
        validation_varies=bool(np.ptp(validated)),
        n_inputs=sum(array.shape[1] for array in folds[0].train.inputs.values()),
    )
    return PreparedDataset(
        profile=replace(profile, warnings=(*profile.warnings, *warnings)),
        parts=parts,
        encoded=EncodedDataset(folds),
        test=test,
    )


def _fold(cells: Cells, labels: NDArray[np.float64], train: Rows, validation: Rows, *, n_classes: int) -> Fold:
    train_cells = _take(cells, train)
    encoder = fit_encoder(train_cells, labels[train], n_classes=n_classes)
    return Fold(
        encoder,
        Part(encode(encoder, train_cells), labels[train]),
        Part(encode(encoder, _take(cells, validation)), labels[validation]),
    )


def _take(cells: Cells, rows: Rows) -> Cells:
    return {name: column.take(rows) for name, column in cells.items()}


def _labelled_test_rows(test: Table, profile: Profile) -> tuple[Table, list[str]]:
    feature_cells(test, profile)  # a missing column or a bad cell is refused now, not after the race
    labels = label_values(test, profile)
    labelled = np.flatnonzero(~np.isnan(labels))
    if not len(labelled):
        raise InputError(f"{test.source}: no row has a label in column {quoted(profile.label)}.")
    warnings = list(test.warnings)
    if n_unlabelled := len(labels) - len(labelled):
        warnings.append(f"{test.source}: rows with no label are not scored: {n_unlabelled:,}.")
    if profile.classes and (n_unseen := int(np.sum(labels == len(profile.classes)))):
        if n_unseen == len(labelled):
            known = ", ".join(quoted(name) for name in list(profile.classes)[:5])
            found = quoted(test.text(profile.label)[labelled[0]])
            raise InputError(f"{test.source}: no label is a class of the training file. It has {found}, not {known}.")
        warnings.append(f"{test.source}: rows of a class unseen in training count as mistakes: {n_unseen:,}.")
    return test.take(labelled), warnings
