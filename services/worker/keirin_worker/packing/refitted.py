"""Puts what a refit has trained in the place of a scored model's folds."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from keirin.data.encoding.encoder import Encoder
from keirin.model.bundle import ENCODERS, Bundle, dump_encoders
from keirin.model.members import dump_folds, weights_by_fold


def refitted(scored: Bundle, copies: Mapping[str, Sequence[bytes]], encoder: Encoder, n_rows: int) -> Bundle:
    """`copies` has the weights by member. The members' shares, the calibration and the scores stay as they are."""
    n_copies = min(map(len, copies.values()))
    files = scored.files | {ENCODERS: dump_encoders(scored.profile(), [encoder] * n_copies)}
    for member in scored.manifest.members:
        folds = [weights_by_fold(weights)[0] for weights in copies[member.name][:n_copies]]
        files[member.weights] = dump_folds("weights", folds)
    return Bundle.create(replace(scored.manifest, refit_rows=n_rows), files)
