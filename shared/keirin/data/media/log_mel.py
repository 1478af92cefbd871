"""A sound as log-mel frames, in Whisper's bands: 100 a second, with a byte for each band.

Packed models rest on this, so any change needs a new model format.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

N_BANDS, FRAMES_PER_SECOND = 80, 100
FLOOR, STEPS_PER_DECADE = -10, 17  # a byte holds the logarithm of the power, from this floor up

_WINDOW_SECONDS, _HIGHEST_HZ = 0.025, 8000


def log_mel(samples: NDArray[np.float32], rate: int) -> bytes:
    """At a rate below 16 kHz, the upper bands stay at the floor."""
    size, hop = round(_WINDOW_SECONDS * rate), rate // FRAMES_PER_SECOND
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(samples, size // 2), size)[: len(samples) : hop]
    powers = np.abs(np.fft.rfft(windows * np.hanning(size + 1)[:-1])) ** 2 * (2 * _HIGHEST_HZ / rate) ** 2
    logs = np.log10(np.einsum("tf,bf->tb", powers, _filters()[:, : powers.shape[1]]).clip(10.0**FLOOR))
    return bytes(np.rint((logs - FLOOR) * STEPS_PER_DECADE).clip(0, 255).astype(np.uint8))


@cache
def _filters() -> NDArray[np.float64]:
    """Triangles of equal area on Slaney's scale, which is linear up to 1 kHz: (N_BANDS, n_frequencies)."""
    step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(_HIGHEST_HZ / 1000) / step, N_BANDS + 2)
    corners = np.where(mels < 15, mels * 200 / 3, 1000 * np.exp((mels - 15) * step))[:, None]
    low, peak, high, hz = corners[:-2], corners[1:-1], corners[2:], np.arange(0, _HIGHEST_HZ + 1, 1 / _WINDOW_SECONDS)
    return np.asarray(np.minimum((hz - low) / (peak - low), (high - hz) / (high - peak)).clip(0) * 2 / (high - low))
