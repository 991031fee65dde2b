"""Where the formula as typed changes branch, or may be singular, found by bisection."""

from collections.abc import Mapping

import numpy as np
from sympy import Symbol

from .graph import Graph
from .screen import Array, Screen


def sign_changes(graph: Graph, x: Symbol, lines: Mapping[Symbol, Array]) -> tuple[Array, Array]:
    """Each change of sign of a switch or hazard along each line: the line's index, and x."""
    terms = list(dict.fromkeys(graph.switches + graph.hazards))

    def signs(line: Array, grid: Array) -> Array:
        points = {s: np.repeat(v[line], grid.shape[1]) for s, v in lines.items()}
        screen = Screen(graph, points | {x: grid.ravel()}, rough=True)
        rows = [np.broadcast_to(np.sign(screen(term).mid), grid.size) for term in terms]
        return np.array(rows, np.float32).reshape(len(terms), *grid.shape)

    sizes = np.concatenate([np.geomspace(1e-9, 0.05, 16), np.geomspace(0.06, 40, 128), [1e3, 1e6]])
    grid = np.tile(np.concatenate([-sizes[::-1], sizes]), (len(lines[x]), 1))
    coarse = signs(np.arange(len(grid)), grid)
    term, line, cell = np.nonzero(abs(np.diff(coarse)) > 0)
    low, high, rows = grid[line, cell], grid[line, cell + 1], np.arange(len(line))
    straddles_zero = low * high < 0
    for _ in range(14 * bool(len(line))):
        grid = np.linspace(low, high, 17, axis=1)
        fine = signs(line, grid)[term, rows]
        cell = np.maximum(np.argmax(fine != fine[:, :1], axis=1), 1)
        low, high = grid[rows, cell - 1], grid[rows, cell]
    return line, np.where(straddles_zero & (abs(high) < 1e-24), 0, high)
