"""The long form: `python -m tests.faults.soak --faults 100 --seed 0`.

The seed fixes the faults and their order. Where in a chunk each one lands is up to the machine.
"""

import argparse
import shutil
import signal
import tempfile
import time
from collections import Counter
from pathlib import Path
from random import Random

from tests.faults import cluster as clusters
from tests.faults.faults import FAULTS
from tests.faults.race import Race, upload

_EPOCHS_TO_SPARE = 24  # no fault begins later in a race, so that it has time to hit


def draw(n_faults, random):
    """Shuffled decks, so that every kind comes about equally often."""
    decks = (random.sample(FAULTS, len(FAULTS)) for _ in range(0, n_faults, len(FAULTS)))
    return [fault for deck in decks for fault in deck][:n_faults]


def soak(cluster, n_faults, seed):
    """Return how many races it took."""
    random, dataset = Random(seed), upload(cluster)
    undisturbed = Race(cluster, dataset).finish()
    pending, n_races = list(enumerate(draw(n_faults, random), 1)), 0
    while pending:
        race, n_races = Race(cluster, dataset, epochs_per_chunk=random.randint(1, 3)), n_races + 1
        latest = undisturbed["epochs_trained"] - _EPOCHS_TO_SPARE
        race.run_to(random.randint(1, latest // 2))
        while pending and (epoch := race.row().epochs_trained) <= latest:
            number, fault = pending.pop(0)
            print(f"{number:4} race {n_races}, after {epoch} epochs: {fault.__name__}", flush=True)
            fault(race, Random(f"{seed} {number}"))
            # A third crash would rightly fail a definition, so a chunk that has had two is let finish.
            race.run_until(lambda race=race: all(task.status == "done" or task.crashes < 2 for task in race.tasks()))
            race.run_to(min(race.row().epochs_trained + 1, undisturbed["epochs_trained"]))
        outcome = race.finish()
        assert outcome == undisturbed, f"{race.id} ended otherwise:\n{outcome}\nthan undisturbed:\n{undisturbed}"
        print(f"     race {n_races} ended as the undisturbed one", flush=True)
        with cluster.client() as client:
            client.delete(race.id)
    return n_races


def main():
    parser = argparse.ArgumentParser(description="Strike races with random faults, and compare how they end.")
    parser.add_argument("--faults", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", action="store_true", help="keep the services' logs even if all goes well")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    folder, started = Path(tempfile.mkdtemp(prefix="keirin-soak-")), time.monotonic()
    print(f"The services' logs are in {folder}.", flush=True)
    with clusters.standard(folder) as cluster:
        n_races = soak(cluster, options.faults, options.seed)
    if not options.keep:
        shutil.rmtree(folder)
    for name, count in sorted(Counter(fault.__name__ for fault in draw(options.faults, Random(options.seed))).items()):
        print(f"{count:4} {name}")
    print(f"{options.faults} faults in {n_races} races changed nothing, in {time.monotonic() - started:.0f} s.")
    print(f"The full disk was a {cluster.disk.kind}.")


if __name__ == "__main__":
    main()
