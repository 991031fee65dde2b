"""Telling what MLX is doing with a call, which it has no query for. The tests pin both answers."""

import io

import mlx.core as mx

# Passed to a compiled function. MLX swaps it for a placeholder when it traces that function, and
# hands it on as it is when an outer transformation makes it run the function directly.
PROBE = mx.array(True)


def is_placeholder(probe: mx.array) -> bool:
    try:
        probe.item()
    except ValueError:
        return True
    return False


def is_shapeless() -> bool:
    """Only inside a shapeless compile does MLX broadcast operands that have one shape."""
    graph = io.StringIO()
    mx.export_to_dot(graph, mx.logical_and(PROBE, PROBE))
    return "Broadcast" in graph.getvalue()
