"""Decodes a sound, by libsndfile, to log-mel frames of one channel. Training and prediction both come through here."""

import io
import re
import statistics
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from keirin import limits
from keirin.data.media.log_mel import log_mel
from keirin.errors import UnreadableError

NO_SOUND = "is not a sound"
RATES = (8000, 16_000)

_SIGNATURE = re.compile(
    rb"R(?:IF[FX]|F64).{4}WAVE|fLaC|OggS|FORM.{4}AIF|ID3[\x02-\x04]|\xff[\xe2\xe3\xf2\xf3\xfa\xfb]", re.S
)
_OTHER_FORMATS = re.compile(rb".{4}ftyp(?:M4[AB]|3gp)|\xff[\xf1\xf9]|#!AMR", re.S)
_MOST_SAMPLES = 2**26  # of all channels, in what is read of a file


@dataclass(frozen=True)
class Rate:
    """What all of a dataset's sounds are resampled to, so that none has pitches that the training clips lacked."""

    rate: int

    @classmethod
    def typical(cls, rates: Iterable[int]) -> Self:
        return cls(RATES[statistics.median_low(list(rates) or RATES) > sum(RATES) / 2])


def is_sound(head: bytes) -> bool:
    return bool(_SIGNATURE.match(head) or _OTHER_FORMATS.match(head))


def check_format(head: bytes) -> None:
    if not _SIGNATURE.match(head):
        other = "is in a format that is not read, such as AAC: save it as WAV, FLAC, MP3 or OGG"
        raise UnreadableError(other if is_sound(head) else NO_SOUND)


def measure(content: bytes) -> tuple[int, bool]:
    """Its own rate, and whether it is longer than what is heard of it."""
    with _opened(content) as file:
        return file.samplerate, file.frames > limits.SOUND_SECONDS * file.samplerate


def decode(content: bytes, form: Rate) -> tuple[bytes, bool]:
    """Its frames, and whether it was cut."""
    from scipy.signal import resample_poly

    with _opened(content) as file:
        rate, n_heard = file.samplerate, limits.SOUND_SECONDS * file.samplerate
        samples = file.read(min(n_heard + 1, _MOST_SAMPLES // file.channels), "float32", always_2d=True)
    if not len(samples):
        raise UnreadableError("is a sound of no length")
    mono = np.nan_to_num(samples[:n_heard], posinf=1, neginf=-1).clip(-(2**15), 2**15).mean(axis=1)
    return log_mel(resample_poly(mono, form.rate, rate), form.rate), len(samples) > n_heard


@contextmanager
def _opened(content: bytes) -> Iterator[Any]:
    import soundfile

    check_format(content)
    try:
        with soundfile.SoundFile(io.BytesIO(content)) as file:
            if not 1000 <= file.samplerate <= 768_000:
                raise UnreadableError(f"has a rate of {file.samplerate:,} Hz, which is not read")
            yield file
    except soundfile.SoundFileError:
        raise UnreadableError("is a damaged or truncated sound") from None
