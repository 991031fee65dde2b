"""All that a call needs and that its shapes, strides and dtypes decide, worked out once."""

import ctypes
import struct
from array import array
from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..torch.formula import Parameter
from . import coefficients, formats, records, walk
from .compiler import compiled
from .loops import Variant
from .system import Loop, on_every_thread, prefer_huge_pages
from .tiling import Tiling, tiling

_FORMATS = {
    torch.bfloat16: (formats.BFLOAT16, records.AS_BFLOAT16),
    torch.float16: (formats.FLOAT16, records.AS_FLOAT16),
    torch.float32: (formats.FLOAT32, records.AS_FLOAT32),
    torch.float64: (formats.FLOAT64, records.AS_FLOAT64),
}
# The elements from which threads, and huge pages, repay asking for them.
_THREADED, _LARGE = 1 << 15, 1 << 21
_address_of = Tensor.data_ptr


class Plan:
    """One direction of one formula, on operands laid out as these are. None may be empty.

    `arguments` are the parameters and then the settings, each with its number of coefficients.
    `needed` has a flag for each input and parameter, and is empty in forward.
    """

    def __init__(
        self,
        loop_for: Callable[[Variant], int],
        reads: Sequence[Tensor],
        writes: Sequence[Tensor],
        arguments: Sequence[tuple[Parameter, int]],
        dim: int,
        groups: int,
        needed: Sequence[bool] = (),
    ) -> None:
        operands, elements = [*reads, *writes], reads[0].numel()
        cut = tiling(reads[0].shape, [t.stride() for t in operands], dim, groups)
        is_double = any(t.dtype == torch.float64 for t in reads)
        real, stored_as = _FORMATS[torch.float64 if is_double else torch.float32]
        inputs = len(reads) - bool(needed)
        codes, sources, targets = _job_words(len(operands), arguments, needed[inputs:])
        variant = Variant(
            bool(needed),
            real,
            tuple(_FORMATS[t.dtype][0] for t in reads),
            tuple(_FORMATS[t.dtype][0] for t in writes),
            len(sources),
            cut.by_column,
            tuple(i for i, is_needed in enumerate(needed[:inputs]) if is_needed),
            tuple(inputs + k for k in targets),
        )

        lanes, slots = records.LANES if cut.by_column else 1, cut.slots.length
        table_step, sums_step = real.bitwidth // 8 * lanes * len(sources), 8 * lanes * len(targets)
        splits, bundles = cut.tasks(elements, slots * sums_step)
        table_in_job = 8 * len(codes)
        sums_in_job = table_in_job + (slots * table_step + 7) // 8 * 8
        self._tables: list[array[int]] = []
        plan = _fields(
            records.PLAN,
            loop_at=loop_for(variant),
            operands=len(operands),
            operands_at=self._kept(_operands(cut, operands)),
            reads=len(reads),
            axes=len(cut.others),
            axes_at=self._kept(_axes(cut, operands)),
            rows=cut.rows.length,
            columns=cut.columns.length,
            tile_rows=cut.tile_rows,
            tile_columns=cut.tile_columns,
            row_tiles=cut.row_tiles,
            column_tiles=cut.column_tiles,
            tiles=cut.tiles,
            slots=slots,
            slot_columns=lanes * cut.by_column,
            splits=splits,
            bundles=bundles,
            table_in_job=table_in_job,
            table_step=table_step,
            sums_in_job=sums_in_job,
            sums_step=sums_step,
        )
        spread = _fields(
            records.SPREAD,
            groups=groups,
            width=cut.columns.length // groups if cut.by_column else 1,
            lane_bits=lanes.bit_length() - 1,
            stored_as=stored_as,
            coefficients=len(sources),
            coefficients_at=self._kept(sources),
            sums=len(targets),
            sums_at=self._kept(targets.values()),
        )
        self._address = self._kept([plan, spread])
        self._new_job = _job_type((sums_in_job + splits * slots * sums_step).bit_length())
        self._fill = struct.Struct(codes).pack_into
        self._steps: list[Callable[[Any], None]] = [_callable(walk.walk)]
        if elements >= _THREADED:
            self._steps = [partial(on_every_thread, *self._steps)]
        if sources:
            self._steps.insert(0, _callable(coefficients.spread))
        if targets:
            self._steps.append(_callable(coefficients.collect))
        self._large_results = range(len(reads), len(operands)) if elements >= _LARGE else ()

    def run(
        self,
        operands: Sequence[Tensor],
        parameters: Sequence[Any],
        settings: Sequence[float],
        gradients: Sequence[Tensor] = (),
    ) -> None:
        words: list[Any] = [0, self._address, *map(_address_of, operands)]
        for parameter in parameters:
            words += parameter if type(parameter) is tuple else (parameter.data_ptr(),)
        words += settings
        for gradient in gradients:
            words.append(gradient.data_ptr())
        for i in self._large_results:
            prefer_huge_pages(operands[i])
        job = self._new_job()
        self._fill(job, 0, *words)
        for step in self._steps:
            step(job)

    def _kept(self, rows: Iterable[Sequence[int]]) -> int:
        """The address of a table that lives as long as the plan."""
        self._tables.append(array("q", [word for row in rows for word in row]))
        return self._tables[-1].buffer_info()[0]


