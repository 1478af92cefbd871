"""The command group, and the one place where errors become a message and an exit code."""

import warnings
from typing import Any

from keirin.errors import InputError, InputWarning, KeirinError, ServerError, printable
from keirin.runtime import imports

with imports.gc_frozen():
    import click

    from keirin_cli.listing import LISTED, Commands
    from keirin_cli.signals import Terminated

FAILED, BAD_INPUT, INTERRUPTED, TERMINATED = 1, 2, 130, 143


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    click.echo(f"Warning: {printable(str(message))}", err=True)


class _Keirin(click.Group):
    def list_commands(self, context: click.Context) -> list[str]:
        return list(self.commands)

    def format_commands(self, context: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in LISTED.items()])

    def invoke(self, context: click.Context) -> Any:
        imports.blas_without_spinning()
        warnings.showwarning = _show_warning
        warnings.simplefilter("always", InputWarning)
        try:
            return super().invoke(context)
        except KeirinError as error:
            click.echo(f"Error: {printable(str(error))}", err=True)
            is_refusal = isinstance(error, ServerError) and 400 <= (error.status or 0) < 500
            context.exit(BAD_INPUT if is_refusal or isinstance(error, InputError) else FAILED)
        except KeyboardInterrupt as interrupt:
            context.exit(TERMINATED if isinstance(interrupt, Terminated) else INTERRUPTED)


@click.group(
    cls=_Keirin, commands=Commands(), context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(package_name="keirin", prog_name="keirin")
def main() -> None:
    """Labelled data in, best model out. Start with `keirin fit data.csv --label COLUMN`."""
