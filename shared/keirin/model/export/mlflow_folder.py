"""Writes a model for MLflow: its own files, and an MLmodel that names `pyfunc` as their loader. Nothing is pickled."""

import os
import tempfile
import warnings
from importlib.metadata import version
from pathlib import Path

from keirin.errors import InputError
from keirin.model.bundle import Bundle
from keirin.model.export.exportable import check_installed
from keirin.model.export.files import unwritable
from keirin.model.folder import write_folder


def check_destination(folder: Path) -> None:
    check_installed("MLflow")
    try:
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir()) or folder.samefile(".")):
            raise InputError(f"{folder}: --mlflow replaces nothing. Give the name of a new folder.")
    except OSError as error:
        raise unwritable(folder, error) from None


def write_mlflow_folder(folder: Path, bundle: Bundle) -> None:
    """Whole or not at all."""
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
    os.environ.setdefault("MLFLOW_UV_AUTO_DETECT", "false")  # it would copy the current folder's project into the model
    import mlflow.pyfunc

    from keirin.model.export import pyfunc

    target = folder.resolve()
    extras = "mlflow,pretrained" if bundle.manifest.has_backbone else "mlflow"
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with (
            tempfile.TemporaryDirectory(prefix=f".{target.name}.", dir=target.parent) as staging,
            warnings.catch_warnings(),
        ):
            warnings.filterwarnings("ignore", ".*An input example")  # one would be a row of the user's data
            own, whole = Path(staging, "model"), Path(staging, "whole")
            write_folder(own, bundle.all_files())
            mlflow.pyfunc.save_model(
                whole,
                loader_module=pyfunc.__name__,
                data_path=str(own),
                signature=pyfunc.Pyfunc(bundle).signature(),
                pip_requirements=[f"keirin[{extras}]=={version('keirin')}"],
            )
            whole.replace(target)
    except OSError as error:
        raise unwritable(folder, error) from None
