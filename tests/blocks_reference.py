"""The formulas as typed, and the layers around them in float64, for the tests of whole layers."""

import torch
import torch.nn.functional as F
from torch_cases import kat, raglu, ralu, rani


def _by_column(parameter, x):
    """Its group's value for each column."""
    return parameter.reshape(-1).repeat_interleave(x.shape[-1] // parameter.numel())


def _kat(x, weight_numerator, weight_denominator):
    return kat(x, weight_numerator, weight_denominator.reshape(-1, 4))


FORMULAS = {
    "ralu": ralu,
    "raglu": raglu,
    "swiglu": lambda gate, val: F.silu(gate) * val,
    "isrlu": lambda x, alpha: torch.where(x >= 0, x, x / (1 + alpha * x**2).sqrt()),
    "rani": lambda x, alpha, lam: rani(x, _by_column(alpha, x), _by_column(lam, x)),
    "kat": _kat,
}


def reference(module, name, x, state=None, **settings):
    """What a block or a gated layer should give, from `state` or its own state in float64."""
    state = state or {
        key: value.double() for key, value in module.state_dict(keep_vars=True).items()
    }

    def linear(key, x):
        return F.linear(x, state[f"{key}.weight"], state.get(f"{key}.bias"))

    x, formula = x.double(), FORMULAS[name]
    if "proj.weight" in state:
        return formula(*linear("proj", x).chunk(2, -1), **settings)
    values = {key[len("act_fn.") :]: state[key] for key in state if key.startswith("act_fn.")}
    values |= settings
    up = linear("up_proj", x)
    if "gate_proj.weight" not in state:
        hidden = formula(up, **values)
    elif name.endswith("glu"):
        hidden = formula(linear("gate_proj", x), up, **values)
    else:
        hidden = formula(linear("gate_proj", x), **values) * up
    return linear("down_proj", hidden)


def vary(module):
    """Make each group's parameters differ, so that mixing groups up shows, and none be 0."""
    with torch.no_grad():
        for parameter in module.act_fn.parameters() if hasattr(module, "act_fn") else ():
            parameter.add_(0.01).mul_(0.5 + torch.rand_like(parameter))
    return module


TOLERANCE = {torch.float64: 1e-12, torch.float32: 1e-5, torch.float16: 4e-3, torch.bfloat16: 3e-2}


def assert_near(found, expected, dtype):
    """Every element within a few roundings of the largest, which is what a matrix product gives."""
    assert found.shape == expected.shape
    if found.numel():
        error = (found.double() - expected.double()).abs().max()
        assert error <= TOLERANCE[dtype] * expected.double().abs().max()


def assert_trains_like(module, x, y, expected, dtype):
    """Compare the output, and the gradient of everything that wants one."""
    assert_near(y, expected, dtype)
    leaves = [t for t in (x, *module.parameters()) if t.requires_grad]
    # Mostly of one sign, so that a parameter's sum does not cancel down to its rounding errors.
    grad = (expected.detach().sign() + 0.5 * torch.randn_like(expected)).to(y.dtype)
    wanted = torch.autograd.grad(expected, leaves, grad.double())
    for found, leaf, right in zip(
        torch.autograd.grad(y, leaves, grad), leaves, wanted, strict=True
    ):
        assert found.dtype == leaf.dtype
        assert_near(found, right, dtype)


def kept_of_width(module, x, width):
    """How many tensors of x's rows by `width` the module keeps for backward."""
    storages = {}

    def keep(tensor):
        storages[tensor.untyped_storage().data_ptr()] = tensor
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
        module(x)
    size = x.numel() // x.shape[-1] * width
    counts = [t.untyped_storage().nbytes() // t.element_size() for t in storages.values()]
    return sum(count // size for count in counts if count % size == 0)
