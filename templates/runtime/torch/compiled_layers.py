"""Fusion and recomputation under `torch.compile`, as one operator with its own backward.

The compiler cannot see into it, and so cannot choose to keep the activation's output.
"""

from collections.abc import Sequence
from itertools import compress
from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling
from torch.nn.functional import linear

from . import fusion, library
from .call import Call
from .eager import observed_backward
from .engines import engine_for
from .formula import Formula, formula_named
from .linears import linear_gradients, operands, product_dtype, side_by_side
from .private import constant_to_compiler, drops_custom_derivatives
from .recompute import observed_value_and_gradients, value_and_gradients


def fuse_compiled(
    formula: Formula,
    x: Tensor,
    linears: Sequence[Any],
    inputs: int,
    parameters: Sequence[Tensor],
    settings: Sequence[float],
    dim: int,
    down: Any = None,
) -> Tensor | None:
    """What `fusion.fuse` computes, then through `down`; or None for the ordinary path."""
    if (
        not is_dynamo_compiling()
        or drops_custom_derivatives()
        or not fusion.fits(x, linears, inputs)
    ):
        return None
    # Imported only now, since it loads SymPy.
    from torch.fx.experimental.symbolic_shapes import statically_known_true

    depth, projected = linears[0].in_features, linears[0].out_features * len(linears)
    found, dtype = side_by_side(linears, x), product_dtype(x)
    if found is None or statically_known_true(x.numel() // depth * projected < fusion.FEWEST):
        return None
    weights, biases = found
    hidden = x.new_empty((*x.shape[:-1], projected // inputs), dtype=dtype)
    plan = fusion.checked_along_columns(formula, hidden, parameters, settings, dim)
    saves = torch.is_grad_enabled() and any(
        t.requires_grad for t in (x, *weights, *biases, *parameters)
    )
    last = operands(down, x) if saves and down is not None else None
    if plan is None or not (last or (dtype in fusion.HALVES and _may_gain(x.device, depth))):
        return None
    call, parameters = plan
    tensors = x.to(dtype).contiguous(), weights, biases, list(parameters), last or []
    y = _LAYER(*tensors, formula.spec.name, list(call.settings), call.groups, inputs, saves)[0]
    return y if last or down is None else down(y)


@constant_to_compiler
def _may_gain(device: torch.device, depth: int) -> bool:
    return fusion.triton_module("matmul_rule").may_gain(device, depth)


def _call(name: str, settings: Sequence[float], groups: int, x: Tensor, linears: int) -> Call:
    """The call on the Linears' outputs."""
    formula = formula_named(name)
    count = len(formula.spec.inputs)
    layout = "gate_first" if count > linears else None
    return Call(formula, min(count, linears), (), tuple(settings), x.ndim - 1, groups, layout)


def _forward(
    x: Tensor, weights: Any, biases: Any, parameters: Any, down: Any,
    name: str, settings: Any, groups: int, inputs: int, saves: bool,
) -> list[Tensor]:  # fmt: skip
    """The result, then the projections if they are to be kept. Only now are the sizes known."""
    count = len(weights)
    call, width = _call(name, settings, groups, x, count), len(weights[0]) * count // inputs
    tiles = fusion.tiles_for(x, x.dtype, width, inputs, saves, count > 1)
    if tiles is not None:
        hidden = x.new_empty((*x.shape[:-1], width))
        saved = fusion.run_fused(call, parameters, x, weights, biases, hidden, saves, tiles)
    else:
        saved = [linear(x, *pair) for pair in zip(weights, biases or [None] * count, strict=True)]
        hidden = call.forward(engine_for(call.formula, x.device), saved[: call.count] + parameters)
        hidden = hidden.mul_(saved[1]) if call.count < count else hidden
    return [linear(hidden, *down) if down else hidden, *(saved if saves else ())]


def _fake_forward(
    x: Tensor, weights: Any, biases: Any, parameters: Any, down: Any,
    name: str, settings: Any, groups: int, inputs: int, saves: bool,
) -> list[Tensor]:  # fmt: skip
    projected = weights[0].shape[0]
    widths = [down[0].shape[0] if down else projected * len(weights) // inputs]
    widths += [projected] * len(weights) * saves
    return [x.new_empty((*x.shape[:-1], width)) for width in widths]


def _remember(ctx: Any, inputs: Any, output: Any) -> None:
    x, weights, _, parameters, down, name, settings, groups, *_ = inputs
    ctx.call, ctx.count = _call(name, settings, groups, x, len(weights)), len(weights)
    ctx.shape = output[0].shape
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(x, down[0] if down else None, *weights, *output[1:], *parameters)


def _backward(ctx: Any, grads: Sequence[Any]) -> Any:
    x, down, *rest = ctx.saved_tensors
    call, count, grad = ctx.call, ctx.count, grads[0]
    grad = x.new_zeros(ctx.shape) if grad is None else grad
    weights, projections, parameters = rest[:count], rest[count : 2 * count], rest[2 * count :]
    needs_x, needs_weights, needs_biases, needs_parameters, needs_down = ctx.needs_input_grad[:5]

    tensors = projections[: call.count] + parameters
    needed = [True] * call.count + list(needs_parameters)
    grad_hidden = grad if down is None else grad @ down
    if call.count < count:
        gate, found = _recompute(call, grad_hidden * projections[1], tensors, needed)
        hidden, grad_factor = gate * projections[1], [grad_hidden * gate]
    elif down is not None:
        (hidden, found), grad_factor = _recompute(call, grad_hidden, tensors, needed), []
    else:
        hidden, grad_factor = None, []
        found = list(observed_backward(call, grad_hidden, tensors, needed))

    # The projections have gradients of their own only in a double backward.
    pairs = zip(found[: call.count] + grad_factor, grads[1:], strict=True)
    dys: list[Any] = [dy if own is None else dy + own for dy, own in pairs]
    dx = sum(dy @ weight for dy, weight in zip(dys, weights, strict=True)) if needs_x else None
    ups = [
        linear_gradients(dy, x, needs_weights[i], bool(needs_biases) and needs_biases[i])
        for i, dy in enumerate(dys)
    ]
    return (
        dx,
        [weight for weight, _ in ups],
        [bias for _, bias in ups][: len(needs_biases)],
        found[call.count :],
        list(linear_gradients(grad, hidden, *needs_down))[: len(needs_down)] if needs_down else [],
        # PyTorch takes an empty list of settings for a list of tensors.
        *([] if need == [] else None for need in ctx.needs_input_grad[5:]),
    )


def _recompute(
    call: Call, grad: Tensor, tensors: Sequence[Tensor], needed: Sequence[bool]
) -> tuple[Tensor, list[Tensor | None]]:
    if torch.is_grad_enabled():
        value, grads = observed_value_and_gradients(call, grad, tensors, needed)
        return value, list(grads)
    name, settings = call.formula.spec.name, list(call.settings)
    results = iter(_RECOMPUTE(grad.contiguous(), tensors, needed, name, settings, call.groups))
    return next(results), [next(results) if wanted else None for wanted in needed]


def _run_recompute(
    grad: Tensor, tensors: Any, needed: Any, name: str, settings: Any, groups: int
) -> list[Tensor]:
    call = _call(name, settings, groups, grad, 2)
    value, grads = value_and_gradients(call, grad, tensors, needed, torch.empty_like(grad))
    return [value, *(found for found in grads if found is not None)]


def _fake_recompute(grad: Tensor, tensors: Any, needed: Any, *_: Any) -> list[Tensor]:
    return [torch.empty_like(tensor) for tensor in (grad, *compress(tensors, needed))]


_RECOMPUTE = library.define_operator(
    "value_and_gradients",
    "(Tensor grad, Tensor[] tensors, bool[] needed, str name, float[] settings, SymInt groups) "
    "-> Tensor[]",
    _run_recompute,
    _fake_recompute,
)
_LAYER = library.define_operator(
    "layer",
    "(Tensor x, Tensor[] weights, Tensor[] biases, Tensor[] parameters, Tensor[] down, "
    "str name, float[] settings, SymInt groups, int inputs, bool saves) -> Tensor[]",
    _forward,
    _fake_forward,
)
torch.library.register_autograd(_LAYER, _backward, setup_context=_remember)
