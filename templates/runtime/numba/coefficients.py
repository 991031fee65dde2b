"""Before a job, its coefficients are laid out by slot. After it, the slots' sums are added up."""

from numba import types

from .formats import BFLOAT16, FLOAT16, FLOAT32, FLOAT64
from .memory import loader, pointer_to, record_of, store
from .records import (
    AS_BFLOAT16,
    AS_FLOAT16,
    AS_FLOAT32,
    AS_NUMBER,
    COEFFICIENT,
    PLAN,
    PLAN_ADDRESS,
    SPREAD,
)

_words, _load = pointer_to(types.int64), loader(FLOAT64)
_bfloat16, _float16, _float32, _float64 = map(pointer_to, (BFLOAT16, FLOAT16, FLOAT32, FLOAT64))
_plan, _spread, _coefficient = map(record_of, (PLAN, SPREAD, COEFFICIENT))
_PLAN_SIZE = PLAN.itemsize


def spread(job: int) -> None:
    words = _words(job)
    layout = _spread(words[PLAN_ADDRESS] + _PLAN_SIZE, 0)
    table = job + _plan(words[PLAN_ADDRESS], 0).table_in_job
    bits = layout.lane_bits
    for k in range(layout.coefficients):
        source = _coefficient(layout.coefficients_at, k)
        address = job + 8 * source.word if source.stored_as == AS_NUMBER else words[source.word]
        for group in range(layout.groups):
            i = source.offset + group * source.group_step
            if source.stored_as == AS_BFLOAT16:
                value = _load((_bfloat16(address),), i)
            elif source.stored_as == AS_FLOAT16:
                value = _load((_float16(address),), i)
            elif source.stored_as == AS_FLOAT32:
                value = _load((_float32(address),), i)
            else:
                value = _load((_float64(address),), i)
            for channel in range(group * layout.width, (group + 1) * layout.width):
                i = channel + ((channel >> bits) * (layout.coefficients - 1) + k << bits)
                if layout.stored_as == AS_FLOAT32:
                    store((_float32(table),), i, value)
                else:
                    store((_float64(table),), i, value)


def collect(job: int) -> None:
    """Always in the same order, and in float64."""
    words = _words(job)
    plan, layout = _plan(words[PLAN_ADDRESS], 0), _spread(words[PLAN_ADDRESS] + _PLAN_SIZE, 0)
    sums, size = _float64(job + plan.sums_in_job), plan.slots * plan.sums_step >> 3
    bits = layout.lane_bits
    for split in range(1, plan.splits):
        for i in range(size):
            sums[i] += sums[split * size + i]
    for k in range(layout.sums):
        target = _coefficient(layout.sums_at, k)
        address, total = words[target.word], 0.0
        for group in range(layout.groups):
            if target.group_step:  # otherwise the groups share it, and the last total stands
                total = 0.0
            for channel in range(group * layout.width, (group + 1) * layout.width):
                total += sums[channel + ((channel >> bits) * (layout.sums - 1) + k << bits)]
            i = target.offset + group * target.group_step
            if target.stored_as == AS_BFLOAT16:
                store((_bfloat16(address),), i, (total,))
            elif target.stored_as == AS_FLOAT16:
                store((_float16(address),), i, (total,))
            elif target.stored_as == AS_FLOAT32:
                store((_float32(address),), i, (total,))
            else:
                store((_float64(address),), i, (total,))
