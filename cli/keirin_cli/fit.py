"""keirin fit"""

import time
from contextlib import ExitStack
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from keirin.errors import InputError, quoted
from keirin.runtime import imports
from keirin.runtime.stack import Stack
from keirin_cli import options, summary, texts

if TYPE_CHECKING:
    from keirin.sdk.client import Client, Record
    from keirin.sdk.download import Winner

_MOST_SKIPPED = 20
_OF_THE_SPEC = (
    *("time", "stop_at", "metric", "positive", "threshold", "increasing", "decreasing"),
    *("seed", "ensemble", "no_refit", "families", "start_from", "name", "tags", "priority", "webhook"),
)


@click.command()
@click.argument("data")
@options.label
@click.option("--test", metavar="FILE", help="Your own test data.  [default: a fifth of DATA]")
@click.option("--no-test", is_flag=True, help="Hold back no test rows. There is then no test score.")
@options.drop
@options.kind
@options.weight
@options.group
@options.order_by
@click.option("--folds", type=int, metavar="N", help="Cross-validate in N folds.  [default: 5 for small data, else 1]")
@options.encoding
@options.read_as
@options.image_size
@options.channels
@options.out
@click.option("--spec", metavar="FILE", help="A job spec, as YAML or JSON. Flags override it.")
@click.option("--time", metavar="90s|5m", help="Search for this long, start-up and saving included.")
@click.option("--stop-at", type=float, metavar="X", help="The first model to reach this validation score wins.")
@click.option("--metric", metavar="M", help="What decides the race, such as auc, accuracy, f1, rmse or rmsle.")
@options.task
@click.option("--positive", metavar="CLASS", help="A binary task's positive class.  [default: the rarer]")
@click.option(
    "--threshold",
    metavar="RULE",
    help="When to predict that class: 0.3, recall=0.8, precision=0.9, or costs=1:5 if a false alarm costs 1 and a "
    "miss 5.",
)
@click.option(
    "--increasing", metavar="COL", multiple=True, help="Predictions never fall as COL rises. May be repeated."
)
@click.option(
    "--decreasing", metavar="COL", multiple=True, help="Predictions never rise as COL rises. May be repeated."
)
@click.option("--ensemble", is_flag=True, help="Save a weighted mix of the best models, not one alone.")
@click.option("--no-refit", is_flag=True, help="Keep a table's model as it was scored, without retraining it.")
@click.option(
    "--family",
    "families",
    metavar="NAME",
    multiple=True,
    help="Race only this kind of model. May be repeated.",
)
@click.option("--start-from", metavar="MODEL", help="Start from an earlier model's weights: a folder, id or alias.")
@options.workers
@click.option("--seed", type=int, metavar="N", help="Seeds the training, not the split.  [default: 0]")
@options.fresh
@options.server
@options.name
@options.tag
@options.priority
@options.webhook
@options.as_json
def fit(out: str, as_json: bool, **given: Any) -> None:
    """Race models on DATA and save the winner.

    DATA is a table, or a folder, zip or tar with a folder of images, sounds, texts or other files for each class.
    After Ctrl-C, the same command goes on where it stopped.
    """
    started = time.monotonic() - time.process_time()  # the interpreter's start counts too
    # The services' imports take longer than the command's, so they start first.
    stack = None if given["server"] else click.get_current_context().with_resource(Stack())
    with imports.gc_frozen(), imports.hiding("httpx._main"):  # its own command line, which imports rich
        from keirin.data.options import DatasetOptions, parse_kinds
        from keirin.sdk.fitting import FitOrder, carry_out, follow_tree
        from keirin.sdk.progress import busy
        from keirin.sdk.specs import compose_spec
        from keirin_cli.progress import announce, follow_job, following

    settings = {key: given.pop(key) for key in _OF_THE_SPEC}  # first, as --seed is the spec's and not the split's
    asked = {field.name: given.pop(field.name) for field in fields(DatasetOptions) if field.name in given}
    dataset_options = DatasetOptions.of(**asked | {"kinds": parse_kinds(asked["kinds"])})
    order = FitOrder(
        spec=compose_spec(given.pop("spec"), **settings),
        options=dataset_options,
        out=Path(out),
        started=started,
        stack=stack,
        **given,
    )
    spinner = ExitStack()

    def follow(client: "Client", dataset: "Record", job: "Record") -> "Record":
        spinner.close()
        lines = texts.reading(dataset, source=dataset["name"], label_was_given=order.options.label is not None)
        for line in (*lines, *texts.skipped(dataset, most=_MOST_SKIPPED)):
            click.echo(line, err=True)
        announce(job, order.server, order.workers)
        return follow_tree(client, job, lambda one: follow_race(client, one))

    def follow_race(client: "Client", job: "Record") -> "Record":
        if job["parent"]:
            click.echo(f"Job {job['id']}, a part of {job['parent']}:", err=True)
        job = follow_job(client, job)
        listed, front = client.definitions(job), client.pareto(job) if job["spec"]["objectives"] else []
        for line in (*texts.bytes_read(listed), *texts.findings(job, listed, front)):
            click.echo(line, err=True)
        return job

    with following(as_json), spinner:
        spinner.enter_context(busy(f"Reading {Path(order.data).name}…"))
        job, winners = carry_out(order, follow)
    if as_json:
        click.echo(texts.as_json(job))
    else:
        _show(job, winners, order.data)
    for winner in winners:  # the race is not lost, but a script must not take this model for what it asked for
        if (threshold := winner.bundle.manifest.threshold) and threshold.shortfall:
            raise InputError.at("threshold", f"{threshold.shortfall} It is in {winner.folder}.")


def _show(job: "Record", winners: "list[Winner]", data: str) -> None:
    can_be_read_again = Path(data).is_file() or Path(data).is_dir()  # a pipe cannot
    example = data if can_be_read_again else "DATA"
    for winner in winners:
        heading = [] if winner.job is job else [f"For {quoted(winner.job['label'])}:"]
        click.echo("\n".join([*heading, *summary.result(winner.job), *texts.saved(str(winner.folder), example)]))
