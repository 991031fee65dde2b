"""Launching the matrix product that has an activation in its epilogue."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from torch import Tensor
from triton.tools.tensor_descriptor import TensorDescriptor

from ..torch.formula import PACKAGE, Formula
from .launch import Call, Launch
from .matmul_kernel import linear_activation
from .matmul_rule import Tiles, processors

_launches: dict[Any, Launch] = {}
_this_thread = threading.local()


class _Descriptor(TensorDescriptor):
    def __post_init__(self) -> None:
        """Skip checks that `Product`'s callers have made, and that cost more than the launch."""


@dataclass(slots=True)
class Product:
    """`out = formula(x @ weight.T + bias)`, on dense 16-bit tensors aligned to 16 bytes.

    The depth and the width are multiples of 8. A weight with twice `out`'s width holds the gate's
    rows first. `saved` is empty, or takes the projections, packed or one tensor each.
    """

    formula: Formula
    x: Tensor
    weight: Tensor
    bias: Tensor | None
    out: Tensor
    saved: Sequence[Tensor]
    parameters: Sequence[Tensor]
    settings: Sequence[float]
    groups: int
    tiles: Tiles

    def run(self) -> None:
        varying, constants = self._varying(), self._constants()
        dtypes = self.x.dtype, *[parameter.dtype for parameter in self.parameters]
        kind = self._inputs, self.bias is None, bool(self.saved)
        key = self.formula, self.tiles, self.x.device, constants, dtypes, kind
        if key not in _launches:
            _launches[key] = self.call().prepare(self.x.device)
        if not hasattr(_this_thread, "has_context"):
            # Triton encodes descriptors before it gives a new thread a CUDA context; a kernel does.
            self.x.new_ones(1)
            _this_thread.has_context = True
        _launches[key](*varying)

    def call(self) -> Call:
        tiles = self.tiles
        value = import_module(f"{PACKAGE}._triton.{self.formula.spec.name}").value
        grid = (max(processors(self.x.device), 1) * tiles.programs_per_processor, 1, 1)
        options = {"num_warps": tiles.warps, "num_stages": tiles.stages}
        fixed = (value, *self._constants())
        return Call(linear_activation, grid, self._varying(), fixed, options, aligned=["bias"])

    @property
    def _inputs(self) -> int:
        return self.weight.shape[0] // self.out.shape[-1]

    def _varying(self) -> tuple[Any, ...]:
        tiles, inputs = self.tiles, self._inputs
        depth, width = self.x.shape[-1], self.out.shape[-1]
        rows = self.out.numel() // width

        def matrix(tensor: Tensor, stride: int) -> _Descriptor:
            return _Descriptor(tensor, [rows, width], [stride, 1], [tiles.rows, tiles.columns])

        saved = self.saved
        if len(saved) < inputs and saved:
            saved = saved[0].chunk(2, -1)
        targets: list[Any] = [matrix(tensor, self.saved[0].shape[-1]) for tensor in saved] or [None]
        x = _Descriptor(self.x, [rows, depth], [depth, 1], [tiles.rows, tiles.step])
        weight = _Descriptor(
            self.weight,
            [inputs, width, depth],
            [width * depth, depth, 1],
            [inputs, 2 * tiles.columns // inputs, tiles.step],
        )
        tensors = x, weight, self.bias, matrix(self.out, width), targets[0], targets[-1]
        return *tensors, tuple(self.parameters), tuple(self.settings), width // self.groups

    def _constants(self) -> tuple[Any, ...]:
        spec, columns = self.formula.spec, self.tiles.columns
        sizes = tuple([argument.size for argument in spec.parameters])
        grouped = tuple([p.numel() > size for p, size in zip(self.parameters, sizes, strict=True)])
        splits_tiles = self.groups > 1 and self.out.shape[-1] // self.groups % columns
        return self._inputs > len(spec.inputs), sizes, grouped, columns if splits_tiles else 1
