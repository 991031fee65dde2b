"""The four floating-point formats in memory, and conversions to and from the arithmetic's."""

from typing import Any

from llvmlite import binding, ir
from numba import types

# Numba has no 16-bit floats, so an integer type stands for each.
BFLOAT16, FLOAT16, FLOAT32, FLOAT64 = types.uint16, types.int16, types.float32, types.float64

_SHORT, _WORD, _FLOAT = ir.IntType(16), ir.IntType(32), ir.FloatType()


def widen(builder: Any, value: Any, stored: Any, real: Any) -> Any:
    """A value in the format `stored`, as the LLVM float type `real`."""
    if stored == BFLOAT16:
        value = builder.bitcast(builder.shl(builder.zext(value, _WORD), _WORD(16)), _FLOAT)
    elif stored == FLOAT16 and converts_float16():
        value = builder.fpext(builder.bitcast(value, ir.HalfType()), _FLOAT)
    elif stored == FLOAT16:
        value = _from_float16(builder, builder.zext(value, _WORD))
    return _resized(builder, value, real)


def narrow(builder: Any, value: Any, stored: Any) -> Any:
    """A float, rounded to the nearest in the format `stored`, with ties to even."""
    value = _resized(builder, value, ir.DoubleType() if stored == FLOAT64 else _FLOAT)
    if stored == BFLOAT16:
        rounded = _shortened(builder, builder.bitcast(value, _WORD), 16)
        is_nan = builder.fcmp_unordered("uno", value, value)
        return builder.trunc(builder.select(is_nan, _WORD(0x7FC0), rounded), _SHORT)
    if stored == FLOAT16 and converts_float16():
        return builder.bitcast(builder.fptrunc(value, ir.HalfType()), _SHORT)
    return builder.trunc(_to_float16(builder, value), _SHORT) if stored == FLOAT16 else value


def converts_float16() -> bool:
    """Without an instruction for it, LLVM would call a library that is not loaded."""
    is_arm = binding.get_process_triple().startswith(("aarch64", "arm64"))
    return is_arm or binding.get_host_cpu_features().get("f16c", False)


def _resized(builder: Any, value: Any, real: Any) -> Any:
    return (builder.fptrunc if real == _FLOAT else builder.fpext)(value, real)


def _shortened(builder: Any, bits: Any, dropped: int) -> Any:
    is_odd = builder.and_(builder.lshr(bits, _WORD(dropped)), _WORD(1))
    bias = builder.add(is_odd, _WORD((1 << dropped - 1) - 1))
    return builder.lshr(builder.add(bits, bias), _WORD(dropped))


def _from_float16(builder: Any, bits: Any) -> Any:
    size = builder.shl(builder.and_(bits, _WORD(0x7FFF)), _WORD(13))
    finite = builder.bitcast(builder.fmul(builder.bitcast(size, _FLOAT), _FLOAT(2.0**112)), _WORD)
    is_finite = builder.icmp_unsigned("<", size, _WORD(0x7C00 << 13))
    size = builder.select(is_finite, finite, builder.or_(size, _WORD(0x7F800000)))
    sign = builder.shl(builder.and_(bits, _WORD(0x8000)), _WORD(16))
    return builder.bitcast(builder.or_(size, sign), _FLOAT)


def _to_float16(builder: Any, value: Any) -> Any:
    bits = builder.bitcast(value, _WORD)
    size = builder.and_(bits, _WORD(0x7FFFFFFF))
    # Adding a half rounds a small number to a multiple of 2**-24, float16's least.
    lifted = builder.bitcast(builder.fadd(builder.bitcast(size, _FLOAT), _FLOAT(0.5)), _WORD)
    result = builder.sub(lifted, _WORD(0x3F000000))
    normal = _shortened(builder, builder.sub(size, _WORD(112 << 23)), 13)
    for start, form in (
        (113 << 23, normal),
        (143 << 23, _WORD(0x7C00)),
        (0x7F800001, _WORD(0x7E00)),
    ):
        result = builder.select(builder.icmp_unsigned(">=", size, _WORD(start)), form, result)
    return builder.or_(result, builder.and_(builder.lshr(bits, _WORD(16)), _WORD(0x8000)))
