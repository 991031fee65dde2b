"""A user's own definitions: awkward names and shapes of formula, with and without symact."""

import importlib
import os
import pickle
import subprocess
import sys
import textwrap

import pytest
import torch
import torch_cases as typed
from torch import func, nn
from torch_cases import assert_matches, assert_near, doubled

from symact import generated

DEFINITIONS = '''
from sympy import Max, tanh
from symact import Param, activation

@activation(class_name="RANI")
def rani(x, alpha=Param(2.0)):
    """Not the catalogue's, whose name it has. Ends in "quotes", \\\\ and {{ braces }}"""
    return alpha * tanh(x)

@activation
def apply(a, b, bias=Param(0.5), gate=Param([1.0, 2.0]), x=3, torch=Param(1.5, shared=True)):
    return (gate[0] * tanh(a) + gate[1]) * b * x + bias * tanh(a) + torch

@activation
def identity(x):
    return x

@activation
def leaky(x, α=Param(0.1), unused=Param(1.0)):
    return Max(x, 0) + α * (x - Max(x, 0))
'''


def python(folder, code):
    environment = {key: value for key, value in os.environ.items() if key != "TRITON_INTERPRET"}
    command = [sys.executable, "-c", textwrap.dedent(code)]
    run = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    (folder / "definitions.py").write_text(DEFINITIONS, encoding="utf-8")
    command = [sys.executable, "-m", "symact", "generate", "definitions.py", "--out", "own_acts"]
    subprocess.run(command, cwd=folder, check=True)
    return folder


@pytest.fixture(scope="module")
def own(folder):
    sys.path.insert(0, str(folder))
    yield importlib.import_module("own_acts")
    sys.path.remove(str(folder))


def typed_apply(a, b, bias, gate, x, offset):
    """With two groups along the last axis."""
    bias, gate = (p.repeat_interleave(a.shape[-1] // 2, 0) for p in (bias, gate))
    return (gate[:, 0] * a.tanh() + gate[:, 1]) * b * x + bias * a.tanh() + offset


def normal(device, *shapes):
    torch.manual_seed(0)
    return [torch.randn(shape, device=device, requires_grad=True) for shape in shapes]


def test_gated_grouped_and_learnable_at_once(own, device):
    def ours(packed, bias, gate, offset):
        return own.apply_packed(packed, bias, gate, 0.5, offset, layout="gate_last")

    def reference(packed, bias, gate, offset):
        return typed_apply(*packed.chunk(2, -1)[::-1], bias, gate, 0.5, offset)

    arguments = normal(device, (3, 12), (2,), (2, 2), ())
    assert_matches(ours, reference, arguments)
    compiled = torch.compile(ours, backend="aot_eager", fullgraph=True)
    assert_matches(compiled, reference, arguments)
    every = (0, 1, 2, 3)
    assert_near(
        func.jacfwd(func.jacfwd(ours, every), every)(*arguments),
        func.jacfwd(func.jacfwd(reference, every), every)(*doubled(arguments)),
    )


def test_a_layer_whose_parameters_have_our_names(own, device):
    layer = own.Apply(4, 6, bias_=False, bias=[0.1, 0.2], x=2, num_groups=2, device=device)
    (x,) = normal(device, (3, 4))
    expected = typed_apply(*layer.proj(x).chunk(2, -1), layer.bias, layer.gate, 2, layer.torch)
    assert layer.proj.bias is None
    assert_near(pickle.loads(pickle.dumps(layer))(x), expected)

    ready = own.Apply(gate_=nn.Identity(), val=nn.Tanh(), num_groups=2, device=device)
    assert_near(ready(x), typed_apply(x, x.tanh(), ready.bias, ready.gate, 3, ready.torch))


def test_formulas_with_constant_slopes(own, device):
    x, slope, unused = normal(device, (5,), (), ())
    y = own.identity(x)
    assert torch.equal(y, x) and y.data_ptr() != x.data_ptr()
    assert_near(func.jacfwd(own.identity)(x), torch.eye(5))
    assert not func.hessian(lambda x: own.identity(x).sum())(x).any()
    assert_matches(torch.compile(own.identity, backend="aot_eager"), lambda x: x + 0, [x])
    assert_matches(
        own.leaky, lambda x, a, u: torch.where(x > 0, x, a * x) + 0 * u, [x, slope, unused]
    )
    assert torch.autograd.gradgradcheck(own.leaky, doubled([x, slope, unused]))


def test_the_docstring_stays_text(own):
    for documented in (own.rani, own.RANI):
        assert 'Ends in "quotes", \\ and {{ braces }}' in documented.__doc__


def test_beside_the_catalogue(own, device):
    def both(x, alpha):
        return generated.rani(own.rani(x, alpha), alpha)

    def reference(x, alpha):
        return typed.rani(alpha * x.tanh(), alpha)

    for run in (both, torch.compile(both, backend="aot_eager", fullgraph=True)):
        assert_matches(run, reference, normal(device, (5,), (1,)))


def test_trains_with_nothing_but_torch(folder, device):
    python(
        folder,
        f"""
        import sys
        for name in ("symact", "jinja2", "triton", "numba", "mlx", "keras"):
            sys.modules[name] = None
        import torch
        from own_acts import HAS_MLX, HAS_TRITON, RANI, Apply

        assert not HAS_MLX and not HAS_TRITON
        torch.manual_seed(0)
        model = torch.nn.Sequential(Apply(2, 8), RANI(), torch.nn.Linear(8, 1)).to("{device}")
        x, losses = torch.randn(64, 2, device="{device}"), []
        for _ in range(100):
            model.zero_grad()
            losses.append((model(x) - x[:, :1].sin()).square().mean())
            losses[-1].backward()
            for parameter in model.parameters():
                parameter.data -= 0.005 * parameter.grad
        assert losses[-1] < 0.2 * losses[0] and model[1].alpha != 2, losses
        """,
    )


def test_importing_loads_only_the_framework_in_use(tmp_path):
    python(
        tmp_path,
        """
        import sys
        import symact.generated

        assert "torch" not in sys.modules
        import torch

        before = set(sys.modules)
        from symact.generated import MLP, RANI, RaGLU, init_network, patch, swap

        RANI(), RaGLU(2, 2)
        loaded = {name.split(".")[0] for name in sys.modules.keys() - before}
        heavy = {"sympy", "jinja2", "triton", "numba", "mlx", "keras", "transformers", "scipy"}
        assert not loaded & heavy and "torch._dynamo" not in sys.modules, loaded & heavy
        """,
    )
