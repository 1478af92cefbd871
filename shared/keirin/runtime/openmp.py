"""On macOS, torch and LightGBM each load an OpenMP of their own, and the second one crashes when it starts threads.

So there LightGBM always keeps to one thread, and torch does if LightGBM was loaded before it.
"""

import os
import sys

from keirin.runtime import system


def lightgbm_threads(wanted: int) -> int:
    return 1 if system.IS_MAC else wanted


def torch_threads(wanted: int) -> int:
    return 1 if _torch_is_second() else wanted


def limit_torch() -> None:
    """Call this after loading LightGBM, and before computing with a torch whose threads nobody has set."""
    if not _torch_is_second():
        return
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)
    else:
        os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1")  # it reads both as it loads


def _torch_is_second() -> bool:
    in_order_of_loading = (name for name in list(sys.modules) if name in ("lightgbm", "torch"))
    return system.IS_MAC and next(in_order_of_loading, None) == "lightgbm"
