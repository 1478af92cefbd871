"""keirin doctor"""

import platform
import re
from collections.abc import Callable, Iterator
from importlib import metadata
from pathlib import Path

import click

from keirin.errors import InputError, KeirinError, printable
from keirin.formatting import counted
from keirin.runtime import imports, redis_url, slot_count, system
from keirin.runtime.cores import n_cores
from keirin.settings import Settings

Check = Callable[[Settings], Iterator[str]]  # yields what it finds, and raises if Keirin cannot work so

_EXTRA = re.compile(r"""([\w-]+).*extra == ['"](\w+)['"]""")


@click.command()
def doctor() -> None:
    """Check this machine: devices, libraries, database, broker and blobs.

    It exits with 1 if something that Keirin needs does not work.
    """
    settings, n_failed = Settings.from_environment(), 0
    checks: dict[str, Check] = {"Keirin": _release, "Devices": _devices, "OpenMP": _openmp, "Extras": _extras}
    if system.is_posix():
        checks |= {"Home": _home, "Database": _database, "Broker": _broker, "Blobs": _blobs}
    for heading, check in checks.items():
        lines: list[str] = []
        try:
            lines.extend(check(settings))
        except (KeirinError, ImportError, OSError) as error:
            lines.append(f"FAILED: {error}")
            n_failed += 1
        click.echo(f"{heading:<10}" + f"\n{'':<10}".join(map(printable, lines)))
    if n_failed:
        raise KeirinError(f"{counted(n_failed, 'check')} failed.")


def _release(_: Settings) -> Iterator[str]:
    yield f"{metadata.version('keirin')}, on Python {platform.python_version()}, {platform.platform()}"
    if not system.is_posix():
        yield "Here it predicts, inspects and talks to a server. To train, use WSL."


def _devices(settings: Settings) -> Iterator[str]:
    if (version := _version("torch")) is None:
        yield "PyTorch is not installed, so this machine trains nothing."
        return
    yield f"cpu: {counted(n_cores(), 'core')}, with PyTorch {version}"
    wanted, gpus, used = settings.device, slot_count.survey(), []
    for index, gpu in enumerate(gpus):
        device = f"cuda:{index}"
        if why_not := gpu.problem or (wanted not in (None, "cuda", device) and f"KEIRIN_DEVICE is {wanted}"):
            yield f"{device}: {gpu.name} is not used: {why_not}."
        else:
            used.append(device)
            yield f"{device}: {gpu.name}, with {gpu.free_bytes / 2**30:.1f} GiB free"
    if system.IS_MAC and wanted != "mps":
        yield "mps is not used unless KEIRIN_DEVICE is mps: PyTorch trains some nets wrongly on it."
    elif not gpus and not system.IS_MAC:
        yield "No GPU is found: there is no nvidia-smi on the PATH."
    if wanted and wanted.startswith("cuda") and not used:
        raise InputError(f"KEIRIN_DEVICE is {wanted}, and no such GPU works.")
    slots = counted(slot_count.n_slots(settings, gpus), "slot")
    yield f"Training takes {slots}, on {', '.join(used) or wanted or 'cpu'}."


def _openmp(_: Settings) -> Iterator[str]:
    if (version := _version("lightgbm")) is None:
        yield "LightGBM, which needs it, is not installed."
        return
    imports.lightgbm_alone()
    with imports.needing_openmp():
        import lightgbm  # noqa: F401
    yield f"LightGBM {version} loads it" + (". On macOS, it keeps to one thread." if system.IS_MAC else "")


def _extras(_: Settings) -> Iterator[str]:
    needs = [match.groups() for line in metadata.requires("keirin") or () if (match := _EXTRA.match(line))]
    extras = {extra for _, extra in needs} - {"all", "dev"}
    missing = extras & {extra for package, extra in needs if _version(package) is None}
    yield f"installed: {', '.join(sorted(extras - missing)) or 'none'}"
    if missing:
        yield f"not installed: {', '.join(sorted(missing))}"


def _home(settings: Settings) -> Iterator[str]:
    settings.check_home()
    yield f"{settings.home} can be written"


def _database(settings: Settings) -> Iterator[str]:
    """Not through a Store, which would migrate it."""
    from sqlalchemy import inspect
    from sqlalchemy.exc import DBAPIError

    from keirin.store.database import connect

    engine = connect(settings)
    file = Path(engine.url.database or "")
    if engine.dialect.name == "sqlite" and file.parent.is_dir() and not file.exists():
        yield f"SQLite will make {file} at the first start"
        return
    try:
        n_tables = len(inspect(engine).get_table_names())
    except DBAPIError as error:
        raise InputError(f"Cannot open the database {engine.url}: {str(error.orig).splitlines()[0]}") from None
    finally:
        engine.dispose()
    yield f"{engine.url} answers" + ("" if n_tables else ", and is empty")


def _broker(settings: Settings) -> Iterator[str]:
    if settings.broker_url:
        redis_url.check(settings.broker_url)
    yield "Redis answers" if settings.broker_url else "folders in the home, which need no server"


def _blobs(settings: Settings) -> Iterator[str]:
    from keirin.store.blobs import Blobs

    blobs = Blobs(settings, store_id="doctor")
    key = blobs.put(b"probe")
    try:
        blobs.get(key)
    finally:
        blobs.delete(key)
    yield f"{settings.blob_url or settings.home / 'blobs'} can be written, read and deleted from"


def _version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None
