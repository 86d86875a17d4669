"""Short fp32 vectors for Numba's loops, which live in the processor's registers.

Numba vectorises long loops by itself, but a head has only 16 to 64 features. Here a vector's width
is a constant of the compiled code, and LLVM maps any width onto the registers that it has. Nothing
checks bounds.
"""

import hashlib
import operator
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from aiayn.base.origin import processor

_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
_LOG2_E = 1.4426950408889634
# Of 2^x on [-1/2, 1/2], highest first: Taylor's series, whose error there is below fp32's.
_SERIES = [float(np.log(2) ** n / np.prod(np.arange(1, n + 1))) for n in range(7, -1, -1)]


def compiled(*constants: int) -> Callable[[Any], Any]:
    """Compile a loop to run without Python's lock, and keep it on disk.

    `constants` are those that it takes from outside its file.
    Numba notices edits only to the loop's own file, and two processes that save different versions
    under one name can mix them up. So the name stands for all that the machine code depends on.
    """
    version = hashlib.sha256(Path(__file__).read_bytes() + repr((constants, processor())).encode())

    def compile_(loop: Any) -> Any:
        loop.__qualname__ = f"{loop.__name__}_{version.hexdigest()[:16]}"
        try:
            return numba.njit(loop, nogil=True, error_model="numpy", cache=True)
        except RuntimeError:  # No folder can be written to.
            return numba.njit(loop, nogil=True, error_model="numpy")

    return compile_


class _Vector(types.Type):  # type: ignore[misc]
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"Vector({width})")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: _Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(_FLOAT, vector.width))


def _address(context: Any, builder: Any, signature: Any, values: Any, width: int) -> Any:
    """Of `matrix[row, column]`, which are a call's first three arguments."""
    kind = signature.args[0]
    matrix = context.make_array(kind)(context, builder, values[0])
    index = [context.cast(builder, values[n], signature.args[n], types.intp) for n in (1, 2)]
    first = cgutils.get_item_pointer(context, builder, kind, matrix, index)
    return builder.bitcast(first, ir.VectorType(_FLOAT, width).as_pointer())


def _is_matrix(kind: Any) -> bool:
    return (kind.dtype, kind.ndim, kind.layout) == (types.float32, 2, "C")


@intrinsic(prefer_literal=True)
def load(_: Any, matrix: Any, row: Any, column: Any, width: Any) -> Any:
    """`matrix[row, column : column + width]`"""

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, signature, values, width.literal_value)
        return builder.load(address, align=4)

    if _is_matrix(matrix):
        return _Vector(width.literal_value)(matrix, row, column, width), write
    return None


@intrinsic
def store(_: Any, matrix: Any, row: Any, column: Any, x: Any) -> Any:
    """`matrix[row, column : column + len(x)] = x`"""

    def write(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[3], _address(context, builder, signature, values, x.width), align=4)

    return (types.none(matrix, row, column, x), write) if _is_matrix(matrix) else None


def _spread(context: Any, builder: Any, value: Any, kind: Any, width: int) -> Any:
    """A number in every place. A vector stays as it is."""
    if isinstance(kind, _Vector):
        return value
    number = context.cast(builder, value, kind, types.float32)
    one = builder.insert_element(ir.VectorType(_FLOAT, 1)(None), number, _INT(0))
    return builder.shuffle_vector(one, one, ir.VectorType(_INT, width)(None))


@intrinsic(prefer_literal=True)
def full(_: Any, width: Any, number: Any) -> Any:
    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _spread(context, builder, values[1], number, width.literal_value)

    return _Vector(width.literal_value)(width, number), write


def _elementwise(instruction: Callable[[Any, Any, Any], Any]) -> Any:
    """An operation on a vector, and a vector or a number."""

    def typed(_: Any, x: Any, y: Any) -> Any:
        def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return instruction(builder, values[0], _spread(context, builder, values[1], y, x.width))

        return x(x, y), write

    return intrinsic(typed)


def _define(sign: Any, name: str) -> None:
    """`contract` lets a product and a sum be one instruction."""
    operation = _elementwise(lambda builder, x, y: getattr(builder, name)(x, y, flags=["contract"]))
    overload(sign)(lambda x, y: (lambda x, y: operation(x, y)) if isinstance(x, _Vector) else None)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
maximum = _elementwise(lambda builder, x, y: builder.select(builder.fcmp_ordered(">", y, x), y, x))


def _reduction(name: str, flags: list[str], *start: Any) -> Any:
    def typed(_: Any, x: Any) -> Any:
        def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            arguments = [*start, values[0]]
            kind = ir.FunctionType(_FLOAT, [argument.type for argument in arguments])
            full_name = f"llvm.vector.reduce.{name}.v{x.width}f32"
            function = cgutils.get_or_insert_function(builder.module, kind, full_name)
            return builder.call(function, arguments, fastmath=flags)

        return types.float32(x), write

    return intrinsic(typed)


total = _reduction("fadd", ["reassoc", "contract"], _FLOAT(-0.0))
largest = _reduction("fmax", ["nnan"])


@intrinsic
def exp(_: Any, x: Any) -> Any:
    """For x <= 0. It is 2^n times 2^f, for a whole n and |f| <= 1/2, and 0 where that is tiny."""

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        floats, ints = ir.VectorType(_FLOAT, x.width), ir.VectorType(_INT, x.width)
        power = builder.fmul(values[0], floats(_LOG2_E))
        power = builder.select(
            builder.fcmp_ordered("<", power, floats(-127.0)), floats(-127.0), power
        )
        # This sum has no bits for a fraction, and its lowest are n + 127: the exponent of 2^n.
        shift = floats(1.5 * 2**23 + 127)
        rounded = builder.fadd(power, shift)
        whole = builder.bitcast(builder.shl(builder.bitcast(rounded, ints), ints(23)), floats)
        f, series = builder.fsub(power, builder.fsub(rounded, shift)), floats(_SERIES[0])
        for term in _SERIES[1:]:
            product = builder.fmul(series, f, flags=["contract"])
            series = builder.fadd(product, floats(term), flags=["contract"])
        return builder.fmul(series, whole)

    return x(x), write
