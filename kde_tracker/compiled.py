"""How this package compiles its inner loops."""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Every fast-math licence but those that assume no NaN or infinity.
FAST_MATH = {"nsz", "arcp", "contract", "afn", "reassoc"}
OPTIONS: dict[str, Any] = {"fastmath": FAST_MATH, "error_model": "numpy", "no_cfunc_wrapper": True}
COMPILED_PACKAGES = ("density", "geometry", "body", "motion", "appearance")  # whose code other files compile in


def _drop_stale_code() -> None:
    """Numba notices only changes to a kernel's own file, but kernels hold code and constants from other files too."""
    package = Path(__file__).parent
    sources = [source for name in COMPILED_PACKAGES for source in (package / name).glob("*.py")]
    newest = max((source.stat().st_mtime for source in sources), default=0.0)
    for index in package.glob("*/__pycache__/*.nbi"):
        with suppress(OSError):
            if index.stat().st_mtime < newest <= time.time():
                index.unlink()


def kernel(function: Function) -> Function:
    """Compile `function` on first use, cache it on disk, and let it run without the GIL."""
    return cast(Function, numba.njit(cache=True, nogil=True, **OPTIONS)(function))


def inlined(function: Function) -> Function:
    """Compile a small helper into the kernels that call it. It may not allocate or return arrays.

    That lets it do without reference counts, which would cost more than its own work.
    """
    options: dict[str, Any] = {"forceinline": True, "_nrt": False}
    return cast(Function, numba.njit(**OPTIONS, **options)(function))


_drop_stale_code()
