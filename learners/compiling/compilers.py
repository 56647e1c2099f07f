"""Changes to how numba compiles, for a shorter first start and faster kernels."""

import gc
import os
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.compiler_lock import global_compiler_lock as _lock

# A child forked while another thread loads a kernel would wait for ever for the compiler.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


class KernelCompiler(Compiler):  # type: ignore[misc]
    """Pauses the garbage collector, which would walk the compiler's many live objects again and again."""

    def compile_extra(self, function: Any) -> Any:
        self.state.library = _SelfContained(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        was_enabled = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(function)
        finally:
            if was_enabled:
                gc.enable()


class PartCompiler(Compiler):  # type: ignore[misc]
    """Leaves a function as LLVM IR, for the kernels that call it to optimise.

    numba would optimise it and make machine code of it, and do both again in every caller, however indirect.
    """

    def compile_extra(self, function: Any) -> Any:
        self.state.library = _IrOnly(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


class _SelfContained(JITCodeLibrary):  # type: ignore[misc]
    """Tells LLVM that nothing else calls a kernel's copies of its parts.

    It may then drop the arguments that a part never reads. The forecaster's parts have hundreds.
    """

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            # numba finds the functions that count references by their names, to prune needless calls of them.
            if function.linkage.name == "linkonce_odr" and not function.name.startswith("NRT"):
                function.linkage = "internal"
        super()._optimize_final_module()


class _IrOnly(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_final_module(self) -> None:
        self._finalized = True
        self._get_module_for_linking()  # Callers get this copy.
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = "available_externally"  # LLVM makes no machine code of such a function.
