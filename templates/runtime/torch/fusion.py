"""Linears and the activation after them as one kernel, where that is possible and faster.

The Linears make `inputs` projections of x: one each, or one Linear holds both, gate first. If the
formula takes one input and there are two, the second multiplies its result.
"""

from collections.abc import Sequence
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.autograd import Function

from .call import Call, Tensors
from .checks import checked
from .engines import engine_name
from .formula import PACKAGE, Formula
from .linears import is_ordinary, linear_gradients, product_dtype, side_by_side
from .private import direct_apply, is_eager

HALVES = (torch.float16, torch.bfloat16)
# Fewer projected elements than this stay in the GPU's cache, so there is no traffic to save.
FEWEST = 2**23


class Fused(NamedTuple):
    """The activation's output, which autograd knows nothing of, and the Linears' outputs.

    There are none of the latter if nothing needs a gradient.
    """

    hidden: Tensor
    projections: Sequence[Tensor]


def fuse(
    formula: Formula,
    x: Tensor,
    linears: Sequence[Any],
    inputs: int,
    parameters: Sequence[Tensor],
    settings: Sequence[float],
    dim: int,
) -> Fused | None:
    """The formula on the projections of x, or None where the ordinary path should run."""
    if not (is_eager() and fits(x, linears, inputs)):
        return None
    saves, dtype = torch.is_grad_enabled(), product_dtype(x)
    width = linears[0].out_features * len(linears) // inputs
    tiles = tiles_for(x, dtype, width, inputs, saves, len(linears) > 1)
    if tiles is None or (found := side_by_side(linears, x)) is None:
        return None
    weights, biases = found
    hidden = x.new_empty((*x.shape[:-1], width), dtype=dtype)
    if (plan := checked_along_columns(formula, hidden, parameters, settings, dim)) is None:
        return None
    x = x if x.dtype == dtype else x.to(dtype)
    saves = saves and any(t.requires_grad for t in (x, *weights, *biases, *parameters))
    saved = run_fused(*plan, x, weights, biases, hidden, saves, tiles)
    return Fused(
        hidden,
        [_project((y,), x, weights[i], biases[i] if biases else None) for i, y in enumerate(saved)],
    )


def fits(x: Any, linears: Sequence[Any], inputs: int) -> bool:
    """The quick part of the question: whether x is for Triton, and for the first Linear."""
    first = linears[0]
    return (
        type(first) is nn.Linear
        and is_ordinary(x)
        and x.ndim > 0
        and x.shape[-1] == first.in_features > 0
        and first.out_features * len(linears) % inputs == 0
        and engine_name(x.device) == "triton"
    )


def tiles_for(
    x: Tensor, dtype: torch.dtype, width: int, inputs: int, saves: bool, joins: bool
) -> Any:
    """The tiles to fuse with, or None. The copy engine needs rows of whole 16-byte units."""
    depth = x.shape[-1]
    rows = x.numel() // depth
    if rows * width * inputs < FEWEST or dtype not in HALVES or depth % 8 or width % 8:
        return None
    return triton_module("matmul_rule").choose_tiles(
        x.device, rows, depth, width, inputs, saves, joins
    )


def checked_along_columns(
    formula: Formula,
    like: Tensor,
    parameters: Sequence[Tensor],
    settings: Sequence[float],
    dim: int,
) -> tuple[Call, Tensors] | None:
    """A call on inputs like `like`, and its parameters, unless the kernel cannot take them."""
    if not all(is_ordinary(parameter) for parameter in parameters):
        return None
    stand_ins = (like,) * len(formula.spec.inputs)
    call, tensors = checked(formula, stand_ins, parameters, settings, dim, None)
    return (call, tensors[call.count :]) if call.groups == 1 or call.dim == like.ndim - 1 else None


def run_fused(
    call: Call,
    parameters: Sequence[Tensor],
    x: Tensor,
    weights: Sequence[Tensor],
    biases: Sequence[Tensor],
    hidden: Tensor,
    saves: bool,
    tiles: Any,
) -> list[Tensor]:
    """Fill in `hidden`, and if asked return each Linear's output."""
    saved = [x.new_empty((*x.shape[:-1], weight.shape[0])) for weight in weights] if saves else []
    tensors = _dense([x]), _dense(weights), _dense(biases) if biases else None, hidden, saved
    constants = parameters, call.settings, call.groups, tiles
    triton_module("matmul").Product(call.formula, *tensors, *constants).run()
    return saved


@cache
def triton_module(name: str) -> ModuleType:
    return import_module(f"{PACKAGE}._runtime.triton.{name}")


def _dense(parts: Sequence[Tensor]) -> Tensor:
    """The parts, one after another, in memory that the copy engine can read."""
    first = parts[0]
    if len(parts) == 1 and first.is_contiguous() and first.data_ptr() % 16 == 0:
        return first
    return torch.cat([part.detach() for part in parts]).contiguous()


class _Projection(Function):
    """Gives a Linear's output, computed elsewhere, the Linear's backward."""

    @staticmethod
    def forward(ctx: Any, ready: tuple[Tensor], x: Tensor, weight: Tensor, bias: Any) -> Tensor:
        _, needs_x, needs_weight, _ = ctx.needs_input_grad
        ctx.save_for_backward(x if needs_weight else None, weight if needs_x else None)
        return ready[0]

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        x, weight = ctx.saved_tensors
        dx = None if weight is None else grad @ weight
        return None, dx, *linear_gradients(grad, x, *ctx.needs_input_grad[2:])


_project = direct_apply(_Projection)
