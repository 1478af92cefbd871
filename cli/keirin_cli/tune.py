"""keirin tune"""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from keirin.errors import printable
from keirin.runtime import imports
from keirin.runtime.stack import Stack
from keirin_cli import options, summary, texts
from keirin_cli.signals import sigterm_interrupts

if TYPE_CHECKING:
    from keirin.sdk.client import Client, Record

_OF_THE_SPEC = ("maximize", "minimize", "time", "stop_at", "seed", "name", "tags", "priority", "webhook")


@click.command()
@click.argument("function", metavar="FILE.py:FUNCTION")
@click.option("--spec", metavar="FILE", required=True, help="The search or the definitions, as YAML or JSON.")
@click.option("--maximize", metavar="NAME", help="The reported figure to raise.")
@click.option("--minimize", metavar="NAME", help="The reported figure to lower.")
@click.option("--out", metavar="DIR", default="tuned", show_default=True, help="The folder for the result.")
@click.option("--check", is_flag=True, help="Only test that a resumed run equals an unbroken one. Exit with 1 if not.")
@click.option("--time", metavar="90s|5m", help="Search for this long, start-up included.")
@click.option("--stop-at", type=float, metavar="X", help="The first to reach this score wins.")
@click.option("--seed", type=int, metavar="N", help="Seeds the search and the training.  [default: 0]")
@options.workers
@options.fresh
@options.server
@options.name
@options.tag
@options.priority
@options.webhook
@options.as_json
def tune(out: str, check: bool, as_json: bool, **given: Any) -> None:
    """Race your own training function and save the best parameters.

    The function takes a run, loops over `run.epochs(net=net, optimizer=optimizer)` and calls
    `run.report(NAME=score)` in each epoch. Or it just returns a score. It may also be named as MODULE:FUNCTION.

    In the spec, its parameters go under `search` and `space`, as in
    `search: {space: {width: [64, 128], lr: {float: [0.001, 0.1], log: true}}}`.
    """
    started = time.monotonic() - time.process_time()  # the interpreter's start counts too
    # The services' imports take longer than the command's, so they start first.
    stack = None if given["server"] or check else click.get_current_context().with_resource(Stack())
    with imports.gc_frozen(), imports.hiding("httpx._main"):  # its own command line, which imports rich
        from keirin.sdk.tuning import TuneOrder, carry_out, compose_code_spec, failures
        from keirin_cli.progress import announce, follow_job, following

    spec = compose_code_spec(given.pop("spec"), **{key: given.pop(key) for key in _OF_THE_SPEC})
    order = TuneOrder(spec=spec, out=Path(out), started=started, stack=stack, **given)
    if check:
        _check(order.function, spec, as_json)
        return

    def follow(client: "Client", job: "Record") -> "Record":
        announce(job, order.server, order.workers)
        return follow_job(client, job)

    with following(as_json):
        result = carry_out(order, follow)
    for line in failures(result.leaderboard):
        click.echo(f"Warning: {printable(line)}", err=True)
    lines = [*summary.result(result.job), *texts.parameters(result.params, result.importance), texts.tuned(out)]
    click.echo(texts.as_json(result.job) if as_json else "\n".join(lines))


def _check(function: Any, spec: dict[str, Any], as_json: bool) -> None:
    from keirin.sdk.checking import check_resuming

    def say(text: str) -> None:
        for line in text.splitlines():
            click.echo(printable(line), err=True)

    with sigterm_interrupts():
        verdict = check_resuming(function, spec, say)
    document = {"equal": verdict.is_equal, "not_kept": verdict.not_kept, "message": " ".join(verdict.lines)}
    click.echo(texts.as_json(document) if as_json else "\n".join(map(printable, verdict.lines)))
    click.get_current_context().exit(0 if verdict.is_equal else 1)
