"""Keeps the libraries' progress bars and notices out of our output, and leaves their settings as they were."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def quiet_hub() -> Iterator[None]:
    from huggingface_hub.utils.tqdm import are_progress_bars_disabled, disable_progress_bars, enable_progress_bars

    shown = not are_progress_bars_disabled()
    if shown:
        disable_progress_bars()
    try:
        with _silenced("huggingface_hub"), _silenced("httpx2"):
            yield
    finally:
        if shown:
            enable_progress_bars()


@contextmanager
def quiet_transformers() -> Iterator[None]:
    from transformers.utils.logging import set_tqdm_hook

    previous = set_tqdm_hook(lambda make, arguments, options: make(*arguments, **{**options, "disable": True}))
    try:
        with _silenced("transformers"):
            yield
    finally:
        set_tqdm_hook(previous)


@contextmanager
def _silenced(name: str) -> Iterator[None]:
    logger = logging.getLogger(name)
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)
