"""Every way of differentiating, over each kind of activation."""

from dataclasses import replace
from functools import partial

import pytest
import torch
import torch.autograd.forward_ad as forward_ad
from torch import func
from torch.utils import checkpoint
from torch_cases import (
    CASES,
    assert_matches,
    assert_model_matches,
    assert_near,
    doubled,
    each_function,
    each_module,
)

from symact import generated
from symact.generated import use_engine
from symact.generated._runtime.torch.dispatch import apply
from symact.generated._runtime.torch.engines import AVAILABLE
from symact.generated._runtime.torch.modules import formula_of


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def agree(case, transform, device, tolerance=1e-5):
    """`transform(f, arguments)` is the same of our function as of the typed one."""
    arguments = case.arguments(device)
    assert_near(
        transform(case.ours, arguments), transform(case.typed, doubled(arguments)), tolerance
    )


def squared(f):
    return lambda *arguments: f(*arguments).square().sum()


def every(arguments):
    return tuple(range(len(arguments)))


@each_function
@pytest.mark.parametrize("engine", AVAILABLE)
def test_eager(case, engine, device):
    with use_engine(engine):
        for _ in range(2):
            arguments = case.arguments("cpu" if engine == "numba" else device)
            assert_matches(case.ours, case.typed, arguments)


@each_function
def test_only_the_gradients_asked_for(case, device):
    arguments = case.arguments(device)
    for i, wanted in enumerate(arguments):

        def partly(f, tensor, i=i):
            others = [a.detach().to(tensor.dtype) for a in arguments]
            return f(*others[:i], tensor, *others[i + 1 :])

        assert_matches(partial(partly, case.ours), partial(partly, case.typed), [wanted])


@each_function
def test_backward_keeps_the_arguments_and_nothing_else(case, device):
    arguments, kept = case.arguments(device), []
    with torch.autograd.graph.saved_tensors_hooks(lambda t: kept.append(t) or t, lambda t: t):
        case.ours(*arguments)
    assert [t.data_ptr() for t in kept] == [t.data_ptr() for t in arguments]


@each_function
@pytest.mark.parametrize("order", [2, 3])
def test_repeated_backward(case, order, device):
    def derivatives(f, arguments):
        results = [f(*arguments)]
        for _ in range(order):
            loss = sum(result.square().sum() for result in results)
            results = torch.autograd.grad(loss, arguments, create_graph=True)
        return results

    agree(case, derivatives, device, 1e-4)


@each_function
def test_gradcheck(case, device):
    arguments = case.arguments(device, batch=2, dtype=torch.float64)
    modes = {"check_batched_grad": True, "fast_mode": True}
    assert torch.autograd.gradcheck(
        case.ours, arguments, check_forward_ad=True, check_batched_forward_grad=True, **modes
    )
    assert torch.autograd.gradgradcheck(case.ours, arguments, check_fwd_over_rev=True, **modes)


@each_function
def test_forward_mode(case, device):
    def tangent(f, arguments):
        with forward_ad.dual_level():
            duals = [forward_ad.make_dual(a.detach(), a.detach().cos()) for a in arguments]
            return tuple(forward_ad.unpack_dual(f(*duals)))

    agree(case, tangent, device)


@each_function
def test_batched_gradients(case, device):
    def jacobian(f, arguments):
        return torch.autograd.functional.jacobian(f, tuple(arguments), vectorize=True)

    agree(case, jacobian, device)


@each_function
def test_vmap_of_grad(case, device):
    def per_sample(f, arguments):
        axes = (0,) * case.inputs + (None,) * len(case.parameter_shapes)
        return func.vmap(func.grad(squared(f), every(arguments)), axes)(*arguments)

    agree(case, per_sample, device)


@each_function
def test_grad_of_vmap_over_parameters_too(case, device):
    def ensemble(f, arguments):
        stacked = [torch.stack([a, 0.5 * a]) for a in arguments]
        return func.grad(squared(func.vmap(f)), every(arguments))(*stacked)

    agree(case, ensemble, device)


@each_function
@pytest.mark.parametrize("outer", [func.jacfwd, func.jacrev])
@pytest.mark.parametrize("inner", [func.jacfwd, func.jacrev])
def test_hessian(case, outer, inner, device):
    def hessian(f, arguments):
        return outer(inner(squared(f), every(arguments)), every(arguments))(*arguments)

    agree(case, hessian, device, 1e-4)


