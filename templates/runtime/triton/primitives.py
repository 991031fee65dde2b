"""Operations that `triton.language` lacks, or has with too little range or too much cost."""

from typing import Any

import triton
import triton.language as tl


def has_ptx(dtype: tl.dtype, _semantic: Any = None) -> tl.constexpr:
    """Whether this is float32 code being compiled for NVIDIA. The interpreter has no semantic.

    `tl.target_info` would ask the machine's driver, which is wrong for an ahead-of-time compile.
    """
    is_nvidia = _semantic is not None and _semantic.builder.options.backend_name == "cuda"
    return tl.constexpr(is_nvidia and dtype == tl.float32)


has_ptx.__triton_builtin__ = True  # type: ignore[attr-defined]


@triton.jit
def _ptx(instruction: tl.constexpr, x: tl.tensor) -> tl.tensor:
    return tl.inline_asm_elementwise(instruction, "=f,f", [x], tl.float32, is_pure=True, pack=1)


@triton.jit
def reciprocal(x: tl.tensor) -> tl.tensor:
    """1 / x, to one ulp. Subnormal operands and results may count as zero."""
    if has_ptx(x.dtype):
        return _ptx("rcp.approx.ftz.f32 $0, $1;", x)
    else:
        return 1.0 / x


@triton.jit
def divide(a: tl.tensor, b: tl.tensor) -> tl.tensor:
    """a / b, to two ulp over the whole range."""
    return a / b


@triton.jit
def exp(x: tl.tensor) -> tl.tensor:
    """A subnormal result may be zero; `tl.exp` spends three instructions to keep it."""
    if has_ptx(x.dtype):
        return _ptx("ex2.approx.ftz.f32 $0, $1;", x * 1.4426950408889634)
    else:
        return tl.exp(x)


@triton.jit
def sqrt(x: tl.tensor) -> tl.tensor:
    """Right for subnormal x too, which `tl.sqrt` takes for zero in float32."""
    if has_ptx(x.dtype):
        return _ptx("sqrt.approx.f32 $0, $1;", x)
    elif x.dtype == tl.float32:
        return tl.sqrt_rn(x)
    else:
        return tl.sqrt(x)


@triton.jit
def rsqrt(x: tl.tensor) -> tl.tensor:
    """1 / sqrt(x), for subnormal x too."""
    if has_ptx(x.dtype):
        return _ptx("rsqrt.approx.f32 $0, $1;", x)
    else:
        return 1.0 / sqrt(x)


@triton.jit
def rint(x: tl.tensor) -> tl.tensor:
    """The nearest whole number, with ties to even."""
    if has_ptx(x.dtype):
        return _ptx("cvt.rni.f32.f32 $0, $1;", x)
    else:
        # From here on every float is whole, so adding it rounds the fraction away.
        whole: tl.constexpr = 2.0**x.dtype.fp_mantissa_width
        size = tl.abs(x)
        rounded = (size + whole) - whole
        return tl.where(size < whole, tl.where(x < 0.0, -rounded, rounded), x)


@triton.jit
def exponent(x: tl.tensor) -> tl.tensor:
    """floor(log2(|x|)), for normal x."""
    bits = tl.abs(x).to(tl.int64 if x.dtype == tl.float64 else tl.int32, bitcast=True)
    return ((bits >> x.dtype.fp_mantissa_width) - x.dtype.exponent_bias).to(x.dtype)


@triton.jit
def exp2i(n: tl.tensor) -> tl.tensor:
    """2**n exactly, for whole n where that is a normal number."""
    biased = n.to(tl.int64 if n.dtype == tl.float64 else tl.int32) + n.dtype.exponent_bias
    return (biased << n.dtype.fp_mantissa_width).to(n.dtype, bitcast=True)
