"""Shapes, strides, dtypes and mistakes, through the PyTorch functions."""

import numpy as np
import pytest
import torch
import torch_cases as typed
from torch_cases import CASES, assert_matches, assert_near, doubled, each_function

from symact import generated
from symact.generated import engine_name, use_engine


@pytest.fixture(autouse=True, params=["default", "torch"])
def engine(request, device):
    torch.manual_seed(0)
    with use_engine(engine_name(device) if request.param == "default" else "torch"):
        yield


@pytest.fixture
def normal(device):
    return lambda *shape: torch.randn(shape, device=device).requires_grad_()


VIEWS = {
    "halves": ((3, 8), lambda x: x.chunk(2, -1)),
    "transposed gate": ((5, 5), lambda x: (x.T, x)),
    "columns": ((2, 12), lambda x: (x[:, 4:8], x[:, 8:])),
    "odd offset": ((41,), lambda x: (x[1:21], x[21:])),
    "one tensor twice": ((7,), lambda x: (x.exp(),) * 2),
    "broadcast": ((4, 5), lambda x: (x[:, :1], x[0])),
    "0-dim": ((), lambda x: (x, x + 1)),
}


@pytest.mark.parametrize(("shape", "views"), VIEWS.values(), ids=list(VIEWS))
def test_views(shape, views, normal):
    x = normal(*shape)
    before = x.detach().clone()
    assert_matches(lambda x: generated.raglu(*views(x)), lambda x: typed.raglu(*views(x)), [x])
    assert torch.equal(x, before)


@pytest.mark.parametrize("width", [1, 7, 352, 65537])
def test_widths(width, normal, device):
    _, *parameters = CASES["learnable"].arguments(device)
    assert_matches(generated.rani, typed.rani, [normal(2, width), *parameters])


@pytest.mark.parametrize(("shape", "dim"), [((3, 4, 70001), 1), ((4, 70001), 0), ((70001, 4), 1)])
def test_large_grouped_input(shape, dim, normal):
    def reference(x, alpha):
        return typed.rani(x.movedim(dim, -1), alpha.repeat_interleave(2)).movedim(-1, dim)

    assert_matches(lambda *a: generated.rani(*a, dim=dim), reference, [normal(*shape), normal(2)])


@each_function
def test_empty_input_gives_zero_parameter_gradients(case, device):
    arguments = case.arguments(device, batch=0)
    grads = torch.autograd.grad(case.ours(*arguments).sum(), arguments)
    assert [g.shape for g in grads] == [a.shape for a in arguments]
    assert not any(g.any() for g in grads)


