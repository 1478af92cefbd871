"""Optuna with its halving pruner, in forked workers: `with_optuna RACE tutorial|expert`.

The tutorial's form shares a study through SQLite and trains with a DataLoader. The expert's has a journal file and the
tuned loop.
"""

import multiprocessing
import sys

import optuna
import torch
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.trial import TrialState

from benchmarks.speed.peers.loops import TunedLoop, TutorialLoop, score_on_test
from benchmarks.speed.peers.race import ETA, N_WORKERS, Race, write_outcome
from benchmarks.speed.peers.reading import read


def open_study() -> optuna.Study:
    return optuna.create_study(
        study_name="race",
        storage=JournalStorage(JournalFileBackend("study.log")) if is_expert else "sqlite:///study.db",
        sampler=optuna.samplers.RandomSampler(),  # never asked: a trial's number picks its net
        pruner=optuna.pruners.SuccessiveHalvingPruner(min_resource=1, reduction_factor=ETA),
        direction="maximize",
        load_if_exists=True,
    )


def objective(trial: optuna.Trial) -> float:
    # Not `enqueue_trial`: on SQLite, two workers now and then take the same waiting trial.
    if trial.number >= len(names):
        raise optuna.TrialPruned
    name = names[trial.number]
    loop = (TunedLoop if is_expert else TutorialLoop)(race, name, data)
    while loop.epoch < race.max_epochs:
        trial.report(loop.advance(data), loop.epoch)
        if loop.epoch < race.max_epochs and trial.should_prune():
            raise optuna.TrialPruned
    torch.save(loop.best_weights, f"{name}.pt")
    return loop.best_score


def work(_: int) -> None:
    begun = (TrialState.RUNNING, TrialState.PRUNED, TrialState.COMPLETE)
    open_study().optimize(objective, callbacks=[optuna.study.MaxTrialsCallback(len(race.nets), states=begun)])


if __name__ == "__main__":
    torch.set_num_threads(1)
    race, is_expert = Race.from_command_line(), sys.argv[2] == "expert"
    data, names = read(race), list(race.nets)
    if is_expert:
        optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = open_study()
    with multiprocessing.get_context("fork").Pool(N_WORKERS) as pool:
        pool.map(work, range(N_WORKERS), chunksize=1)
    winner = names[study.best_trial.number]
    test = score_on_test(race, winner, torch.load(f"{winner}.pt"), data)
    write_outcome(
        winner=winner,
        test=test,
        epochs=[(name, trial.last_step) for name, trial in zip(names, study.trials, strict=False)],
    )
