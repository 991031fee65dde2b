"""The Numba engine on every kind of layout, against the formula as typed in float64."""

import random
import re
from functools import cache
from importlib import import_module

import pytest
import torch

from symact import generated
from symact.source import find
from symact.stages.define import define
from symact.verify.as_typed import as_typed

numba = pytest.importorskip("numba")
compiler, formats, loops, memory = (
    import_module(f"symact.generated._runtime.numba.{name}")
    for name in ("compiler", "formats", "loops", "memory")
)


@pytest.fixture(autouse=True)
def numba_on_two_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    torch.manual_seed(0)
    with generated.use_engine("numba"):
        yield
    torch.set_num_threads(before)


@cache
def activation(name):
    return define(find(name))


def expected(name, inputs, parameters, dim, grad):
    """The value, the inputs' gradients, and each parameter's gradient with its sum of sizes."""
    shape = grad.shape
    leaves = [x.detach().double().expand(shape).flatten().requires_grad_() for x in inputs]
    owners = []
    for p in parameters:
        group = torch.zeros(shape, dtype=torch.long)
        if len(p) > 1:
            group.movedim(dim, -1).add_(torch.arange(shape[dim]) // (shape[dim] // len(p)))
        owners.append(group.flatten())
        leaves.append(p.detach().double()[owners[-1]].requires_grad_())
    names = [argument.name for argument in activation(name).arguments]
    y = as_typed(activation(name))(**dict(zip(names, leaves, strict=False)))
    grads = torch.autograd.grad(y, leaves, grad.double().flatten())
    sums = [
        [torch.zeros(p.shape, dtype=torch.float64).index_add(0, owner, t) for t in (g, g.abs())]
        for p, owner, g in zip(parameters, owners, grads[len(inputs) :], strict=True)
    ]
    return y.view(shape), [g.view(shape) for g in grads[: len(inputs)]], sums


def check(name, inputs, parameters=(), dim=-1, grad=None):
    inputs = [x.requires_grad_() for x in inputs]
    parameters = [p.requires_grad_() for p in parameters]
    y = getattr(generated, name)(*inputs, *parameters, dim=dim)
    grad = torch.randn(y.shape).to(y.dtype) if grad is None else grad
    grads = torch.autograd.grad(y, inputs + parameters, grad)
    value, slopes, sums = expected(name, inputs, parameters, dim, grad)
    torch.testing.assert_close(y, value.to(y.dtype))
    for x, got, slope in zip(inputs, grads, slopes, strict=False):
        torch.testing.assert_close(got, slope.sum_to_size(x.shape).to(x.dtype))
    for got, (total, size) in zip(grads[len(inputs) :], sums, strict=True):
        rounding = torch.finfo(got.dtype).eps * total.abs() * (got.element_size() == 2)
        assert ((got - total).abs() <= 1e-6 * size + rounding).all()
    return y


def scattered(shape, rng):
    """Values that lie in any order in memory, with gaps, from an odd offset."""
    order = rng.sample(range(len(shape)), len(shape)) if rng.random() < 0.6 else range(len(shape))
    steps = [rng.choice((1, 1, 1, 2, 3)) for _ in shape]
    pads = [rng.choice((0, 0, 1)) for _ in shape]
    store = torch.randn([shape[i] * steps[i] + pads[i] for i in order])
    whole = store.permute([list(order).index(i) for i in range(len(shape))])
    return whole[tuple(slice(pad, None, step) for pad, step in zip(pads, steps, strict=True))]


def random_shape(rng):
    while True:
        shape = rng.choices((1, 2, 3, 7, 12, 64, 96, 352, 1030, 9001), k=rng.randint(1, 5))
        if torch.Size(shape).numel() < 100_000:
            return shape


@pytest.mark.parametrize("seed", range(40))
def test_any_strides_with_groups_on_any_axis(seed):
    rng = random.Random(seed)
    shape = random_shape(rng)
    dim = rng.randrange(len(shape))
    groups = rng.choice([g for g in (1, 2, 3, 4, shape[dim]) if shape[dim] % g == 0])
    parameters = [torch.rand(groups) + 0.5, torch.rand(rng.choice((1, groups))) + 0.5]
    check("rani", [scattered(shape, rng)], parameters, dim, scattered(shape, rng))


@pytest.mark.parametrize("seed", range(20))
def test_two_inputs_with_strides_of_their_own(seed):
    rng = random.Random(seed)
    shape = random_shape(rng)
    check("raglu", [scattered(shape, rng), scattered(shape, rng)], grad=scattered(shape, rng))


@pytest.mark.parametrize("width", [1, 7, 96, 1376])
def test_vectors_of_coefficients_by_group(width):
    parameters = [torch.rand(1, 6), torch.rand(8, 4)]
    check("kat", [torch.rand(33, 8 * width) + 0.1], parameters)


@pytest.mark.parametrize("groups", [1, 300])
def test_costly_work_on_parameters_is_done_apart(groups):
    assert import_module("symact.generated._numba.xielu").prepare_slopes
    parameters = [torch.randn(groups), torch.randn(groups)]
    check("xielu", [torch.randn(70, 300)], parameters)


def test_broadcast_inputs_and_gradient():
    check("raglu", [torch.randn(5, 1), torch.randn(1, 9)], grad=torch.ones(()).expand(5, 9))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float64])
