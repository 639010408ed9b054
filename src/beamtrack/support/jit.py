"""How kernels are compiled. A first run waits for that, so nothing is compiled that is not needed."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any

from numba import types
from numba.core.registry import CPUDispatcher
from numba.extending import intrinsic


class _Callee(CPUDispatcher):
    """A kernel as other kernels call it. Numba would compile it anew for each constant and integer size."""

    def get_call_template(self, args: Any, kws: Any) -> Any:
        kinds = map(types.unliteral, args)
        widened = [types.int64 if kind in types.signed_domain else kind for kind in kinds]
        return super().get_call_template(widened, kws)


class _Kernel(CPUDispatcher):
    """A kernel as Python calls it. Unpacking the arguments may take longer to compile than the rest."""

    @cached_property
    def _callee(self) -> _Callee:
        return _Callee(self.py_func, targetoptions=self.targetoptions | {"no_cpython_wrapper": True})

    @property
    def _numba_type_(self) -> Any:
        return types.Dispatcher(self._callee)


def kernel(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Compile on first call, and keep the result on disk between runs.

    Arithmetic is strict IEEE. With `fastmath`, the rounding would depend on the processor and on what was in
    the cache, and a closed loop turns one bit into another drive.

    Write loops: array expressions, and above all assigning an array to a slice, take seconds to compile.
    Rows unpacked from an array, as in `a, b = np.empty((2, n))`, give loops that never vectorise.
    A record does not keep its array alive, so `np.zeros(1, RECORD)[0]` points at freed memory.
    """
    options |= {"nopython": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    compiled = _Kernel(function, targetoptions=options)
    with suppress(RuntimeError):  # Neither the install nor the user's cache folder can be written.
        compiled.enable_caching()
    return compiled


def lean_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A `kernel` that makes no array and returns none.

    So it can skip counting references to its arguments, which in a short function takes most of the time.
    """
    return kernel(function, _nrt=False)


def _fma(context: Any, factor: Any, other_factor: Any, addend: Any) -> Any:
    return factor(factor, factor, factor), lambda context, builder, signature, values: builder.fma(*values)


fma: Callable[..., Any] = intrinsic(_fma)
"""fma(a, b, c) is a·b + c inside a kernel: one instruction, rounded alike on every processor."""
