"""How `jit` compiles: a whole program at a time.

Left to itself, Numba optimises and loads every function, and optimises it again inside each of its callers, at
every level. Here a callee is only tidied, and LLVM sees it once, with the function that Python called.

Numba documents how to change its passes, but not its libraries. Those below follow `numba.core.codegen` in 0.62
and 0.68.
"""

import gc
from types import SimpleNamespace
from typing import Any

from llvmlite import binding as llvm
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

_NEEDLESS = {"inline_closure_likes", "nopython_rewrites", "ir_legalization", "annotate_types"}
"""Passes that make arrays of comprehensions, fuse array expressions, free variables, and keep a listing.

A function that allocates nothing does without them.
"""


class _Library(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        """Only shrink the code, so that it is quick to link."""
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_sccp_pass()
        passes.add_aggressive_dce_pass()
        passes.add_simplify_cfg_pass()
        passes.run(module, self._codegen._pass_builder())


class _EntryLibrary(_Library):
    def _optimize_final_module(self) -> None:
        # Once LLVM knows every call of a function, it drops the many words of an array that go unused.
        for function in self._final_module.functions:
            if function.linkage == llvm.Linkage.linkonce_odr:
                function.linkage = llvm.Linkage.internal
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class _CalleeLibrary(_Library):
    """Code that is only ever linked into its callers, and so is never loaded."""

    def __init__(self, codegen: Any, name: str) -> None:
        super().__init__(codegen, name)
        self.needs: dict[Any, None] = {}
        """All that it calls, directly or not, each after all that that one calls."""

    def add_linking_library(self, library: Any) -> None:
        self.needs |= getattr(library, "needs", {}) | {library: None}

    def finalize(self) -> None:
        self._finalized = True

    def _get_module_for_linking(self) -> Any:
        module = super()._get_module_for_linking().clone()
        # Callers first, since linking leaves out a function that nothing calls yet.
        for library in reversed(self.needs):
            module.link_in(JITCodeLibrary._get_module_for_linking(library), preserve=True)
        return module

    def get_pointer_to_function(self, name: str) -> int:
        return 0

    @property
    def codegen(self) -> Any:
        # Numba would store the function's Python environment in the loaded code.
        return SimpleNamespace(set_env=lambda *_: None)


class CalleeCompiler(Compiler):
    """For a function that compiled code calls."""

    library_class: type[_Library] = _CalleeLibrary

    def define_pipelines(self) -> Any:
        self.state.library = self.library_class(self.state.targetctx.codegen(), self.state.func_id.func_name)
        self.state.library.enable_object_caching()
        (pipeline,) = super().define_pipelines()
        if not self.state.flags.nrt:
            pipeline.passes = [each for each in pipeline.passes if each[0].name() not in _NEEDLESS]
            pipeline.finalize()
        return [pipeline]


class EntryCompiler(CalleeCompiler):
    """For a function that Python calls."""

    library_class = _EntryLibrary

    def compile_extra(self, function: Any) -> Any:
        # Numba makes millions of objects and keeps most, so frequent searches for garbage are wasted.
        thresholds = gc.get_threshold()
        gc.set_threshold(100_000, 1000)
        try:
            return super().compile_extra(function)
        finally:
            gc.set_threshold(*thresholds)