@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize("groups", [1, 3, 6])
def test_groups_of_channels(memory_format, groups, normal):
    def reference(x, alpha):
        return typed.rani(x, alpha.repeat_interleave(6 // groups)[:, None, None], 0.5)

    x = normal(2, 6, 3, 5).detach().contiguous(memory_format=memory_format).requires_grad_()
    alpha = normal(groups)
    assert_matches(lambda x, alpha: generated.rani(x, alpha, 0.5, dim=1), reference, [x, alpha])
    y = generated.rani(x, alpha, dim=-3)
    assert y.stride() == torch.autograd.grad(y, x, y)[0].stride() == x.stride()


@pytest.mark.parametrize(
    ("layout", "gates", "values"),
    [
        ("gate_first", [0, 1], [2, 3]),
        ("gate_last", [2, 3], [0, 1]),
        ("interleaved", [0, 2], [1, 3]),
    ],
)
@pytest.mark.parametrize("dim", [0, -1])
def test_packed_layouts(layout, gates, values, dim, normal):
    def reference(x):
        x = x.movedim(dim, 0)
        return typed.raglu(x[gates], x[values]).movedim(0, dim)

    def ours(x):
        return generated.raglu_packed(x, layout, dim)

    x = normal(4, 3, 4)
    assert_matches(ours, reference, [x])
    assert_near(torch.func.jacrev(ours)(x), torch.func.jacrev(reference)(x.double()))


@pytest.mark.parametrize("shape", [(), (4,), (3, 4)])
@pytest.mark.parametrize("other", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
def test_promotion_is_that_of_a_product(shape, other, normal):
    a, b = normal(3, 4).bfloat16(), normal(*shape).to(other)
    for gate, val in [(a, b), (b, a)]:
        assert generated.raglu(gate, val).dtype == (gate * val).dtype
        assert_matches(generated.raglu, typed.raglu, [gate, val], 2**-6)


def test_the_ways_to_give_a_parameter(normal, device):
    x = normal(3, 4)
    expected = typed.rani(x.double(), 2.0)
    wide = torch.full((8,), 2.0, device=device)
    for alpha in (2, 2.0, np.float32(2), [2.0], [2.0] * 2, torch.tensor(2.0), wide[::2].double()):
        assert_near(generated.rani(x, alpha), expected)
    numerator, denominator = torch.rand(6), torch.rand(2, 4)
    expected = typed.kat(*doubled([x.cpu(), numerator, denominator]))
    assert_near(generated.kat(x, numerator.tolist(), denominator.tolist()), expected)
    by_columns = denominator.to(device).T.contiguous().T
    assert_near(generated.kat(x, numerator.numpy(), by_columns), expected)


def test_half_precision_where_the_typed_formula_overflows(device):
    def half(*values):
        return [torch.tensor(values, dtype=torch.float16, device=device, requires_grad=True)]

    for value in (16.0, 41.0, 256.0, 60000.0):
        assert_matches(generated.ralu, typed.ralu, half(value), 2**-10)
    assert_matches(generated.rani, typed.rani, half(100.0), 2**-10)


def test_tails_and_clamps(device):
    def at(f, *values):
        inputs = [torch.tensor(v, device=device, requires_grad=True) for v in values]
        y = f(*inputs)
        return [t.item() for t in (y, *torch.autograd.grad(y, inputs))]

    assert at(generated.rani, -1e-8)[0] == pytest.approx(-1.6733 * 1.0507e-8, rel=1e-6, abs=0)
    assert at(generated.rani, 100.0)[1] == pytest.approx(1.758, abs=1e-3)
    assert at(generated.squareplus, -1e4)[0] == pytest.approx(1e-4, rel=1e-6)
    assert at(generated.ralu, 100.0)[0] == pytest.approx(99.98, abs=1e-3)
    assert at(generated.clamped_swiglu, 20.0, -20.0) == [pytest.approx(-41.99972), 0.0, 0.0]


def test_the_output_may_be_changed_in_place(normal):
    assert_matches(lambda x: generated.ralu(x).mul_(2), lambda x: 2 * typed.ralu(x), [normal(5)])


def test_an_input_changed_before_backward_is_noticed(normal):
    x = normal(5).clone()
    y = generated.ralu(x)
    x.add_(1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


def test_inference_mode(normal):
    x = normal(5)
    with torch.inference_mode():
        assert_near(generated.rani(x + 0), typed.rani(x.double()))


def test_jagged_input(normal):
    def ours(x):
        offsets = torch.tensor([0, 2, 5], device=x.device)
        return generated.rani(torch.nested.nested_tensor_from_jagged(x, offsets)).values()

    assert_matches(ours, typed.rani, [normal(5, 4)])


X = torch.ones(2, 6)
MISTAKES = [
    (lambda: generated.ralu(X.long()), TypeError, "ralu: its input must be .* not torch.int64"),
    (lambda: generated.ralu(X.cfloat()), TypeError, "not torch.complex64"),
    (lambda: generated.ralu([1.0]), TypeError, "not list"),
    (lambda: generated.ralu(X.to_sparse()), TypeError, "dense"),
    (lambda: generated.raglu(X, X.T), ValueError, r"\[2, 6\] and \[6, 2\] do not broadcast"),
    (lambda: generated.raglu(X, X.to("meta")), ValueError, "val is on meta"),
    (lambda: generated.rani(X, torch.ones(1, device="meta")), ValueError, "alpha is on meta"),
    (lambda: generated.rani(X, torch.tensor(1)), TypeError, "alpha must be"),
    (lambda: generated.rani(X, "two"), TypeError, "alpha must be a tensor or numbers"),
    (lambda: generated.rani(X, torch.ones(4)), ValueError, "4 groups do not divide axis -1"),
    (lambda: generated.rani(X, torch.ones(2), torch.ones(3)), ValueError, r"\[2, 3\] groups"),
    (lambda: generated.rani(X, torch.ones(2), dim=2), ValueError, "has no axis 2"),
    (lambda: generated.rani(X, X), ValueError, r"alpha must have shape \[\] or \[G\]"),
    (lambda: generated.kat(X, torch.ones(2, 3)), ValueError, r"\[6\] or \[G, 6\]"),
    (lambda: generated.kat(X, 1.0), ValueError, r"\[6\] or \[G, 6\]"),
    (lambda: generated.squareplus(X, -1.0), ValueError, "b must be positive"),
    (lambda: generated.squareplus(X, torch.tensor(4.0)), TypeError, "b is a setting"),
    (lambda: generated.raglu_packed(X[:, :5]), ValueError, "even size"),
    (lambda: generated.raglu_packed(X, "split"), ValueError, "layout must be one of"),
    (lambda: generated.raglu_packed(X, None), ValueError, "layout must be one of"),
    (lambda: generated.raglu_packed(X, dim=2), ValueError, "has no axis 2"),
    (lambda: use_engine("cuda").__enter__(), ValueError, "'cuda' is not available"),
]


@pytest.mark.parametrize(("mistake", "error", "message"), MISTAKES, ids=[m[2] for m in MISTAKES])
def test_mistakes(mistake, error, message):
    with pytest.raises(error, match=message):
        mistake()
