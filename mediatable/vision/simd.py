"""Fixed-width vectors for kernels, which LLVM maps to the registers of any processor.

A vector supports `+`, `-`, `*`, `/`, `==` and `!=` with another vector or a scalar. Results keep
the vector's dtype, unlike numba's scalar arithmetic, which widens integers to 64 bits.

Every `index` is a flat index into a C-contiguous array, and every `lane_count` is a constant.
The functions can be called only in a kernel. In their definitions, each parameter is a numba type.
numba does not invalidate a kernel's cache when only this file changes.
"""

import functools
import inspect
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

type Definition = tuple[Any, Callable[..., Any]]
"""An operation's result type, and a function of (context, builder, *values) that emits its IR."""

INT32 = ir.IntType(32)


class Vector(types.Type):  # type: ignore[misc]
    """The numba type of `lane_count` values of `dtype`."""

    def __init__(self, dtype: Any, lane_count: int) -> None:
        self.dtype, self.lane_count = dtype, lane_count
        super().__init__(f"Vector({dtype}, {lane_count})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: Vector) -> None:
        lane_type = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane_type, vector.lane_count))


def _define_operation(define: Callable[..., Definition]) -> Any:
    """Return a numba intrinsic with the parameters and the `Definition` of `define`."""

    signature = inspect.signature(define)

    def resolve(_typing_context: Any, *argument_types: Any) -> Any:
        result_type, emit = define(*argument_types)
        parameter_types = [
            types.intp if name in ("index", "stride") else argument_type
            for name, argument_type in zip(signature.parameters, argument_types, strict=True)
        ]

        def lower(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
            # Unrolling or vectorising the surrounding loops would only add compile time.
            builder.function.attributes.add("optsize")
            return emit(context, builder, *values)

        return result_type(*parameter_types), lower

    context_parameter = inspect.Parameter("context", inspect.Parameter.POSITIONAL_OR_KEYWORD)
    parameters = [context_parameter, *signature.parameters.values()]
    resolve.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    resolve.__name__, resolve.__doc__ = define.__name__, define.__doc__
    return intrinsic(prefer_literal=True)(resolve)


def _emit_call(builder: Any, name: str, result_type: Any, *values: Any) -> Any:
    """Call the LLVM intrinsic `name`, overloaded on the type of the first of `values`."""
    function_type = ir.FunctionType(result_type, [value.type for value in values])
    first = values[0].type
    is_vector = isinstance(first, ir.VectorType)
    suffix = f"v{first.count}{first.element.intrinsic_name}" if is_vector else first.intrinsic_name
    function = cgutils.get_or_insert_function(builder.module, function_type, f"{name}.{suffix}")
    return builder.call(function, values)


def _emit_broadcast(context: Any, builder: Any, value: Any, value_type: Any, vector: Vector) -> Any:
    """Return `value` as a `vector`, repeating it if it is a scalar."""
    if value_type == vector:
        return value
    empty = context.get_value_type(vector)(ir.Undefined)
    lane = context.cast(builder, value, value_type, vector.dtype)
    first_lanes = ir.VectorType(INT32, vector.lane_count)(None)
    return builder.shuffle_vector(builder.insert_element(empty, lane, INT32(0)), empty, first_lanes)


def _emit_field(context: Any, builder: Any, array_type: Any, array: Any, name: str) -> Any:
    position = context.data_model_manager[array_type].get_field_position(name)
    return builder.extract_value(array, position)


def _emit_address(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    if array_type.layout != "C":
        raise TypeError(f"expected a C-contiguous array, got {array_type}")
    return builder.gep(_emit_field(context, builder, array_type, array, "data"), [index])


def _emit_clipping(
    context: Any, builder: Any, array_type: Any, array: Any, index: Any, vector: Vector
) -> tuple[Any, Any, Any]:
    """Return whether `vector` at `index` passes the end of `array`, its bytes within, a buffer."""
    remaining = builder.sub(_emit_field(context, builder, array_type, array, "nitems"), index)
    is_clipped = builder.icmp_signed("<", remaining, index.type(vector.lane_count))
    remaining = _emit_call(builder, "llvm.smax", index.type, remaining, index.type(0))
    byte_count = builder.mul(remaining, index.type(vector.dtype.bitwidth // 8))
    return is_clipped, byte_count, cgutils.alloca_once(builder, context.get_value_type(vector))


def _emit_load(builder: Any, address: Any, value_type: Any) -> Any:
    return builder.load(builder.bitcast(address, value_type.as_pointer()), align=1)


def _emit_store(builder: Any, address: Any, value: Any) -> None:
    builder.store(value, builder.bitcast(address, value.type.as_pointer()), align=1)


@_define_operation
def get_item(array: Any, index: Any) -> Definition:
    """Return `array.flat[index]`, without numba's handling of negative indices."""
    return array.dtype, lambda context, builder, *values: builder.load(
        _emit_address(context, builder, array, *values)
    )


@_define_operation
def load(array: Any, index: Any, lane_count: Any) -> Definition:
    """Return the `lane_count` items of `array` from `index`, which must all exist."""
    vector = Vector(array.dtype, lane_count.literal_value)
    return vector, lambda context, builder, *values: _emit_load(
        builder, _emit_address(context, builder, array, *values[:2]), context.get_value_type(vector)
    )


@_define_operation
def load_clipped(array: Any, index: Any, lane_count: Any) -> Definition:
    """Return the `lane_count` items of `array` from `index`, with zeros beyond its end."""
    vector = Vector(array.dtype, lane_count.literal_value)

    def emit(context: Any, builder: Any, *values: Any) -> Any:
        address = _emit_address(context, builder, array, *values[:2])
        is_clipped, size, buffer = _emit_clipping(
            context, builder, array, values[0], values[1], vector
        )
        value_type = context.get_value_type(vector)
        with builder.if_then(is_clipped, likely=False):
            builder.store(value_type(None), buffer)
            cgutils.raw_memcpy(builder, buffer, address, size, 1)
        source = builder.select(is_clipped, builder.bitcast(buffer, address.type), address)
        return _emit_load(builder, source, value_type)

    return vector, emit


@_define_operation
def load_strided(array: Any, index: Any, stride: Any, lane_count: Any) -> Definition:
    """Return `lane_count` items of `array` from `index`, `stride` apart, which must all exist."""
    vector = Vector(array.dtype, lane_count.literal_value)

    def emit(context: Any, builder: Any, *values: Any) -> Any:
        address = _emit_address(context, builder, array, *values[:2])
        result = context.get_value_type(vector)(ir.Undefined)
        for lane in range(vector.lane_count):
            result = builder.insert_element(result, builder.load(address), INT32(lane))
            address = builder.gep(address, [values[2]])
        return result

    return vector, emit


@_define_operation
def convolve(array: Any, index: Any, stride: Any, weights: Any, lane_count: Any) -> Definition:
    """Return the sum over n of `load(array, index + n * stride, lane_count) * weights[n]`."""
    vector = Vector(array.dtype, lane_count.literal_value)

    def emit(context: Any, builder: Any, *values: Any) -> Any:
        address, terms = _emit_address(context, builder, array, *values[:2]), []
        for tap in range(weights.lane_count):
            weight = builder.extract_element(values[3], INT32(tap))
            factor = _emit_broadcast(context, builder, weight, weights.dtype, vector)
            terms.append(builder.fmul(factor, _emit_load(builder, address, factor.type)))
            address = builder.gep(address, [values[2]])
        return functools.reduce(builder.fadd, terms)

    return vector, emit


@_define_operation
def store(array: Any, index: Any, value: Any) -> Definition:
    """Write `value`, a scalar or a vector that must fit, to `array` from `index`."""
    stored = Vector(array.dtype, value.lane_count) if isinstance(value, Vector) else array.dtype
    return types.none, lambda context, builder, *values: _emit_store(
        builder,
        _emit_address(context, builder, array, *values[:2]),
        context.cast(builder, values[2], value, stored),
    )


@_define_operation
def store_clipped(array: Any, index: Any, vector: Any) -> Definition:
    """Write `vector` to `array` from `index`, omitting the lanes beyond its end."""

    def emit(context: Any, builder: Any, *values: Any) -> None:
        address = _emit_address(context, builder, array, *values[:2])
        is_clipped, size, buffer = _emit_clipping(
            context, builder, array, values[0], values[1], vector
        )
        value = context.cast(builder, values[2], vector, Vector(array.dtype, vector.lane_count))
        target = builder.select(is_clipped, builder.bitcast(buffer, address.type), address)
        _emit_store(builder, target, value)
        with builder.if_then(is_clipped, likely=False):
            cgutils.raw_memcpy(builder, address, buffer, size, 1)

    return types.none, emit


@_define_operation
def prefetch(array: Any, index: Any) -> Definition:
    """Start reading `array` at `index` into the processor's cache. Any `index` is safe."""

    def emit(context: Any, builder: Any, *values: Any) -> None:
        address = builder.bitcast(
            _emit_address(context, builder, array, *values), cgutils.voidptr_t
        )
        is_write, locality, is_data = INT32(0), INT32(2), INT32(1)
        _emit_call(builder, "llvm.prefetch", ir.VoidType(), address, is_write, locality, is_data)

    return types.none, emit


@_define_operation
def broadcast(scalar: Any, lane_count: Any) -> Definition:
    """Return `lane_count` copies of `scalar`."""
    vector = Vector(types.unliteral(scalar), lane_count.literal_value)
    return vector, lambda context, builder, value, _: _emit_broadcast(
        context, builder, value, scalar, vector
    )


@_define_operation
def convert(vector: Any, dtype: Any) -> Definition:
    """Return `vector` as `dtype`, like `astype`. Only one of the two may be a float type."""
    source, target = vector.dtype, dtype.instance_type
    if isinstance(source, types.Float):
        instruction = "fptosi"
    elif isinstance(target, types.Float):
        instruction = "sitofp" if source.signed else "uitofp"
    elif target.bitwidth < source.bitwidth:
        instruction = "trunc"
    else:
        instruction = "sext" if source.signed else "zext"
    result = Vector(target, vector.lane_count)
    return result, lambda context, builder, value, _: getattr(builder, instruction)(
        value, context.get_value_type(result)
    )


@_define_operation
def select(mask: Any, if_true: Any, if_false: Any) -> Definition:
    """Return the lanes of `if_true` where `mask` is true, and of `if_false` elsewhere."""
    return if_true, lambda _, builder, *values: builder.select(*values)


@_define_operation
def pack_bits(mask: Any) -> Definition:
    """Return a uint64 whose bit n is lane n of `mask`, which has 64 lanes."""
    return types.uint64, lambda _, builder, value: builder.bitcast(value, ir.IntType(64))


@_define_operation
def count_trailing_zeros(bits: Any) -> Definition:
    """Return the index of the lowest set bit of `bits`, a non-zero uint64."""
    return types.int64, lambda _, builder, value: builder.cttz(value, cgutils.true_bit)


@_define_operation
def sqrt(vector: Any) -> Definition:
    """Return the square root of each lane of `vector`."""

    def emit(_context: Any, builder: Any, value: Any) -> Any:
        root = _emit_call(builder, "llvm.sqrt", value.type, value)
        root.fastmath.add("fast")
        return root

    return vector, emit


def _define_integer_operation(name: str, left: Any, right: Any) -> Definition:
    """Define the signed or unsigned LLVM intrinsic `name`, converting `right` to `left`'s type."""
    left = types.unliteral(left)
    is_vector = isinstance(left, Vector)
    name = f"llvm.{'s' if (left.dtype if is_vector else left).signed else 'u'}{name}"

    def emit(context: Any, builder: Any, a: Any, b: Any) -> Any:
        if is_vector:
            b = _emit_broadcast(context, builder, b, right, left)
        else:
            b = context.cast(builder, b, right, left)
        return _emit_call(builder, name, a.type, a, b)

    return left, emit


@_define_operation
def minimum(left: Any, right: Any) -> Definition:
    """Return the smaller integers, in the type of `left`. numba compiles `min` for each type."""
    return _define_integer_operation("min", left, right)


@_define_operation
def maximum(left: Any, right: Any) -> Definition:
    """Return the larger integers, in the type of `left`."""
    return _define_integer_operation("max", left, right)


@_define_operation
def subtract_saturating(left: Any, right: Any) -> Definition:
    """Return the integers `left - right`, clipped to the range of the type of `left`."""
    return _define_integer_operation("sub.sat", left, right)


def _register_operator(function: Callable[[Any, Any], Any], instruction: str) -> None:
    """Implement `function` of a vector and a vector or scalar as `instruction`, or a comparison."""
    is_comparison = instruction in ("==", "!=")

    def resolve(left: Any, right: Any) -> Any:
        if isinstance(left, Vector) and (right == left or isinstance(right, types.Number)):
            return Vector(types.boolean, left.lane_count) if is_comparison else left
        return None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector, right = signature.args
        operands = values[0], _emit_broadcast(context, builder, values[1], right, vector)
        if is_comparison:
            return builder.icmp_unsigned(instruction, *operands)
        prefix = "f" if isinstance(vector.dtype, types.Float) else ""
        return getattr(builder, prefix + instruction)(*operands)

    type_callable(function)(lambda _: resolve)
    lower_builtin(function, Vector, types.Any)(lower)


_register_operator(operator.add, "add")
_register_operator(operator.iadd, "add")
_register_operator(operator.sub, "sub")
_register_operator(operator.mul, "mul")
_register_operator(operator.truediv, "div")
_register_operator(operator.eq, "==")
_register_operator(operator.ne, "!=")
