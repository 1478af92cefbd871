"""One row through LightGBM's C interface. `Booster.predict` takes longer to set up than the trees take to answer."""

import ctypes
from threading import Lock
from weakref import finalize

import numpy as np
from numpy.typing import NDArray

from keirin.boosting.features import Matrix
from keirin.boosting.lightgbm_library import lightgbm

_LIBRARY, _check = lightgbm.basic._LIB, lightgbm.basic._safe_call
_RAW_SCORE, _FLOAT32, _ALL_TREES = 1, 0, -1  # as c_api.h numbers them


class SingleRowPredictor:
    def __init__(self, booster: "lightgbm.Booster") -> None:
        self._booster = booster  # which the handle points into
        self._n_columns, self._handle, self._lock = booster.num_feature(), ctypes.c_void_p(), Lock()
        self._margins = np.zeros((1, booster.num_model_per_iteration()))
        self._outputs = ctypes.byref(ctypes.c_int64()), ctypes.c_void_p(self._margins.ctypes.data)
        settings = (_RAW_SCORE, 0, _ALL_TREES, _FLOAT32, self._n_columns, b"num_threads=1")
        _check(
            _LIBRARY.LGBM_BoosterPredictForMatSingleRowFastInit(booster._handle, *settings, ctypes.byref(self._handle))
        )
        finalize(self, _LIBRARY.LGBM_FastConfigFree, self._handle).atexit = False

    def takes(self, columns: Matrix) -> bool:
        """LightGBM reads as many numbers as it expects, whatever is there."""
        return columns.shape == (1, self._n_columns) and columns.dtype == np.float32

    def margins(self, columns: Matrix) -> NDArray[np.float64]:
        """(1, n_margins)"""
        with self._lock:  # the handle has one buffer for the row, and this object one for the answer
            _check(_LIBRARY.LGBM_BoosterPredictForMatSingleRowFast(self._handle, columns.tobytes(), *self._outputs))
            return self._margins.copy()
