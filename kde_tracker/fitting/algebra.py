"""Linear algebra at the fit's small sizes: on one thread, and by Cholesky from LAPACK, which halves the time."""

from contextlib import ContextDecorator
from functools import cache
from threading import Lock
from typing import Any

import numpy as np
from scipy.linalg import lapack
from threadpoolctl import ThreadpoolController

from kde_tracker.arrays import Array


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


class _OneThread(ContextDecorator):
    """Keeps BLAS from waking its workers, which gain nothing here and then spin for a tenth of a second.

    Only the rarer steps are large enough to need it. The limit holds for the whole process, so the last
    to leave lifts it.
    """

    def __init__(self) -> None:
        self._lock, self._users = Lock(), 0
        self._limit: Any = None

    def __enter__(self) -> None:
        with self._lock:
            self._limit, self._users = self._limit if self._users else _blas().limit(limits=1), self._users + 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limit.restore_original_limits()


on_one_thread = _OneThread()


def solve(matrix: Array, right: Array) -> Array:
    """For a symmetric, positive definite `matrix`."""
    _, solution, failure = lapack.dposv(matrix.T, right)
    return np.linalg.lstsq(matrix, right, rcond=None)[0] if failure else solution


def inverse(matrix: Array) -> Array:
    """Of a symmetric, positive definite `matrix`."""
    factor, failure = lapack.dpotrf(matrix.T)
    if failure:  # by rounding
        return np.linalg.pinv(matrix, hermitian=True)
    root = lapack.dtrtri(factor, overwrite_c=True)[0]
    return root @ root.T
