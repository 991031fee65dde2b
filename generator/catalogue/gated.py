"""Gated linear units."""

from sympy import Min, erf, sqrt

from symact import activation, clamp, sigmoid


@activation(class_name="SwiGLU")
def swiglu(gate, val):
    """A gated linear unit whose gate is SiLU, as in Llama."""
    return gate * sigmoid(gate) * val


@activation(class_name="GEGLU")
def geglu(gate, val):
    """A gated linear unit whose gate is the exact GELU."""
    return gate * (1 + erf(gate / sqrt(2))) / 2 * val


@activation(class_name="ClampedSwiGLU")
def clamped_swiglu(gate, val):
    """The SwiGLU of gpt-oss, whose checkpoints pack it with layout="interleaved"."""
    capped = Min(gate, 7)
    return (clamp(val, -7, 7) + 1) * capped * sigmoid(1.702 * capped)
