"""keirin export"""

from pathlib import Path

import click

from keirin.errors import printable
from keirin.model.bundle import Bundle
from keirin.model.export import exportable, files
from keirin.model.folder import REPORTS, VALIDATION, is_model_id
from keirin.sdk.client import Client
from keirin_cli import options


@click.command()
@click.argument("model")
@click.option("--onnx", "file", metavar="FILE", required=True, help="Where to write the graph.")
@options.server
def export(model: str, file: str, server: str | None) -> None:
    """Save MODEL as one ONNX graph, which predicts without Keirin.

    MODEL is a folder or a zip, which needs no server, or the id of a model or job on one. FILE.json is written too,
    and describes the graph's inputs.
    """
    bundle = Client(server)._bundle(model) if is_model_id(model) else Bundle.read(Path(model))
    exportable.check_bundle(bundle)
    own = (*bundle.all_files(), *REPORTS, VALIDATION)
    files.check_destination(Path(file), [Path(model), *(Path(model, name) for name in own)])
    from keirin.model.export import model_graph  # last, so that what is refused loads no torch

    files.write_files(Path(file), *model_graph.export(bundle))
    click.echo(printable(f"The graph is in {file}, and {files.description_path(Path(file))} describes its inputs."))
