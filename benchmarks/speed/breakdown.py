"""Where the time of `keirin fit` goes in the race on Adult."""

import json
import sys
import time
from collections.abc import Sequence
from dataclasses import replace
from statistics import median

from benchmarks.speed import environments, rounds
from benchmarks.speed.accounting import account
from benchmarks.speed.peers.race import N_WORKERS, RACES, Race
from benchmarks.speed.race_data import Written, write_adult
from benchmarks.speed.rounds import Result, column, spread
from benchmarks.speed.same_work import fit_arguments


def measure(race: Race, written: Written) -> Result:
    with rounds.scratch_folder() as scratch:
        command = [sys.executable, "-m", "benchmarks.speed.watched_fit", *fit_arguments(race, written, scratch)]
        env = environments.keirin_variables(scratch)
        env["PYTHONPATH"] = ":".join(filter(None, [env.get("PYTHONPATH"), str(environments.ROOT)]))
        launched = time.time()
        seconds, _ = rounds.timed(command, env=env, cwd=scratch)
        watched = json.loads((scratch / "watched.json").read_text())
    at, racing = watched["moments"], account(**watched["observed"], n_workers=N_WORKERS, is_warm=False)
    parts = {
        "start-up": at["uploaded"] - launched,
        "preparing": at["submitted"] - at["uploaded"],
        **racing,
        "packing": at["succeeded"] - at["submitted"] - sum(racing.values()),
        "saving and exit": launched + seconds - at["noted"],
    }
    return parts | {"all": sum(parts.values()), "chunks": len(watched["observed"]["chunks"])}


def main(arguments: Sequence[str] | None = None) -> None:
    parser = rounds.parser_of(__doc__)
    parser.add_argument("--max-epochs", type=rounds.count, default=RACES["adult"].max_epochs, help="of the race")
    parser.add_argument("--seed", type=int, default=0, help="of the first round. Each further one takes the next")
    options = parser.parse_args(arguments)
    environments.compile_sources()
    with rounds.scratch_folder() as folder:
        written, race = write_adult(folder), replace(RACES["adult"], max_epochs=options.max_epochs)
        keirin = {"keirin": lambda number: measure(replace(race, seed=options.seed + number), written)}
        runs = rounds.take_turns("breakdown", keirin, options.rounds)["keirin"]
    rows = [
        {
            "part": part,
            "seconds": spread(column(runs, part), ".2f"),
            "share": f"{median(run[part] / run['all'] for run in runs):.1%}",
        }
        for part in runs[0]
        if part not in ("chunks", "stolen")
    ]
    n_chunks = spread(column(runs, "chunks"), ".0f")
    rounds.print_table(f"Where the time goes: {n_chunks} chunks, {rounds.stolen(runs)} stolen", rows)


if __name__ == "__main__":
    main()
