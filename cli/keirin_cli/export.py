"""keirin export"""

from pathlib import Path

import click

from keirin.errors import printable
from keirin.model.bundle import Bundle
from keirin.model.export import exportable, files, mlflow_folder
from keirin.model.folder import REPORTS, VALIDATION
from keirin.sdk.client import Client
from keirin.sdk.locating import id_on_server
from keirin_cli import options


@click.command()
@click.argument("model")
@click.option("--onnx", "file", metavar="FILE", help="Write one ONNX graph, which predicts without Keirin.")
@click.option("--mlflow", "folder", metavar="DIR", help="Write a new folder that MLflow loads and serves.")
@options.server
def export(model: str, file: str | None, folder: str | None, server: str | None) -> None:
    """Save MODEL as an ONNX graph, or for MLflow.

    MODEL is a folder or a zip, which needs no server, or the id or alias of a model on one. FILE.json is written too,
    and describes the graph's inputs.
    """
    if file is None and folder is None:
        raise click.UsageError("Give --onnx FILE, --mlflow DIR, or both.")
    bundle = Client(server)._bundle(found) if (found := id_on_server(model, server)) else Bundle.read(Path(model))
    if folder is not None:
        mlflow_folder.check_destination(Path(folder))
    if file is not None:
        exportable.check_bundle(bundle)
        own = (*bundle.all_files(), *REPORTS, VALIDATION)
        files.check_destination(Path(file), [Path(model), *(Path(model, name) for name in own)])
        from keirin.model.export import model_graph  # last, so that what is refused loads no torch

        exported = model_graph.export(bundle)
    if folder is not None:  # first, since the graph may go into it
        mlflow_folder.write_mlflow_folder(Path(folder), bundle)
        click.echo(printable(f"The model for MLflow is in {folder}."))
    if file is not None:
        files.write_files(Path(file), *exported)
        described = files.description_path(Path(file))
        click.echo(printable(f"The graph is in {file}, and {described} describes its inputs."))
