"""Every speed benchmark that runs on the CPU, one after another."""

import argparse
from pathlib import Path

from benchmarks.speed import breakdown, chunks, own_code, rounds, same_work, start_up, time_to_quality

QUICK = ["keirin", "floor", "optuna-expert"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("--short", action="store_true", help="a form of about ten minutes")
    parser.add_argument("--tables", type=Path, help="the folder of the tables. Without it, what needs them is left out")
    rounds.add_peers_option(parser)
    options = parser.parse_args()
    peers, tables = ["--peers", str(options.peers)], ["--tables", str(options.tables)] if options.tables else []
    once = ["--rounds", "1"] if options.short else []

    if options.short:
        same_work.main([*peers, "--races", "adult", "--only", *QUICK, "optuna-tutorial", "ray-expert"])
        same_work.main([*peers, "--races", "fashion-mnist", "--images", "5000", "--only", *QUICK])
    else:
        same_work.main(peers)
    own_code.main([*peers, *once])
    breakdown.main(once)
    chunks.main(once)
    start_up.main([*tables, *(["--rounds", "3"] if options.short else [])])
    if tables:
        few = ["--names", "adult", "--budgets", "15"] if options.short else []
        time_to_quality.main([*peers, *tables, *once, *few])
    else:
        print("Time to quality is left out: it needs --tables.")


if __name__ == "__main__":
    main()
