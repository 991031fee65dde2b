"""Finding the activation of this package that computes what another module does."""

import copy
from collections.abc import Iterator, Mapping
from importlib import import_module

import torch
from torch import Tensor, nn

from ..spec import Spec
from .checks import checked
from .engines import get_engine
from .formula import PACKAGE, formula_named
from .modules import Elementwise

SPECS: Mapping[str, Spec] = import_module(f"{PACKAGE}._specs").SPECS


def equivalent(module: nn.Module, is_gated: bool) -> Elementwise | None:
    """Our module for `module(x)`, on that module's own parameters and buffers, if we have one.

    For a gate, a two-input activation equal to `module(gate) * val` is preferred.
    """
    state = module.state_dict(keep_vars=True)
    for spec in sorted(SPECS.values(), key=lambda spec: -len(spec.inputs)):
        sizes = {argument.name: argument.size for argument in spec.parameters}
        fits = sizes == {name: tensor.numel() for name, tensor in state.items()}
        if fits and len(spec.inputs) <= 1 + is_gated and _agree(module, spec):
            ours = Elementwise(formula_named(spec.name), {}, num_groups=1, dim=-1)
            for name, tensor in state.items():
                delattr(ours, name)
                is_parameter = isinstance(tensor, nn.Parameter)
                (ours.register_parameter if is_parameter else ours.register_buffer)(name, tensor)
            return ours.train(module.training)
    return None


def _agree(module: nn.Module, spec: Spec) -> bool:
    """Whether values and gradients agree in float64, in training and in evaluation."""
    formula, engine = formula_named(spec.name), get_engine(formula_named(spec.name), "torch")
    settings = [argument.default[0] for argument in spec.settings]
    # The probe must not disturb the model, nor the random numbers if the module draws any.
    with torch.inference_mode(False), torch.enable_grad(), torch.random.fork_rng(devices=[]):
        theirs = copy.deepcopy(module)
        inputs = _points()[: len(spec.inputs)]
        for is_training, state in _states(module, spec):
            call, tensors = checked(formula, inputs, list(state.values()), settings, -1, None)
            y = torch.func.functional_call(theirs.train(is_training), state, inputs[0].clone())
            y = y * inputs[1] if len(inputs) == 2 else y
            if not (y.requires_grad and _close(call.forward(engine, tensors), y)):
                return False
            # Weights that keep the far points from drowning the others in a parameter's sum.
            grad, needed = 1 / (1 + y.detach().abs()), [t.requires_grad for t in tensors]
            wanted = [tensor for tensor in tensors if tensor.requires_grad]
            expected = torch.autograd.grad(y, wanted, grad, materialize_grads=True)
            found = [g for g in call.backward(engine, grad, tensors, needed) if g is not None]
            if not all(map(_close, found, expected)):
                return False
    return True


def _points() -> tuple[Tensor, Tensor]:
    """Gates and values from 1e-4 to 1e4 in size, and densely where activations bend.

    None is a round number, since libraries differ on the slope at a kink.
    """
    far = torch.logspace(-4, 4, 128, dtype=torch.float64, device="cpu")
    near = torch.linspace(0.01, 12, 384, dtype=torch.float64, device="cpu")
    sizes = torch.cat([far, near]) * 1.0001234
    gates = torch.stack([sizes, -sizes]).reshape(2, 16, 32)
    return gates.requires_grad_(), gates.detach().roll(333).requires_grad_()


def _states(module: nn.Module, spec: Spec) -> Iterator[tuple[bool, dict[str, Tensor]]]:
    """The module's own values, then others, since training will move its parameters."""
    state = module.state_dict(keep_vars=True)
    for is_training in (False, True):
        values = {}
        for position, argument in enumerate(spec.parameters):
            tensor = state[argument.name]
            numbers = argument.default if tensor.is_meta else tensor.flatten().tolist()
            value = torch.tensor(numbers, dtype=torch.float64, device="cpu")
            is_learned = isinstance(tensor, nn.Parameter)
            if is_training and is_learned:
                value += 0.1 / (1 + position + torch.arange(argument.size, device="cpu"))
            values[argument.name] = value.reshape(tensor.shape).requires_grad_(is_learned)
        yield is_training, values


def _close(ours: Tensor, theirs: Tensor) -> bool:
    return ours.shape == theirs.shape and torch.allclose(ours, theirs, rtol=1e-7, atol=1e-9)
