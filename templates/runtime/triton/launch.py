"""Compiling a kernel once for each kind of call, and launching it without Triton's dispatch.

`kernel[grid](...)` inspects every argument on every call, and compiles again whenever a size
becomes 1 or a multiple of 16. Here the caller keeps a `Launch` for as long as its arguments are
alike, and no integer is specialised.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
import triton
from torch import Tensor
from triton.compiler import ASTSource
from triton.runtime.jit import mangle_type

INTERPRETED: bool = triton.knobs.runtime.interpret
# The compiled launcher's signature is private, so it is called only where it has been tested.
_IS_DIRECT = triton.__version__.startswith("3.6.") and torch.version.hip is None
WARP = 32 if torch.version.hip is None else 64

Launch = Callable[..., None]
_compiled: dict[Any, Any] = {}

# The interpreter needs no GPU, and `torch.cuda.device(-1)` does nothing.
_HAS_GPU = torch.cuda.is_available() and not INTERPRETED
current_device: Callable[[], int] = torch._C._cuda_getDevice if _HAS_GPU else lambda: -1


def index_of(device: torch.device) -> int:
    """What `current_device` must give while a kernel is launched on this device."""
    if INTERPRETED:
        return -1
    if device.type != "cuda":
        raise ValueError(f"Triton takes tensors on {device} only under TRITON_INTERPRET=1")
    return device.index


def allocator(example: Tensor) -> Callable[[], Tensor]:
    """Makes tensors like this one while its device is current, without PyTorch's dispatcher."""
    shape, strides = tuple(example.shape), example.stride()
    if INTERPRETED:
        return partial(
            torch.empty_strided, shape, strides, dtype=example.dtype, device=example.device
        )
    return partial(torch._C._dynamo.guards._empty_strided_cuda, shape, strides, example.dtype)  # type: ignore[attr-defined]


@dataclass(frozen=True)
class Call:
    """A kernel with its arguments: first those that vary, then the fixed ones and the constexprs.

    An argument is a tensor, a number, a tensor descriptor, or a tuple of them. `varying` holds
    examples: later tensors must have the same dtype and, where `aligned`, an address that is as
    well aligned, up to 16 bytes.
    """

    kernel: Any
    grid: tuple[int, int, int]
    varying: Sequence[Any]
    fixed: Sequence[Any]
    options: Mapping[str, Any] = field(default_factory=dict)
    # The arguments, by name, whose tensors are loaded or stored as vectors.
    aligned: Sequence[str] = ()
    integers: str = "i32"
    floats: str = "fp32"

    def source(self) -> ASTSource:
        """What `triton.compile` takes, for any target."""
        signature, constants, attributes = {}, {}, {}
        values = (*self.varying, *self.fixed)
        for i, (parameter, value) in enumerate(zip(self.kernel.params, values, strict=True)):
            if parameter.is_constexpr:
                signature[parameter.name], constants[parameter.name] = "constexpr", value
                continue
            signature[parameter.name] = self._type_of(value)
            if parameter.name in self.aligned:
                for path, tensor in _tensors(value, (i,)):
                    address = tensor.data_ptr() | 16
                    attributes[path] = [["tt.divisibility", address & -address]]
        return ASTSource(self.kernel, signature, constants, attributes)

    def prepare(self, device: torch.device) -> Launch:
        """A function of the varying arguments, which launches on the device's current stream."""
        launch, index = self.bind(device), index_of(device)

        def guarded(*varying: Any) -> None:
            if current_device() == index:
                return launch(*varying)
            with torch.cuda.device(index):
                return launch(*varying)

        return guarded

    def bind(self, device: torch.device) -> Launch:
        """The same, for a caller that makes the device current itself."""
        fixed = tuple(self.fixed)
        if INTERPRETED:
            return partial(_interpret, self.kernel[self.grid], fixed)
        source, index = self.source(), device.index
        key = (self.kernel, index, *source.signature.values(), *source.constants.values())
        key += (str(source.attrs), *self.options.items())
        with torch.cuda.device(index):
            if key not in _compiled:
                _compiled[key] = triton.compile(source, options=dict(self.options))
            start, handles = _entry(_compiled[key], self.grid)
        current_stream = torch._C._cuda_getCurrentRawStream
        return lambda *varying: start(current_stream(index), *handles, *varying, *fixed)

    def _type_of(self, value: Any) -> Any:
        if isinstance(value, tuple | list):
            types = [self._type_of(item) for item in value]
            return getattr(value, "_make", tuple)(types)
        if isinstance(value, int | float):
            return self.integers if isinstance(value, int) else self.floats
        return mangle_type(value)


def _tensors(value: Any, path: tuple[int, ...]) -> Iterator[tuple[tuple[int, ...], Tensor]]:
    if isinstance(value, Tensor):
        yield path, value
    elif isinstance(value, tuple | list):
        for i, item in enumerate(value):
            yield from _tensors(item, (*path, i))


def _entry(compiled: Any, grid: tuple[int, int, int]) -> tuple[Launch, tuple[Any, ...]]:
    """A function of a stream, some handles and the kernel's arguments; and those handles."""
    public, run = compiled[grid], compiled.run
    if not _IS_DIRECT or run.global_scratch_size or run.profile_scratch_size:
        return lambda stream, *arguments: public(*arguments, stream=stream), ()
    modes = run.launch_cooperative_grid, run.launch_pdl
    no_scratch, no_hooks = (None, None), (None, None, None)
    handles = (compiled.function, *modes, *no_scratch, compiled.packed_metadata, *no_hooks)
    return partial(run.launch, *grid), handles


def _interpret(kernel: Launch, fixed: tuple[Any, ...], *varying: Any) -> None:
    import numpy as np  # the interpreter's own dependency

    # Masked lanes and branches not taken overflow freely, as they do on a GPU.
    with np.errstate(all="ignore"):
        kernel(*(tuple(value) if isinstance(value, list) else value for value in varying), *fixed)
