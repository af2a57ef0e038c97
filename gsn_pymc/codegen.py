"""Making numba optimise a tree of calls once, at its root.

Left alone, it optimises every function together with all that it calls, and turns each into machine
code, although only the root's is ever run. That doubles the wait for our kernels.
"""

from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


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


class CalleeCompiler(RootCompiler):
    """Compiles a function only so far that a root can take it in."""

    library = _CalleeLibrary
