"""The one way that Volery compiles a function with Numba."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, overload

import numba
from llvmlite import ir
from numba.extending import intrinsic

from volery.engine.jit_internals import dispatcher
from volery.support.errors import InputError

Function = TypeVar("Function", bound=Callable[..., Any])


@overload
def jit(function: Function, /) -> Function: ...
@overload
def jit(*, inline: bool = False, allocates: bool = True) -> Callable[[Function], Function]: ...
def jit(function: Any = None, /, *, inline: bool = False, allocates: bool = True) -> Any:
    """Compile on first call, release the GIL, and keep the machine code on disk.

    Division by zero gives inf or NaN, as in NumPy. `inline=True` has LLVM merge the function into its
    callers. `allocates=False` is for a function that makes and returns no array (taking a view is
    fine): it drops the atomic reference count on every array that is passed, which often costs more
    than the work, and it compiles sooner.
    """
    if function is None:
        return partial(jit, inline=inline, allocates=allocates)
    if numba.config.DISABLE_JIT:
        raise InputError("NUMBA_DISABLE_JIT is set, and Volery's kernels cannot run uncompiled; unset it")
    return dispatcher(function, inline=inline, allocates=allocates)


@intrinsic
def keep_branch(_typing: Any) -> Any:
    """Does nothing, but LLVM cannot turn an `if` that calls it into a conditional move.

    The processor guesses a branch and runs ahead, whereas it has to wait for a move.
    """

    def emit(context: Any, builder: Any, *_: Any) -> Any:
        builder.call(
            builder.module.declare_intrinsic("llvm.sideeffect", fnty=ir.FunctionType(ir.VoidType(), [])), []
        )
        return context.get_dummy_value()

    return numba.void(), emit


@intrinsic
def trailing_zeros(_typing: Any, bits: Any) -> Any:
    """The place of an integer's lowest set bit. It must have one."""

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], ir.IntType(1)(1))

    return bits(bits), emit


@intrinsic
def call_address(_typing: Any, address: Any, arguments: Any) -> Any:
    """Call the C function at an address. It returns nothing, and takes a tuple of pointers and int64s."""

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        words = [builder.extract_value(values[1], n) for n in range(len(arguments))]
        signature = ir.FunctionType(ir.VoidType(), [word.type for word in words])
        builder.call(builder.inttoptr(values[0], signature.as_pointer()), words)
        return context.get_dummy_value()

    return numba.void(numba.int64, numba.types.UniTuple(numba.int64, len(arguments))), emit
