"""The one way that lipsim compiles Numba code."""

import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba

from .kernel_cache import LOCATORS, KernelCache

# NumPy's error model drops the zero-division checks that would stop loops from vectorising.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"contract"},
    "no_cfunc_wrapper": True,
}
_CONFIG = vars(numba.config)
_choosing_locators = threading.Lock()


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function of arrays and numbers. It releases the GIL and is cached on disk."""
    compiled: Any = numba.njit(**_OPTIONS)(function)
    with _choosing_locators:  # The setting is global, and other packages' kernels must not get ours.
        usual = _CONFIG["CACHE_LOCATOR_CLASSES"]
        _CONFIG["CACHE_LOCATOR_CLASSES"] = LOCATORS
        try:
            with suppress(RuntimeError):  # Numba found no writable cache folder.
                compiled._cache = KernelCache(function)
        finally:
            _CONFIG["CACHE_LOCATOR_CLASSES"] = usual
    return compiled


def inlined(function: Callable[..., Any]) -> Any:
    """Compile a small helper into the kernels that call it, so that their loops vectorise."""
    return numba.njit(forceinline=True, **_OPTIONS)(function)
