"""The operations that the generated maths is built on."""

import pytest
import torch

triton = pytest.importorskip("triton")

import triton.language as tl  # noqa: E402

from symact.generated._runtime.triton import primitives  # noqa: E402

each_dtype = pytest.mark.parametrize("dtype", [torch.float32, torch.float64])


@triton.jit
def _map(x, y, count, function: tl.constexpr):
    i = tl.arange(0, 16)
    tl.store(y + i, function(tl.load(x + i, i < count, 1.0)), i < count)


def mapped(function, x):
    y = torch.empty_like(x)
    _map[(1,)](x, y, len(x), function)
    return y


@each_dtype
def test_sqrt_of_subnormals(dtype, device):
    limits = torch.finfo(dtype)
    values = [0, limits.tiny * limits.eps, limits.tiny / 3, 2, limits.max, torch.inf]
    x = torch.tensor(values, dtype=dtype, device=device)
    torch.testing.assert_close(mapped(primitives.sqrt, x), x.sqrt(), rtol=limits.eps, atol=0)
    torch.testing.assert_close(
        mapped(primitives.rsqrt, x), 1 / x.sqrt(), rtol=2 * limits.eps, atol=0
    )


@each_dtype
def test_rint(dtype, device):
    whole = 1 / torch.finfo(dtype).eps
    values = [0.5, 1.5, -2.5, -0.7, 0.49999997, whole - 0.5, whole + 1, -2 * whole - 2, 1e30]
    x = torch.tensor([*values, torch.inf], dtype=dtype, device=device)
    assert torch.equal(mapped(primitives.rint, x), x.round())


@each_dtype
def test_exponents_over_the_normal_range(dtype, device):
    limits = torch.finfo(dtype)
    x = torch.tensor([limits.tiny, 0.99, 1, 3, limits.max], dtype=dtype)
    mantissa, exponent = x.frexp()
    found = mapped(primitives.exponent, x.to(device))
    assert found.tolist() == (exponent - 1).tolist()
    assert mapped(primitives.exp2i, found).tolist() == (x / (2 * mantissa)).tolist()
