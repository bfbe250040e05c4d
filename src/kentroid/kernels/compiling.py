"""How kernels are compiled and cached: the one place that holds that policy.

Kernels release the GIL, so that a Python thread pool can run them: Numba's own thread layers
abort on concurrent use or hang after fork. They make no NumPy arrays, which spares them reference
counting: callers pass in scratch, or they borrow it. `fastmath` stays off because it
deletes NaN checks and reorders sums.
"""

import contextlib
import functools
import hashlib
import logging
import pickle
import uuid
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TypeVar, cast

import numba
from numba import types
from numba.core import cgutils
from numba.core.caching import FunctionCache, NullCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.registry import CPUDispatcher
from numba.core.serialize import dumps
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, overload

Function = TypeVar("Function", bound=Callable[..., Any])

log = logging.getLogger("kentroid.compiling")
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_STEP_OPTIONS = {**_OPTIONS, "no_cpython_wrapper": True}


class _StepLibrary(JITCodeLibrary):  # type: ignore[misc]
    """A step's code, which is only linked into kernels.

    Numba would optimise it and make machine code of it, and again for each caller up to the kernel.
    """

    codegen = SimpleNamespace(set_env=lambda *_: None)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0


class _StepCompiler(Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _StepLibrary(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


class _Step(CPUDispatcher):  # type: ignore[misc]
    def get_call_template(self, arguments: Any, named: Any) -> Any:
        """One version for each type of argument, not one more for each constant."""
        return super().get_call_template(tuple(map(types.unliteral, arguments)), named)


def kernel(function: Function) -> Function:
    """A function that Python calls: compiled on first use, then kept on disk."""
    dispatcher = numba.njit(**_OPTIONS)(function)
    # Numba would import every installed package's extensions even to load a cached kernel.
    dispatcher._compilation_chain_init_hook = lambda: None
    try:
        dispatcher._cache = _KernelCache(function)
    except RuntimeError:  # no writable folder
        dispatcher._cache = _NoCache()
    return cast(Function, dispatcher)


def step(function: Function, merged: bool = False) -> Function:
    """A function that only compiled code calls."""
    options = {**_STEP_OPTIONS, "nopython": True, "forceinline": merged}
    return cast(Function, _Step(function, {}, options, _StepCompiler))


def inline(function: Function) -> Function:
    """A step so small or hot that it is merged into its callers."""
    return step(function, merged=True)


def by_kind(declaration: Function) -> Function:
    """A step that each kind of first argument defines for itself, as a method of the same name.

    The kinds are named tuples. The choice is made while compiling, so one kernel's source gives
    a specialised loop for each kind.
    """

    def choose(kind: Any, *_: Any) -> Any:
        return getattr(kind.instance_class, declaration.__name__)

    options = {**_STEP_OPTIONS, "forceinline": True, "pipeline_class": _StepCompiler}
    overload(declaration, jit_options=options, strict=False)(choose)
    return declaration


class Code:
    """One use of a primitive: its arguments, and the LLVM builder to emit its instructions."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self.context = context
        self.builder = builder
        self.types = signature.args
        self.values = values
        self.result = context.get_value_type(signature.return_type)

    def cast(self, position: int, kind: Any) -> Any:
        return self.context.cast(self.builder, self.values[position], self.types[position], kind)

    def on_stack(self, value: Any) -> Any:
        return cgutils.alloca_once_value(self.builder, value)

    def index(self, position: int) -> list[Any]:
        """An argument that is a number or a tuple of them, as one index per axis."""
        kind = self.types[position]
        if not isinstance(kind, types.BaseTuple):
            return [self.cast(position, types.intp)]
        axes = self.cast(position, types.UniTuple(types.intp, len(kind)))
        return cgutils.unpack_tuple(self.builder, axes)


def primitive(result_type: Callable[..., Any]) -> Callable[[Callable[[Code], Any]], Any]:
    """A few LLVM instructions that kernels use like a function. Far quicker to compile than one."""

    def define(emit: Callable[[Code], Any]) -> Any:
        class Typing(AbstractTemplate):  # type: ignore[misc]
            key = emit

            def generic(self, arguments: Any, _: Any) -> Any:
                return result_type(*arguments)(*arguments)

        def lower(context: Any, *given: Any) -> Any:
            value = emit(Code(context, *given))
            return context.get_dummy_value() if value is None else value

        infer_global(emit, types.Function(Typing))
        lower_builtin(emit, types.VarArg(types.Any))(lower)
        return emit

    return define


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


@functools.cache
def _source_digest() -> str:
    sources = sorted(Path(__file__).parent.glob("*.py"))
    return _digest(numba.__version__, *(source.read_bytes() for source in sources))


class _NoCache(NullCache):  # type: ignore[misc]
    def load_overload(self, signature: Any, context: Any) -> None:
        log.info("compiling a kernel, with no folder to keep it in")


class _KernelCache(FunctionCache):  # type: ignore[misc]
    """Numba's choice of folder, with one self-contained file per compiled signature.

    Numba's own index misses edits to callees in other files, and two processes that write it at
    once can pair a signature with the wrong code. Here the file's name says all that it depends on.
    """

    def _path(self, signature: Any, codegen: Any) -> Path:
        build = _digest(str(signature), codegen.magic_tuple(), numba.config.BOUNDSCHECK)
        return Path(self.cache_path, f"{self._impl.filename_base}.{build}.{_source_digest()}.nbc")

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            saved = pickle.loads(self._path(signature, context.codegen()).read_bytes())
        except (OSError, EOFError, pickle.UnpicklingError):
            log.info("compiling %s for this processor", self._py_func.__name__)
            return None
        # Not `context.refresh()`: loading the whole compiler would slow down every start.
        return self._impl.rebuild(context, saved)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        path = self._path(signature, compiled.codegen)
        draft = path.with_name(f"{uuid.uuid4().hex}.nbc")
        with contextlib.suppress(OSError):  # a full disk only costs the next process its time
            try:
                draft.write_bytes(dumps(self._impl.reduce(compiled)))
                draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)
            for other in path.parent.glob("*.*.nbc"):
                if _source_digest() not in other.name:
                    other.unlink()
