"""Each backend as verify drives it: arrays in and out, and the framework's own differentiation."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any

import numpy as np
import torch

from ..backends import select
from ..errors import SymactError
from .screen import Array

# Several arrays in, and a list of arrays out.
Function = Callable[..., Sequence[Any]]


class Torch:
    """PyTorch on one of its engines."""

    # Whether the framework reads a subnormal input as zero.
    flushes = False

    def __init__(self, name: str, module: Any, engines: ModuleType | None = None) -> None:
        self.name, self.module, self._engines = name, module, engines
        self.axis_keyword = "axis" if name == "keras" else "dim"
        self._device = "cuda" if name == "triton" and torch.cuda.is_available() else "cpu"

    @contextmanager
    def session(self) -> Iterator[None]:
        engine = self._engines.use_engine(self.name) if self._engines else nullcontext()
        # Autograd's GPU thread may abort the process if it is still busy when Python exits.
        with engine, torch.autograd.set_multithreading_enabled(False):
            yield

    def array(self, values: Array, dtype: str) -> Any:
        return torch.tensor(values).to(self._device, getattr(torch, dtype)).requires_grad_()

    def floats(self, array: Any) -> Array:
        return array.detach().cpu().double().numpy()

    def pull(
        self, function: Function, arrays: Sequence[Any], weights: Sequence[Any], again: bool = False
    ) -> Sequence[Any]:
        """The gradients of the weighted results. `again` says that they will be differentiated."""
        pairs = [(y, w) for y, w in zip(function(*arrays), weights, strict=True) if y.requires_grad]
        if not pairs:
            return [torch.zeros_like(array) for array in arrays]
        results, live = [y for y, _ in pairs], [w.detach() for _, w in pairs]
        return torch.autograd.grad(
            results, arrays, live, create_graph=again, materialize_grads=True
        )

    def run(self, function: Function, arrays: Sequence[Any]) -> Sequence[Any]:
        return function(*arrays)


class MLX:
    name, axis_keyword, flushes = "mlx", "axis", False

    def __init__(self, module: ModuleType) -> None:
        self.module, self._mx = module, import_module("mlx.core")

    def session(self) -> AbstractContextManager[Any]:
        return self._mx.stream(self._mx.cpu)  # its GPU has no float64

    def array(self, values: Array, dtype: str) -> Any:
        return self._mx.array(values, self._mx.float64).astype(getattr(self._mx, dtype))

    def floats(self, array: Any) -> Array:
        return np.array(array.astype(self._mx.float64))

    def pull(
        self, function: Function, arrays: Sequence[Any], weights: Sequence[Any], again: bool = False
    ) -> Sequence[Any]:
        return self._mx.vjp(function, list(arrays), list(weights))[1]

    def run(self, function: Function, arrays: Sequence[Any]) -> Sequence[Any]:
        return function(*arrays)


class Jax:
    name, axis_keyword, flushes = "keras", "axis", True

    def __init__(self, module: ModuleType) -> None:
        self.module, self._jax = module, import_module("jax")

    def session(self) -> AbstractContextManager[Any]:
        return self._jax.enable_x64(True)

    def array(self, values: Array, dtype: str) -> Any:
        return self._jax.device_put(values.astype(self._jax.numpy.dtype(dtype)))

    def floats(self, array: Any) -> Array:
        return np.asarray(array).astype(np.float64)

    def pull(
        self, function: Function, arrays: Sequence[Any], weights: Sequence[Any], again: bool = False
    ) -> Sequence[Any]:
        return self._jax.vjp(lambda *a: list(function(*a)), *arrays)[1](list(weights))

    def run(self, function: Function, arrays: Sequence[Any]) -> Sequence[Any]:
        return self._jax.jit(function)(*arrays)  # as Keras runs it, with XLA's rewrites


class TensorFlow:
    name, axis_keyword, flushes = "keras", "axis", True

    def __init__(self, module: ModuleType) -> None:
        self.module, self._tf = module, import_module("tensorflow")

    def session(self) -> AbstractContextManager[Any]:
        return nullcontext()

    def array(self, values: Array, dtype: str) -> Any:
        return self._tf.constant(values.astype(self._tf.as_dtype(dtype).as_numpy_dtype))

    def floats(self, array: Any) -> Array:
        return array.numpy().astype(np.float64)

    def pull(
        self, function: Function, arrays: Sequence[Any], weights: Sequence[Any], again: bool = False
    ) -> Sequence[Any]:
        with self._tf.GradientTape() as tape:
            tape.watch(arrays)
            results = list(function(*arrays))
        return tape.gradient(results, list(arrays), list(weights), unconnected_gradients="zero")

    def run(self, function: Function, arrays: Sequence[Any]) -> Sequence[Any]:
        return function(*arrays)


Framework = Torch | MLX | Jax | TensorFlow


def installed() -> list[str]:
    """The backends that can run here. Triton counts only with a GPU."""
    names = ["torch", "numba", *["triton"] * torch.cuda.is_available(), "mlx", "keras"]
    return [name for name in names if find_spec(name)]


def check_installed(names: Sequence[str]) -> None:
    select(names)
    interpreted = os.environ.get("TRITON_INTERPRET") == "1"
    for name in names:
        if not find_spec(name):
            raise SymactError(f"{name} is not installed", f"pip install 'symact[{name}]'")
        if name == "triton" and not (torch.cuda.is_available() or interpreted):
            fix = "set TRITON_INTERPRET=1 to check its logic, though not its accuracy, on the CPU"
            raise SymactError("Triton needs a GPU", fix)


@contextmanager
def driving(name: str, package: ModuleType) -> Iterator[Framework]:
    framework = _framework(name, package)
    with framework.session():
        yield framework


def _framework(name: str, package: ModuleType) -> Framework:
    if name == "mlx":
        return MLX(import_module(".mlx", package.__name__))
    if name != "keras":
        return Torch(name, package, import_module("._runtime.torch.engines", package.__name__))
    if not find_spec("tensorflow"):  # Keras's own default
        os.environ.setdefault("KERAS_BACKEND", "jax" if find_spec("jax") else "torch")
    module, host = (
        import_module(".keras", package.__name__),
        import_module("keras").backend.backend(),
    )
    if host == "torch":
        return Torch(name, module)
    return Jax(module) if host == "jax" else TensorFlow(module)
