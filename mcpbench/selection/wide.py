"""A 512-bit value for numba kernels: eight 64-bit words that &, |, ^, +, *, << and >> treat one by one.

Plain loops over words do become vector instructions, but LLVM first checks each of their many pointers for overlap,
which costs more than the work. These are LLVM's generic vectors, so they compile for any processor's register width.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model

WORDS = 8

_intrinsic: Callable[[Any], Any] = intrinsic  # callers leave out the first parameter
_VECTOR = ir.VectorType(ir.IntType(64), WORDS)


class _WideType(types.Type):
    def __init__(self) -> None:
        super().__init__("mcpbench.Wide")


_WIDE = _WideType()


@register_model(_WideType)
class _WideModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def _holds(array: Any, *dtypes: Any) -> bool:
    return isinstance(array, types.Array) and array.layout == "C" and array.dtype in dtypes


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = signature.args[0]
    data = context.make_array(array)(context, builder, arguments[0]).data
    run = ir.VectorType(ir.IntType(array.dtype.bitwidth), WORDS)
    return builder.gep(builder.bitcast(data, run.as_pointer()), [arguments[1]])


@_intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """load(array, i) returns the i-th run of eight items of a contiguous array, int32 widened, with no bounds check."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        run = builder.load(_address(context, builder, signature, arguments), align=4)
        return builder.sext(run, _VECTOR) if array.dtype == types.int32 else run

    return (_WIDE(array, types.int64), generate) if _holds(array, types.uint64, types.int32) else None


@_intrinsic
def store(typing: Any, array: Any, index: Any, value: Any) -> Any:
    """store(array, i, value) is the reverse of `load`, for 64-bit items."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=8)
        return context.get_dummy_value()

    return (types.none(array, types.int64, _WIDE), generate) if _holds(array, types.uint64, types.int64) else None


@_intrinsic
def repeat(typing: Any, word: Any) -> Any:
    """repeat(word) returns eight copies of an integer."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = _VECTOR(None)
        for position in range(WORDS):
            vector = builder.insert_element(vector, arguments[0], ir.IntType(32)(position))
        return vector

    return _WIDE(types.int64), generate


def _define(operation: Callable[..., Any], instruction: str) -> None:
    @_intrinsic
    def apply(typing: Any, left: Any, right: Any) -> Any:
        return _WIDE(_WIDE, _WIDE), lambda context, builder, _, arguments: getattr(builder, instruction)(*arguments)

    @overload(operation)
    def choose(left, right):  # type: ignore[no-untyped-def]  # numba wants the lambda's very signature
        if left == _WIDE and right == _WIDE:
            return lambda left, right: apply(left, right)


_define(operator.and_, "and_")
_define(operator.or_, "or_")
_define(operator.xor, "xor")
_define(operator.add, "add")
_define(operator.mul, "mul")
_define(operator.lshift, "shl")
_define(operator.rshift, "lshr")
