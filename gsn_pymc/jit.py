"""How this package compiles with numba."""

import contextlib
import gc
import hashlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numba
from llvmlite import binding
from numba.core import cgutils, event
from numba.core.dispatcher import Dispatcher
from numba.core.registry import CPUDispatcher
from numba.extending import intrinsic

from gsn_pymc.codegen import CalleeCompiler, RootCompiler


def _hash_of_source() -> str:
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parent.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()


_SOURCE = _hash_of_source()
"""Keys every cache. Compiled code takes in functions and constants from all over the package."""


def _compiled(function: Any, compiler: type, **options: Any) -> Any:
    strict = {"nogil": True, "error_model": "numpy", "fastmath": False, "no_cfunc_wrapper": True}
    return numba.njit(function, pipeline_class=compiler, **strict | options)


def _root(function: Any, **options: Any) -> Any:
    root = _compiled(function, RootCompiler, **options)
    if isinstance(root, Dispatcher):
        with contextlib.suppress(RuntimeError):  # no folder is writable, so go without
            root.enable_caching()
            root._cache._cache_file._source_stamp = _SOURCE  # numba's watches one file
    return root


def _callee(function: Any, allocates: bool = False, **options: Any) -> Any:
    callee = _compiled(function, CalleeCompiler, no_cpython_wrapper=True, _nrt=allocates, **options)
    if isinstance(callee, Dispatcher):
        # numba would compile it once more for each constant that it is given.
        template = callee.get_call_template
        callee.get_call_template = lambda given, named: template(
            tuple(map(numba.types.unliteral, given)), named
        )
    return callee


class _WithCallee(CPUDispatcher):
    """A root for which compiled callers get a callee."""

    @property
    def _numba_type_(self) -> Any:
        return self.callee._numba_type_


def jit[F: Callable[..., Any]](function: F) -> F:
    """Compile on first use, with strict IEEE arithmetic, and cache on disk."""
    root = _root(function)
    if isinstance(root, Dispatcher):
        root.__class__, root.callee = _WithCallee, _callee(function, allocates=True)
    return cast(F, root)


def jit_linked[F: Callable[..., Any]](function: F) -> F:
    """Like ``jit``, but for calls through ``Linked`` alone, which is quicker to compile."""
    return cast(F, _root(function, no_cpython_wrapper=True))


def jit_inner[F: Callable[..., Any]](function: F) -> F:
    """Compile for compiled callers alone, without counting references to arrays.

    So this and the next two must neither allocate an array, nor be returned one.
    """
    return cast(F, _callee(function))


def jit_inline[F: Callable[..., Any]](function: F) -> F:
    """Compile the body of a hot loop, which must be inlined for the loop to be vectorised."""
    return cast(F, _callee(function, forceinline=True))


def jit_sum[F: Callable[..., Any]](function: F) -> F:
    """Compile a loop whose sums may be reordered, so that it runs on vector instructions."""
    return cast(F, _callee(function, fastmath={"reassoc", "contract"}))


class _Compilation(event.Listener):
    """Explains the wait, once, and pauses the garbage collector, which would add a sixth to it."""

    depth, is_explained, was_collecting = 0, False, False

    def on_start(self, happening: Any) -> None:
        is_ours = str(happening.data["dispatcher"].py_func.__module__).startswith("gsn_pymc.")
        if not (self.depth or is_ours):
            return
        if not self.depth:
            self.was_collecting = gc.isenabled()
            gc.disable()
        self.depth += 1
        if not self.is_explained:
            self.is_explained = True
            print(
                "gsn_pymc is compiling, for about half a minute. Later runs reuse that.",
                file=sys.stderr,
            )

    def on_end(self, _: Any) -> None:
        if self.depth == 1 and self.was_collecting:
            gc.enable()
        self.depth = max(self.depth - 1, 0)


event.register("numba:compile", _Compilation())


def _caller(signature: Any, find: Callable[..., Any]) -> Any:
    """Return an intrinsic that calls the function which ``find`` locates, on a tuple."""

    def generate(context: Any, builder: Any, _: Any, packed: Any) -> Any:
        convention, types = context.call_conv, (signature.return_type, signature.args)
        arguments = list(cgutils.unpack_tuple(builder, packed[0]))
        callee = find(builder, convention.get_function_type(*types), arguments)
        return convention.call_function(builder, callee, *types, arguments)[1]

    def call(typing_context: Any, arguments: Any) -> Any:
        return signature.return_type(arguments), generate

    return intrinsic(call)


def by_address(signature: Any) -> Any:
    """Let compiled code choose a ``Linked`` function as it runs: ``call((address, a, b))``."""
    return _caller(
        signature, lambda builder, kind, given: builder.inttoptr(given.pop(0), kind.as_pointer())
    )


class Linked:
    """A large compiled function that other compiled code calls by name.

    numba copies a callee into each of its callers and optimises it again there, which for the
    series takes seconds a caller and for every new PyTensor graph. Compiled code uses
    ``linked.call((a, b))`` instead, after Python has called ``linked.load()``. Arrays must be
    contiguous, and the function must not raise. ``calls`` is another one that it needs.
    """

    def __init__(self, function: Any, signature: Any, calls: Linked | None = None) -> None:
        self._function, self._signature, self._calls = function, signature, calls
        self._address = 0
        # The Ops also use it as their key in PyTensor's cache.
        self.symbol = f"gsn_pymc_{function.__name__}_{_SOURCE[:16]}"
        self.call = _caller(
            signature,
            lambda builder, kind, _: cgutils.get_or_insert_function(
                builder.module, kind, self.symbol
            ),
        )

    def __call__(self, *arguments: Any) -> Any:
        self.load()
        return self._function(*arguments)

    def load(self) -> int:
        """Compile the function, or read it from the cache; publish and return its address."""
        if self._address:
            return self._address
        if not isinstance(self._function, Dispatcher):
            raise RuntimeError("gsn_pymc computes in compiled code. Unset NUMBA_DISABLE_JIT.")
        if self._calls:
            self._calls.load()
        self._function.compile(self._signature.args)
        result = self._function.overloads[self._signature.args]
        self._address = result.library.get_pointer_to_function(result.fndesc.llvm_func_name)
        binding.add_symbol(self.symbol, self._address)
        return self._address
