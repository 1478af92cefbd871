"""The commands and their flags, from click."""

import inspect
from collections.abc import Iterator

import click

from docs.generate.markdown import listed, table
from keirin_cli.main import BAD_INPUT, FAILED, INTERRUPTED, TERMINATED, main

_EXIT_CODES = {
    0: "The command has done its work.",
    FAILED: "The job failed or was cancelled, or the server failed or could not be reached.",
    BAD_INPUT: "The input was bad, or the server refused the request. One message names the cause.",
    INTERRUPTED: "Ctrl-C stopped the command. For `up`, that is the usual end, and it exits with 0.",
    TERMINATED: "SIGTERM stopped `fit`, `tune` or `watch`.",
}


def blocks() -> Iterator[str]:
    yield "# Commands"
    yield "Results go to stdout, and progress and warnings to stderr. Every command takes `--help`."
    yield "Where a command takes an id, its start will do, if no other id starts like it."
    yield table(["exit code", "meaning"], ([str(code), meaning] for code, meaning in _EXIT_CODES.items()))
    yield from _of_command(main, "keirin")


def _of_command(command: click.Command, name: str) -> Iterator[str]:
    if isinstance(command, click.Group):
        for word, inner in command.commands.items():
            yield from _of_command(inner, f"{name} {word}")
        return
    usage = command.collect_usage_pieces(click.Context(command))
    yield f"## {name}"
    yield f"```text\n{' '.join([name, *usage])}\n```"
    yield inspect.cleandoc(command.help or "")
    yield table(["flag", "default", "meaning"], (_row(one) for one in command.params if isinstance(one, click.Option)))


def _row(option: click.Option) -> list[str]:
    meaning, _, default = (option.help or "").partition("  [default: ")
    metavar = option.metavar or "CHOICE"
    if isinstance(option.type, click.Choice):
        meaning += f" The choices are {listed(option.type.choices)}."
    if option.show_default or option.envvar:
        default = f"`{option.envvar or option.default}`"
    flags = (flag if option.is_flag else f"{flag} {metavar.replace('|', ' or ')}" for flag in option.opts)
    return [listed(flags), default.removesuffix("]"), meaning]