@cache
def _callable(function: Callable[[int], None]) -> Any:
    return Loop(compiled(function.__name__, lambda: function))


@cache
def _job_type(bits: int) -> Any:
    """Zeroed memory. Sizes are powers of two, since ctypes keeps a class for each."""
    return ctypes.c_int64 * (1 << bits - 3)


def _fields(record: np.dtype[Any], **values: int) -> list[int]:
    return [values[name] for name in record.names or ()]


def _operands(cut: Tiling, operands: Sequence[Tensor]) -> Iterable[list[int]]:
    for i, size in enumerate(t.element_size() for t in operands):
        is_dense = cut.columns.strides[i] == 1 or cut.columns.length == 1
        yield _fields(
            records.OPERAND,
            size=size,
            column_step=size * cut.columns.strides[i],
            row_step=size * cut.rows.strides[i],
            slot_step=size * cut.slots.strides[i],
            copy_at=0 if is_dense else compiled(("copy", size), partial(walk.copier, size)),
        )


def _axes(cut: Tiling, operands: Sequence[Tensor]) -> Iterable[list[int]]:
    for axis in cut.others:
        steps = [n * t.element_size() for n, t in zip(axis.strides, operands, strict=True)]
        yield [axis.length, *steps, *[0] * (records.MOST_OPERANDS - len(steps))]


def _job_words(
    operands: int, arguments: Sequence[tuple[Parameter, int]], needed: Sequence[bool]
) -> tuple[str, list[list[int]], dict[int, list[int]]]:
    """The `struct` codes of a job, where each coefficient is, and where some gradients go."""
    codes, owners = "q" * (records.FIRST_OPERAND + operands), []
    for position, (value, size) in enumerate(arguments):
        for k in range(size):
            if isinstance(value, Tensor):
                step = size * (value.numel() > size)
                place = {"stored_as": _FORMATS[value.dtype][1], "offset": k, "group_step": step}
            else:
                place = {"stored_as": records.AS_NUMBER, "offset": k, "group_step": 0}
            owners.append((position, len(codes), place))
        codes += "q" if isinstance(value, Tensor) else "d" * size
    wanted = [position for position, is_needed in enumerate(needed) if is_needed]
    sources = [_fields(records.COEFFICIENT, word=word, **place) for _, word, place in owners]
    targets = {
        k: _fields(records.COEFFICIENT, word=len(codes) + wanted.index(position), **place)
        for k, (position, _, place) in enumerate(owners)
        if position in wanted
    }
    return codes + "q" * len(wanted), sources, targets
