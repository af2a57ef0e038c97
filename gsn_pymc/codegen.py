"""Two changes to how numba turns our functions into machine code.

Left alone, it optimises every function together with all that it calls, and makes machine code of
each, although only that of the *root* of the calls is run. That doubles the wait. And each call
counts a reference to every array in its arguments, which takes 40% of a small model's draw.
"""

from typing import Any

from numba import types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.compiler_machinery import register_pass
from numba.core.lowering import Lower
from numba.core.typed_passes import NativeLowering

_BORROWED: set[type] = set()


def borrowed[T: type](fields: T) -> T:
    """Mark a named tuple whose arrays outlive every compiled call, so need no counting there."""
    _BORROWED.add(fields)
    return fields


class _Borrowing(Lower):
    def extract_function_arguments(self) -> list[Any]:
        given = zip(self.fndesc.argtypes, super().extract_function_arguments(), strict=True)
        self.fnargs = [
            self._uncounted(kind, value)
            if getattr(kind, "instance_class", None) in _BORROWED
            else value
            for kind, value in given
        ]
        return self.fnargs

    def _uncounted(self, kind: Any, value: Any) -> Any:
        """Take the counter off each array. LLVM then drops the counting."""
        if isinstance(kind, types.Array):
            at = self.context.data_model_manager[kind].get_field_position("meminfo")
            return self.builder.insert_value(value, value.type.elements[at](None), at)
        for at, own in enumerate(kind if isinstance(kind, types.BaseTuple) else ()):
            field = self._uncounted(own, self.builder.extract_value(value, at))
            value = self.builder.insert_value(value, field, at)
        return value


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(NativeLowering):
    _name = "gsn_pymc_lowering"
    lowering_class = _Borrowing


class _RootLibrary(JITCodeLibrary):
    """Takes in the code of every function below it."""

    def add_linking_library(self, library: Any) -> None:
        # LLVM drops a function that nothing calls yet, so each follows all its callers.
        below = [library, *library._linking_libraries * isinstance(library, _CalleeLibrary)]
        earlier: list[Any] = self._linking_libraries
        self._linking_libraries: list[Any] = [own for own in earlier if own not in below] + below

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout
        for function in module.functions:
            if not function.is_declaration:  # numba would set up its passes for those too
                passes, builder = self._codegen._function_pass_manager()
                passes.run(function, builder)


class _CalleeLibrary(_RootLibrary):
    """Holds one function's own code, which has no address."""

    def finalize(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0

    @property
    def codegen(self) -> Any:
        return self

    def set_env(self, name: str, environment: Any) -> None:
        """Do nothing: only a wrapper for Python reads the environment."""


class RootCompiler(Compiler):
    """Compiles a function that Python, or a ``Linked`` call, runs."""

    library = _RootLibrary

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.state.library = self.library(self.state.targetctx.codegen(), "gsn_pymc")
        self.state.library.enable_object_caching()

    def define_pipelines(self) -> list[Any]:
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [
            (_Lowering if own is NativeLowering else own, name) for own, name in pipeline.passes
        ]
        pipeline.finalize()
        return [pipeline]


class CalleeCompiler(RootCompiler):
    """Compiles a function only so far that a root can take it in."""

    library = _CalleeLibrary
