"""Ray Tune with ASHA: `with_ray RACE tutorial|expert`. Run it only as environments.py does, cut off from other hosts.

The tutorial's form trains with a DataLoader and reports a checkpoint every epoch. The expert's has the tuned loop,
reuses its actors, logs nothing, and saves only the weights of nets that reach the end.
"""

import os
import sys
import tempfile
from pathlib import Path

import ray
import torch
from ray import tune
from ray.tune.schedulers import ASHAScheduler

from benchmarks.speed.peers.loops import TunedLoop, TutorialLoop, score_on_test
from benchmarks.speed.peers.race import ETA, N_WORKERS, Race, write_outcome
from benchmarks.speed.peers.reading import Data, read


def as_the_tutorial(config: dict[str, str], *, race: Race, data: Data, folder: Path) -> None:
    torch.set_num_threads(1)
    loop = TutorialLoop(race, config["net"], data)
    while loop.epoch < race.max_epochs:
        score = loop.advance(data)
        with tempfile.TemporaryDirectory(dir=folder) as checkpoint:
            torch.save(loop.best_weights, Path(checkpoint, "best.pt"))
            torch.save((loop.net.state_dict(), loop.optimiser.state_dict()), Path(checkpoint, "state.pt"))
            tune.report({"score": score}, checkpoint=tune.Checkpoint.from_directory(checkpoint))


def as_an_expert(config: dict[str, str], *, race: Race, data: Data, folder: Path) -> None:
    torch.set_num_threads(1)
    loop = TunedLoop(race, config["net"], data)
    while loop.epoch < race.max_epochs:
        score = loop.advance(data)
        if loop.epoch == race.max_epochs:
            torch.save(loop.best_weights, folder / f"{loop.name}.pt")
        tune.report({"score": score})


if __name__ == "__main__":
    torch.set_num_threads(1)
    race, is_expert, folder = Race.from_command_line(), sys.argv[2] == "expert", Path.cwd()
    data = read(race)
    if is_expert:
        os.environ["TUNE_DISABLE_AUTO_CALLBACK_LOGGERS"] = "1"
    ray.init(address="local", num_cpus=N_WORKERS, num_gpus=0, include_dashboard=False, log_to_driver=not is_expert)
    scheduler = ASHAScheduler(max_t=race.max_epochs, grace_period=1, reduction_factor=ETA)
    results = tune.Tuner(
        tune.with_parameters(as_an_expert if is_expert else as_the_tutorial, race=race, data=data, folder=folder),
        param_space={"net": tune.grid_search(list(race.nets))},
        tune_config=tune.TuneConfig(metric="score", mode="max", scheduler=scheduler, reuse_actors=is_expert),
        run_config=tune.RunConfig(storage_path=str(folder / "results"), verbose=0 if is_expert else 1),
    ).fit()
    if results.errors:
        raise results.errors[0]
    finished = [result for result in results if result.metrics["training_iteration"] == race.max_epochs]
    best = max(finished, key=lambda result: result.metrics["score"])
    winner = best.config["net"]
    weights = torch.load(folder / f"{winner}.pt" if is_expert else Path(best.checkpoint.path, "best.pt"))
    epochs = [(result.config["net"], result.metrics["training_iteration"]) for result in results]
    write_outcome(winner=winner, test=score_on_test(race, winner, weights, data), epochs=epochs)
