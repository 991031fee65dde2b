"""Taking a job's tasks and handing their tiles to its loop. This is the same for every formula."""

from collections.abc import Callable

from numba import types

from .memory import call, next_ticket, pointer_to, record_of, stack_space
from .records import (
    AXIS_WORDS,
    BUFFERED,
    COPY,
    FIRST_OPERAND,
    MOST_OPERANDS,
    OPERAND,
    PLAN,
    PLAN_ADDRESS,
    TICKET,
    TILE,
)

_words = pointer_to(types.int64)
_plan, _operand, _tile, _copy = map(record_of, (PLAN, OPERAND, TILE, COPY))
_PAIRS, _COPY_SIZE, _BUFFER = TILE.itemsize, COPY.itemsize, 8 * BUFFERED
_tile_space = stack_space(_PAIRS + 16 * MOST_OPERANDS)
_copy_space = stack_space(_COPY_SIZE * MOST_OPERANDS)
_buffer_space = stack_space(_BUFFER * MOST_OPERANDS)


def walk(job: int) -> None:
    """Any number of threads may run this at once. A task's sums do not depend on who takes it."""
    words = _words(job)
    plan = _plan(words[PLAN_ADDRESS], 0)
    tile_at, copies_at, buffers_at = _tile_space(), _copy_space(), _buffer_space()
    tile, pairs, axes = _tile(tile_at, 0), _words(tile_at + _PAIRS), _words(plan.axes_at)
    while True:
        task = next_ticket(job + 8 * TICKET)
        if task >= plan.splits * plan.bundles:
            return
        split, bundle = task // plan.bundles, task % plan.bundles
        first_slot = bundle * plan.slots // plan.bundles
        slots = (bundle + 1) * plan.slots // plan.bundles - first_slot
        step = split * plan.tiles // plan.splits * slots
        while step < (split + 1) * plan.tiles // plan.splits * slots:
            index, slot = step // slots, first_slot + step % slots
            step += 1
            column = index % plan.column_tiles * plan.tile_columns
            index //= plan.column_tiles
            row = index % plan.row_tiles * plan.tile_rows
            rows, columns = plan.rows - row, plan.columns - column - slot * plan.slot_columns
            tile.rows = rows if rows < plan.tile_rows else plan.tile_rows
            tile.columns = columns if columns < plan.tile_columns else plan.tile_columns
            tile.table_at = job + plan.table_in_job + slot * plan.table_step
            tile.sums_at = job + plan.sums_in_job + (split * plan.slots + slot) * plan.sums_step

            for i in range(plan.operands):
                operand = _operand(plan.operands_at, i)
                start = words[FIRST_OPERAND + i] + slot * operand.slot_step
                start += row * operand.row_step + column * operand.column_step
                rest = index // plan.row_tiles
                for axis in range(plan.axes):
                    start += rest % axes[axis * AXIS_WORDS] * axes[axis * AXIS_WORDS + 1 + i]
                    rest //= axes[axis * AXIS_WORDS]
                pairs[2 * i], pairs[2 * i + 1] = start, operand.row_step
                if operand.copy_at:
                    copy = _copy(copies_at, i)
                    copy.rows, copy.columns, copy.is_read = tile.rows, tile.columns, i < plan.reads
                    copy.tensor_at, copy.buffer_at = start, buffers_at + i * _BUFFER
                    copy.row_step, copy.column_step = operand.row_step, operand.column_step
                    pairs[2 * i], pairs[2 * i + 1] = copy.buffer_at, tile.columns * operand.size
                    if copy.is_read:
                        call(operand.copy_at, copies_at + i * _COPY_SIZE)
            call(plan.loop_at, tile_at)
            for i in range(plan.reads, plan.operands):
                operand = _operand(plan.operands_at, i)
                if operand.copy_at:
                    call(operand.copy_at, copies_at + i * _COPY_SIZE)


def copier(size: int) -> Callable[[int], None]:
    """Moves a tile of elements of this size between a strided tensor and a dense buffer."""
    elements = pointer_to(types.Integer.from_bitwidth(8 * size))

    def copy(address: int) -> None:
        order = _copy(address, 0)
        columns, step = order.columns, order.column_step // size
        for row in range(order.rows):
            tensor = elements(order.tensor_at + row * order.row_step)
            buffer = elements(order.buffer_at + row * columns * size)
            # A broadcast and an interleaved half are common, and vectorise once the step is known.
            if not order.is_read:
                for i in range(columns):
                    tensor[i * step] = buffer[i]
            elif step == 0:
                only = tensor[0]
                for i in range(columns):
                    buffer[i] = only
            elif step == 2:
                for i in range(columns):
                    buffer[i] = tensor[2 * i]
            else:
                for i in range(columns):
                    buffer[i] = tensor[i * step]

    return copy