def test_other_dtypes_with_strides_and_parameters_of_that_dtype(dtype):
    parameters = [(torch.rand(6) + 0.5).to(dtype), torch.ones(1, dtype=torch.float16)]
    check("rani", [torch.randn(50, 24).to(dtype)[:, ::2]], parameters)


def test_inputs_of_two_dtypes_promote():
    assert check("raglu", [torch.randn(99).bfloat16(), torch.randn(99)]).dtype == torch.float32


def test_channels_last_is_kept():
    x = torch.randn(2, 12, 5, 5).contiguous(memory_format=torch.channels_last)
    assert check("rani", [x], [torch.rand(12) + 1, torch.ones(1)], dim=1).stride() == x.stride()


@pytest.mark.parametrize("shape", [(), (0, 8)])
def test_no_axes_and_no_elements(shape):
    check("rani", [torch.randn(shape)], [torch.ones(1), torch.ones(1)])


@pytest.mark.parametrize("dim", [0, 1])
@pytest.mark.parametrize("layout", ["gate_first", "gate_last", "interleaved"])
def test_packed(layout, dim):
    x = torch.randn(46, 2 * 1031, requires_grad=True)
    wide = x.detach().double().requires_grad_()
    halves = wide.unflatten(dim, (-1, 2)).unbind(dim + 1) if layout == "interleaved" else None
    gate, val = halves or wide.chunk(2, dim)[:: -1 if layout == "gate_last" else 1]
    truth = (gate**3 + gate) / (gate**2 + 3) * val
    y = generated.raglu_packed(x, layout=layout, dim=dim)
    grad = torch.randn_like(y)
    y.backward(grad)
    truth.backward(grad.double())
    torch.testing.assert_close((y, x.grad), (truth.float(), wide.grad.float()))


def test_only_a_parameter_needs_its_gradient():
    x, lam = torch.rand(1000), torch.ones(1, requires_grad=True)
    y = generated.rani(x, 2.0, lam)
    y.sum().backward()
    torch.testing.assert_close(lam.grad[0], (x * (1 + 2 * x) / (1 + x)).sum())


@pytest.mark.parametrize("groups", [1, 512])
def test_a_long_sum_of_equal_terms_does_not_drift(groups):
    x = torch.full((2048, 512), 0.7)
    check("rani", [x], [torch.ones(groups), torch.ones(groups)], grad=torch.full_like(x, 0.3))


@pytest.mark.parametrize("groups", [1, 4, 768])
def test_parameter_gradients_have_the_same_bits_on_any_number_of_threads(groups):
    x, grad = torch.randn(2, 700, 768).unbind()
    parameters = [torch.ones(groups, requires_grad=True) for _ in range(2)]
    results = []
    for threads in (1, 2, 5):
        torch.set_num_threads(threads)
        results.append(
            torch.autograd.grad(generated.rani(x.requires_grad_(), *parameters), parameters, grad)
        )
        assert torch.get_num_threads() == threads
    torch.testing.assert_close(results[1:], results[:1] * 2, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("dtype", "stored", "in_hardware"),
    [
        (torch.bfloat16, formats.BFLOAT16, True),
        (torch.float16, formats.FLOAT16, True),
        (torch.float16, formats.FLOAT16, False),
    ],
)
def test_conversions_round_as_pytorch_does(dtype, stored, in_hardware, monkeypatch):

    if not in_hardware:
        monkeypatch.setattr(formats, "converts_float16", lambda: False)
    short, wide = memory.pointer_to(stored), memory.pointer_to(formats.FLOAT32)
    load, store = memory.loader(formats.FLOAT32), memory.store

    @numba.njit
    def convert(shorts, floats, count, widening):
        for i in range(count):
            if widening:
                store((wide(floats),), i, load((short(shorts),), i))
            else:
                store((short(shorts),), i, load((wide(floats),), i))

    every = torch.arange(-(2**15), 2**15, dtype=torch.int16).view(dtype)
    floats = torch.empty(len(every))
    convert(every.data_ptr(), floats.data_ptr(), len(every), True)
    torch.testing.assert_close(floats, every.float(), rtol=0, atol=0, equal_nan=True)

    ties = floats + (floats.roll(1) - floats) / 2
    hard = torch.cat([floats, ties, ties.nextafter(floats), ties.nextafter(floats.roll(1))])
    hard = torch.cat([hard, torch.tensor([65519.9, 65520, 1e10, 3.4e38, -1e-44])])
    shorts = torch.empty(len(hard), dtype=dtype)
    convert(shorts.data_ptr(), hard.data_ptr(), len(hard), False)
    torch.testing.assert_close(shorts, hard.to(dtype), rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize(("name", "size", "by_column"), [("xielu", 4, False), ("kat", 10, True)])
def test_the_backward_loop_is_vectorised_and_calls_nothing(name, size, by_column):
    maths = import_module(f"symact.generated._numba.{name}")
    half, summed = formats.BFLOAT16, tuple(range(1, size + 1))
    variant = loops.Variant(
        True, formats.FLOAT32, (half, half), (half,), size, by_column, (0,), summed
    )
    text = str(compiler.optimised(loops.loop_of(variant, maths)))
    assert re.search(r"store <\d+ x i16>", text)
    assert not re.findall(r"^declare .*@(?!llvm\.)", text, re.MULTILINE)
    assert len(re.findall(r"^define ", text, re.MULTILINE)) <= 2  # the loop and its C entry
