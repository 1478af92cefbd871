"""The commands, each imported only when it is run. A test holds the summaries to the commands' own."""

from collections.abc import Iterator, Mapping
from importlib import import_module
from keyword import iskeyword

import click

from keirin.runtime import system

# A command's name, its module, and what `keirin --help` says of it.
LISTED = {
    "fit": ("fit", "Race models on DATA and save the winner."),
    "tune": ("tune", "Race your own training function and save the best parameters."),
    "predict": ("models", "Predict for each row or file of DATA, as CSV."),
    "evaluate": ("models", "Score MODEL, a folder or an id, on labelled DATA."),
    "compare": ("models", "Tell whether one model is better than another, on labelled DATA."),
    "inspect": ("inspecting", "Show how DATA is read, without training."),
    "export": ("export", "Save MODEL as an ONNX graph, or for MLflow."),
    "serve": ("serve", "Answer predictions of MODEL over HTTP, with no other service."),
    "doctor": ("doctor", "Check this machine: devices, libraries, database, broker and blobs."),
    "up": ("services", "Run the API and all workers on 127.0.0.1, until Ctrl-C."),
    "api": ("services", "Run the HTTP API alone."),
    "worker": ("services", "Run workers alone: a process for each queue, and --workers for train."),
    "flower": ("services", "Run Flower alone, for the user keirin with KEIRIN_FLOWER_PASSWORD."),
    "jobs": ("lists", "List jobs, newest first."),
    "datasets": ("lists", "List datasets, newest first."),
    "models": ("lists", "List models, newest first."),
    "status": ("jobs", "Show a job and its leaderboard."),
    "watch": ("jobs", "Follow a job until it ends."),
    "logs": ("jobs", "Print a job's events, one line each."),
    "pause": ("jobs", "Pause a job."),
    "resume": ("jobs", "Let a paused job go on."),
    "cancel": ("jobs", "End a job for good."),
    "update": ("jobs", "Rename a job, dataset or model, or change a job's tags or priority."),
    "delete": ("jobs", "Delete jobs, datasets or models."),
    "download": ("jobs", "Save a model, or a job's model or result, as a folder."),
    "pack": ("jobs", "Make a model of a job's best definition so far, or of another."),
    "import": ("jobs", "Put a model's folder or zip on a server."),
    "alias": ("aliases", "Give a model a stable name, move it, and roll it back."),
    "whoami": ("jobs", "Show the token's owner, its scopes and the secret that signs webhooks."),
    "token": ("tokens", "Create, list and revoke API tokens."),
}
_NEED_POSIX = ("fit", "tune", "serve", "services", "tokens")  # modules


class Commands(Mapping[str, click.Command]):
    def __getitem__(self, name: str) -> click.Command:
        if LISTED[name][0] in _NEED_POSIX:
            system.require_posix(f"`keirin {name}`")
        command: click.Command = getattr(import_module(f"keirin_cli.{LISTED[name][0]}"), name + "_" * iskeyword(name))
        return command

    def __iter__(self) -> Iterator[str]:
        return iter(LISTED)

    def __len__(self) -> int:
        return len(LISTED)
