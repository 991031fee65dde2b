"""The records that Python fills in and the compiled loops read. Every field is an int64.

A call is a *job*: a ticket counter, the address of its plan, its tensors' addresses, its numbers,
and scratch space. A *plan* is all that follows from shapes, strides and dtypes alone. It cuts the
elements into *tiles* of rows and columns. A *slot* is a set of coefficients: one group's or, where
they change along a row, those of `LANES` channels.
"""

from typing import Any

import numpy as np

LANES = 256
# The elements in a tile that passes through a buffer, as one with a stride along its rows must.
BUFFERED = 1024
MOST_OPERANDS = 5
# Words of a job.
TICKET, PLAN_ADDRESS, FIRST_OPERAND = range(3)
# How a coefficient is stored. A number is a float64 in the job itself.
AS_BFLOAT16, AS_FLOAT16, AS_FLOAT32, AS_FLOAT64, AS_NUMBER = range(5)


def _record(*groups: str) -> np.dtype[Any]:
    return np.dtype([(name, np.int64) for group in groups for name in group.split()], align=True)


# Offsets and steps are in bytes. Each `..._at` is an address, and each `..._in_job` an offset.
PLAN = _record(
    "loop_at operands operands_at reads axes axes_at",
    "rows columns tile_rows tile_columns row_tiles column_tiles tiles",
    # A task is one of `splits` runs of tiles, for one of `bundles` runs of slots.
    "slots slot_columns splits bundles",
    "table_in_job table_step sums_in_job sums_step",
)
# `copy_at` is zero for an operand that the loop can use where it lies.
OPERAND = _record("size column_step row_step slot_step copy_at")
# An axis beyond the rows and columns: its length, and then each operand's step.
AXIS_WORDS = 1 + MOST_OPERANDS

# What the loop gets. The address and row step of each operand follow it.
TILE = _record("rows columns table_at sums_at")
COPY = _record("rows columns is_read tensor_at row_step column_step buffer_at")

# How the coefficients reach the slots, and their sums leave them. This follows the plan.
SPREAD = _record("groups width lane_bits stored_as coefficients coefficients_at sums sums_at")
# One coefficient of a tensor, whose address is at `word` of the job. These count elements.
COEFFICIENT = _record("word stored_as offset group_step")
