"""How this package compiles its inner loops."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Every fast-math licence but those that assume no NaN or infinity.
FAST_MATH = {"nsz", "arcp", "contract", "afn", "reassoc"}


def kernel(function: Function) -> Function:
    """Compile `function` on first use, cache it on disk, and let it run without the GIL."""
    compiler = numba.njit(cache=True, nogil=True, no_cfunc_wrapper=True, fastmath=FAST_MATH, error_model="numpy")
    return cast(Function, compiler(function))


def inlined(function: Function) -> Function:
    """Compile a small helper into the kernels that call it. It may not allocate or return arrays.

    That lets it do without reference counts, which would cost more than its own work.
    """
    compiler = numba.njit(forceinline=True, _nrt=False, no_cfunc_wrapper=True, fastmath=FAST_MATH, error_model="numpy")
    return cast(Function, compiler(function))
