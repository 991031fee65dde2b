"""Where the fused matrix product beats cuBLAS and an elementwise kernel, and with what tiles.

The rule is fixed, so a call gives the same bits on every run. `python -m benchmarks matmul_tiles`
prints the measurements behind it. They are from an H200, where memory is fastest and so fusing
gains least.
"""

from functools import cache
from typing import NamedTuple

import torch


class Tiles(NamedTuple):
    """A program multiplies `rows` of x by `2 * columns` of the weight's rows, `step` at a time."""

    rows: int
    columns: int
    step: int
    warps: int
    stages: int
    programs_per_processor: int


# Two programs share a multiprocessor, so that one multiplies while the other is in its epilogue.
NARROW = Tiles(128, 64, 64, 4, 3, 2)
# One program with a quarter less to load, for when loads are slow.
WIDE = Tiles(128, 128, 64, 8, 4, 1)

# Beyond this depth the activation is too small a part of the time.
_DEEPEST = 3072


@cache
def processors(device: torch.device) -> int:
    """The multiprocessors of a GPU that the rule was measured for (Hopper), and otherwise 0."""
    if device.type != "cuda" or torch.version.hip:
        return 0
    properties = torch.cuda.get_device_properties(device)
    return properties.multi_processor_count if properties.major == 9 else 0


def may_gain(device: torch.device, depth: int) -> bool:
    """Whether `choose_tiles` says yes for any number of rows."""
    return depth <= _DEEPEST and processors(device) > 0


def choose_tiles(
    device: torch.device, rows: int, depth: int, width: int, inputs: int, saves: bool, joins: bool
) -> Tiles | None:
    """For x of [rows, depth] and `inputs` projections to `width`. None leaves it to cuBLAS.

    `saves` is whether the projections are stored too, and `joins` whether two weights must first
    be copied into one.
    """
    if not may_gain(device, depth):
        return None
    # Rows that end halfway through a 32-byte sector are slow to load and to store.
    if (depth % 16 or width % 16) and (saves or inputs == 1 or depth > 1024):
        return None
    tiles = WIDE if depth % 16 else NARROW
    area, count = 2 * tiles.rows * tiles.columns, processors(device)
    needed = -(-rows // tiles.rows) * -(-width * inputs // (2 * tiles.columns))
    busy = rows * width * inputs / (-(-needed // count) * count * area)
    # Each term is a pass over memory, as a share of the product's time.
    gain = 1 + (140 if saves else 280) / max(depth, 192) - (350 / rows if joins else 0)
    return tiles if busy * gain >= 1.05 else None
