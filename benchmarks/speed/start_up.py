"""How long the command takes to start, over what Python and torch alone take."""

import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from benchmarks.speed import environments, rounds
from benchmarks.speed.rounds import Result, column, spread

SPEC = "definitions: [{params: {widths: [16]}}]\n"


def run(command: Sequence[object], _: int) -> Result:
    with rounds.scratch_folder() as scratch:
        (scratch / "spec.yaml").write_text(SPEC)
        return {"seconds": rounds.timed(command, env=environments.keirin_variables(scratch), cwd=scratch)[0]}


def main(arguments: Sequence[str] | None = None) -> None:
    parser = rounds.parser_of(__doc__, ["help", "fit"], n_rounds=7)
    parser.add_argument("--tables", type=Path, help="the folder that holds titanic.csv")
    options = parser.parse_args(arguments)
    environments.compile_sources()

    cases = {}
    if "help" in options.only:
        cases["keirin --help"] = (["--help"], "pass")
    if "fit" in options.only and options.tables:
        titanic = options.tables.resolve() / "titanic.csv"
        cases["keirin fit"] = (["fit", titanic, "--label", "Survived", "--spec", "spec.yaml"], "import torch")
    elif "fit" in options.only:
        print("The start of keirin fit is left out: it needs --tables.\n")

    rows = []
    for name, (words, code) in cases.items():
        commands = {name: [environments.KEIRIN, *words], code: [sys.executable, "-c", code]}
        contenders = {key: partial(run, command) for key, command in commands.items()}
        ours, bare = rounds.take_turns("start-up", contenders, options.rounds).values()
        rows.append(
            {
                "command": f"`{name}`",
                "seconds": spread(column(ours, "seconds"), ".3f"),
                "beside": f'`python -c "{code}"`',
                "its seconds": spread(column(bare, "seconds"), ".3f"),
                "ratio": rounds.ratio(ours, bare),
                "stolen": rounds.stolen(ours + bare),
            }
        )
    rounds.print_table("Start-up", rows)


if __name__ == "__main__":
    main()
