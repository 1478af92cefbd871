"""Replays a race of any recipes on one problem, from their recorded trials."""

import pickle
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.portfolio.candidates import CANDIDATES
from benchmarks.portfolio.problems import Problem
from benchmarks.portfolio.trials import Trial
from keirin.metrics.scoring import Scorer
from keirin.model.calibration import calibrated, fit_calibration
from keirin.portfolios.recipes import TableSize
from keirin_worker.packing import ensembles


class Replay:
    def __init__(self, folder: Path) -> None:
        problem: Problem = pickle.loads((folder / "problem.pickle").read_bytes())
        profile, labels = problem.dataset.profile, problem.dataset.encoded.validation.labels
        paths = {name: folder / f"{name}.pickle" for name in CANDIDATES}
        self.trials: dict[str, Trial] = {n: pickle.loads(p.read_bytes()) for n, p in paths.items() if p.exists()}
        self.name, self.size = folder.name, TableSize.of(profile, problem.dataset.parts)
        self.table = self.name.rstrip("0123456789").removesuffix("-")  # a sample and its table count as one
        self._problem, self._validation = problem, Scorer(labels, profile.target)
        truth = labels if profile.target.is_regression else np.eye(len(profile.classes))[labels.astype(int)]
        residuals = np.stack([(trial.validation - truth).ravel() for trial in self.trials.values()], axis=1)
        # These short vectors have the residuals' lengths and angles, so any mix of them has the same squared error.
        self._residuals = dict(zip(self.trials, np.linalg.qr(residuals, mode="r").T, strict=True))
        self._error = cache(self._error_of_mix)
        self._least = min(self.error([name], ensemble=False) for name in self.trials)

    def error(self, names: Sequence[str], *, ensemble: bool) -> float:
        """On the test rows, of what the validation rows choose."""
        names = [name for name in names if name in self.trials]
        if not ensemble:
            names = [max(names, key=lambda name: max(self.trials[name].merits))]
        shares = ensembles.select([self._residuals[name] for name in names], lambda mixed: -mixed @ mixed)
        return self._error(frozenset((names[index], share) for index, share in shares.items()))

    def regret(self, names: Sequence[str], *, ensemble: bool) -> float:
        """The share of the error that the best single trial avoids. It is bounded, so no one problem can dominate."""
        error = self.error(names, ensemble=ensemble)
        return (error - self._least) / max(error, self._least)

    def _error_of_mix(self, shares: frozenset[tuple[str, float]]) -> float:
        test = sum(share * self.trials[name].test for name, share in shares)
        if self.size.n_outputs > 1:
            validation = sum(share * self.trials[name].validation for name, share in shares)
            test = calibrated(test, fit_calibration(self._validation, validation, with_offsets=False))
        return self._problem.test_error(test)
