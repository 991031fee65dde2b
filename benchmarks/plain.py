"""The rivals: each formula as a user would write it in PyTorch, and the MLP around it."""

import torch
import torch.nn.functional as F
from torch import nn

from symact.generated import MLP, GatedMLP


def ralu(x):
    return (x**3 + x) / (x**2 + 3)


def raglu(gate, val):
    return ralu(gate) * val


def swiglu(gate, val):
    return F.silu(gate) * val


def relu2(x):
    return F.relu(x).square()


def xielu(x, alpha_p, alpha_n, beta, eps):
    p, n = F.softplus(alpha_p), beta + F.softplus(alpha_n)
    return torch.where(x > 0, p * x * x, n * (torch.expm1(torch.minimum(x, eps)) - x)) + beta * x


def kat(x, weight_numerator, weight_denominator):
    z = x.unflatten(-1, (len(weight_denominator), -1))
    a, b, size = weight_numerator[0], weight_denominator.abs().T[..., None], z.abs()
    top = a[0] + z * (a[1] + z * (a[2] + z * (a[3] + z * (a[4] + z * a[5]))))
    return (top / (1 + size * (b[0] + size * (b[1] + size * (b[2] + size * b[3]))))).flatten(-2)


FORMULAS = {formula.__name__: formula for formula in (ralu, raglu, swiglu, relu2, xielu, kat)}
GATED = ("raglu", "swiglu")


def block(name, depth, width, **options):
    return (GatedMLP if name in GATED else MLP)(depth, width, name, **options)


class OrdinaryMLP(nn.Module):
    """A block's Linears, called one by one around the plain formula or around our activation."""

    def __init__(self, block, name, is_plain):
        super().__init__()
        self.block, self.formula = block, FORMULAS[name] if is_plain else None

    def forward(self, x):
        block = self.block
        inputs = [block.gate_proj(x)] if isinstance(block, GatedMLP) else []
        inputs.append(block.up_proj(x))
        if self.formula is None:
            return block.down_proj(block.act_fn(*inputs))
        stored = [*block.act_fn.parameters(), *block.act_fn.buffers()]
        return block.down_proj(self.formula(*inputs, *(t.to(inputs[0].dtype) for t in stored)))
