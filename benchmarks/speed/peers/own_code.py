"""Optuna or Ray Tune racing examples/tune_pytorch.py: `own_code optuna|ray DEFINITIONS MAX_EPOCHS`.

Each gives the script a stand-in for Keirin's run. Neither pauses, so each saves only its finalists' weights.
Run Ray only as environments.py does, cut off from other hosts.
"""

import copy
import json
import multiprocessing
import os
import sys
from pathlib import Path

import torch
import tune_pytorch

from benchmarks.speed.peers.race import ETA, N_WORKERS


class Run:
    device = "cpu"

    def __init__(self, params, max_epochs, report, out):
        self.params, self.max_epochs, self._report, self._out = params, max_epochs, report, out
        self._best = (-1.0, None)

    def epochs(self, net, **_):
        self._net = net
        for self._epoch in range(1, self.max_epochs + 1):  # noqa: B020
            yield self._epoch

    def report(self, accuracy, **_):
        if (score := float(accuracy)) > self._best[0]:
            self._best = score, copy.deepcopy(self._net.state_dict())
        if self._epoch == self.max_epochs:
            torch.save(self._best[1], self._out)
        self._report(self._best[0], self._epoch)


def optuna_study():
    import optuna
    from optuna.storages.journal import JournalFileBackend, JournalStorage

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    return optuna.create_study(
        study_name="race",
        storage=JournalStorage(JournalFileBackend("study.log")),
        sampler=optuna.samplers.RandomSampler(),  # never asked: a trial's number picks its parameters
        pruner=optuna.pruners.SuccessiveHalvingPruner(min_resource=1, reduction_factor=ETA),
        direction="maximize",
        load_if_exists=True,
    )


def optuna_worker(_):
    import optuna

    def objective(trial):
        def report(score, epoch):
            trial.report(score, epoch)
            if epoch < max_epochs and trial.should_prune():
                raise optuna.TrialPruned

        if trial.number >= len(definitions):
            raise optuna.TrialPruned
        tune_pytorch.train(run := Run(definitions[trial.number], max_epochs, report, f"{trial.number}.pt"))
        return run._best[0]

    optuna_study().optimize(objective, callbacks=[optuna.study.MaxTrialsCallback(len(definitions), states=None)])


def with_optuna():
    study = optuna_study()
    torch.optim.AdamW([torch.zeros(1)])  # the first optimiser imports much, which the forked workers then share
    with multiprocessing.get_context("fork").Pool(N_WORKERS) as pool:
        pool.map(optuna_worker, range(N_WORKERS), chunksize=1)
    return study.best_value, sum(trial.last_step or 0 for trial in study.trials)


def ray_trial(config, max_epochs, folder):
    from ray import tune

    torch.set_num_threads(1)
    out = folder / f"{tune.get_context().get_trial_id()}.pt"
    tune_pytorch.train(Run(config["params"], max_epochs, lambda score, _: tune.report({"score": score}), out))


def with_ray():
    import ray
    from ray import tune

    os.environ["TUNE_DISABLE_AUTO_CALLBACK_LOGGERS"] = "1"
    ray.init(address="local", num_cpus=N_WORKERS, num_gpus=0, include_dashboard=False, log_to_driver=False)
    scheduler = tune.schedulers.ASHAScheduler(max_t=max_epochs, grace_period=1, reduction_factor=ETA)
    results = tune.Tuner(
        tune.with_parameters(ray_trial, max_epochs=max_epochs, folder=Path.cwd()),
        param_space={"params": tune.grid_search(definitions)},
        tune_config=tune.TuneConfig(metric="score", mode="max", scheduler=scheduler, reuse_actors=True),
        run_config=tune.RunConfig(storage_path=str(Path.cwd() / "results"), verbose=0),
    ).fit()
    if results.errors:
        raise results.errors[0]
    return results.get_best_result().metrics["score"], sum(result.metrics["training_iteration"] for result in results)


if __name__ == "__main__":
    torch.set_num_threads(1)
    definitions, max_epochs = json.loads(sys.argv[2]), int(sys.argv[3])
    score, n_epochs = {"optuna": with_optuna, "ray": with_ray}[sys.argv[1]]()
    Path("outcome.json").write_text(json.dumps({"epochs": n_epochs, "score": score}))
