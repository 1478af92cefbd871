"""The floor: halving in a forked pool, with the tuned loop, state passed on only at rungs, and no framework."""

import multiprocessing
import pickle

import torch

from benchmarks.speed.peers.loops import TunedLoop, score_on_test
from benchmarks.speed.peers.race import ETA, N_WORKERS, Race, write_outcome
from benchmarks.speed.peers.reading import read


def train_until(name: str, state: bytes | None, stop: int) -> tuple[float, bytes]:
    loop = pickle.loads(state) if state else TunedLoop(race, name, data)
    while loop.epoch < stop:
        loop.advance(data)
    return loop.best_score, pickle.dumps(loop)


def cost(name: str) -> int:
    return race.multiplications(race.nets[name], data.train.inputs.shape[1], data.n_classes)


if __name__ == "__main__":
    torch.set_num_threads(1)
    race = Race.from_command_line()
    data = read(race)
    alive, scores, states, epochs = list(race.nets), {}, {}, {}
    with multiprocessing.get_context("fork").Pool(N_WORKERS) as pool:
        for stop in race.stops:
            alive.sort(key=cost, reverse=True)  # the longest first, so that both workers end together
            results = pool.starmap(train_until, [(name, states.get(name), stop) for name in alive], chunksize=1)
            for name, (score, state) in zip(alive, results, strict=True):
                scores[name], states[name], epochs[name] = score, state, stop
            alive = sorted(alive, key=scores.get, reverse=True)[: -(-len(alive) // ETA)]
    winner, weights = alive[0], pickle.loads(states[alive[0]]).best_weights
    torch.save(weights, "winner.pt")
    write_outcome(winner=winner, test=score_on_test(race, winner, weights, data), epochs=list(epochs.items()))