@each_function
def test_functionalize_and_linearize(case, device):
    def linearized(f, arguments):
        arguments = [a.detach() for a in arguments]
        y, tangent = func.linearize(f, *arguments)
        return y, tangent(*arguments), func.functionalize(f)(*arguments)

    agree(case, linearized, device, 1e-4)


@pytest.mark.parametrize("derive", [func.grad, func.jacfwd])
def test_derivatives_come_from_the_generated_ones(derive, device):
    """Differentiating `value` or `slopes` here would give 1, or 2."""
    formula = replace(
        formula_of("ralu"),
        value=lambda x: x + 0,
        slopes=lambda x: (2 * x,),
        curvatures=lambda x: (5 * x,),
    )

    def f(x):
        return apply(formula, (x,), (), (), -1)

    x = torch.tensor(3.0, device=device)
    assert (derive(f)(x).item(), derive(derive(f))(x).item()) == (6.0, 15.0)


def test_curvature_of_ralu_at_one(device):
    x = torch.tensor(1.0, device=device, requires_grad=True)
    (slope,) = torch.autograd.grad(generated.ralu(x), x, create_graph=True)
    assert torch.autograd.grad(slope, x)[0].item() == pytest.approx(0.5)


def test_a_branch_not_taken_leaks_nothing(device):
    x = torch.tensor([-1.0, 100.0], device=device)
    for derive in (func.grad, func.hessian):
        assert derive(lambda x: generated.rani(x).sum())(x).isfinite().all()


def test_gradients_with_no_memory_of_their_own(device):
    """`sgn` sends back a tensor of zeros with a null pointer, and `_neg_view` a lazy negation."""
    case = CASES["learnable"]
    for after in (lambda y: y.sgn() + 0, torch._neg_view):
        assert_matches(
            lambda *a, after=after: after(case.ours(*a)),
            lambda *a, after=after: after(case.typed(*a)),
            case.arguments(device),
        )


def _keep_nothing(ctx, op, *args, **kwargs):
    return checkpoint.CheckpointPolicy.PREFER_RECOMPUTE


@each_module
@pytest.mark.parametrize(
    "options",
    [
        {"use_reentrant": False},
        {
            "use_reentrant": False,
            "context_fn": partial(checkpoint.create_selective_checkpoint_contexts, _keep_nothing),
        },
    ],
    ids=["whole", "selective"],
)
def test_checkpointing(case, options, device):
    model = case.model(device)
    run = partial(checkpoint.checkpoint, model, **options)
    assert_model_matches(case, run, model, torch.randn(3, 8, device=device))


@each_module
def test_reentrant_checkpointing(case, device):
    model, x = case.model(device), torch.randn(3, 8, device=device, requires_grad=True)
    checkpoint.checkpoint(model, x, use_reentrant=True).sum().backward()
    exact = doubled([x, *model.parameters()])
    expected = torch.autograd.grad(case.typed_model(*exact).sum(), exact)
    assert_near([t.grad for t in (x, *model.parameters())], expected)


@each_function
def test_autocast(case, device):
    arguments = case.arguments(device)
    for i in range(case.inputs):
        arguments[i] = arguments[i].detach().bfloat16().requires_grad_()
    with torch.autocast(device.type, torch.bfloat16):
        y = case.ours(*arguments)
        assert_matches(case.ours, case.typed, arguments, 2**-8)
    grads = torch.autograd.grad(y.sum(), arguments)
    assert [t.dtype for t in (y, *grads)] == [torch.bfloat16, *(a.dtype for a in arguments)]
    exact = doubled(arguments)
    expected = torch.autograd.grad(case.typed(*exact).sum(), exact)
    assert_near(grads[case.inputs :], expected[case.inputs :])


@each_function
def test_tensor_subclass(case, device):
    class Tagged(torch.Tensor):
        pass

    def ours(x, *others):
        y = case.ours(x.as_subclass(Tagged), *others)
        assert type(y) is Tagged
        return y.as_subclass(torch.Tensor)

    assert_matches(ours, case.typed, case.arguments(device))
