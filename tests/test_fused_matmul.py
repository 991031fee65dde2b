"""The activation in the epilogue of a matrix product, forced on at sizes that tests can afford."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path

import pytest
import torch
from blocks_reference import assert_near, assert_trains_like, kept_of_width, reference, vary
from torch import nn

from symact import Param, activation, build
from symact.generated import MLP, GatedMLP, RaGLU, use_engine
from symact.generated._runtime.torch import fusion
from symact.generated._runtime.triton import matmul_rule

interpreter = pytest.importorskip("triton.runtime.interpreter")
matmul = pytest.importorskip("symact.generated._runtime.triton.matmul")

# The interpreter cannot multiply bfloat16.
DTYPES = [torch.float16] + [torch.bfloat16] * torch.cuda.is_available()
TILES = [value for value in vars(matmul_rule).values() if isinstance(value, matmul_rule.Tiles)]


@pytest.fixture(autouse=True)
def interpreter_takes_tensors_as_loop_bounds(monkeypatch):
    """Triton 3.6 calls `int` on an array of one element, which NumPy 2.4 refuses."""
    patch = interpreter._patch_lang_tensor

    def patch_and_mend(tensor, scope):
        patch(tensor, scope)
        scope.set_attr(tensor, "__index__", lambda self: self.handle.data.item())

    monkeypatch.setattr(interpreter, "_patch_lang_tensor", patch_and_mend)


@pytest.fixture
def launches(request, monkeypatch, device):
    """The products that were fused, with the rule saying yes to all."""
    if device.type == "cuda" and not matmul_rule.processors(torch.device("cuda", 0)):
        pytest.skip("this GPU leaves every product to cuBLAS")
    tiles, run, products = getattr(request, "param", TILES[0]), matmul.Product.run, []
    monkeypatch.setattr(fusion, "FEWEST", 1)
    monkeypatch.setattr(matmul_rule, "may_gain", lambda *_: True)
    monkeypatch.setattr(matmul_rule, "choose_tiles", lambda *_: tiles)
    monkeypatch.setattr(matmul.Product, "run", lambda self: (products.append(self), run(self)))
    torch.manual_seed(0)
    with use_engine("triton"):
        yield products


def check(module, name, x, dtype, **settings):
    assert_trains_like(module, x, module(x), reference(module, name, x, **settings), dtype)
    with torch.no_grad():
        assert_near(module(x), reference(module, name, x, **settings), dtype)


@pytest.mark.parametrize("launches", TILES, indirect=True)
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("shape", "width", "bias"), [((8,), 8, False), ((3, 47, 72), 136, True)])
def test_gated_layer(launches, device, dtype, shape, width, bias):
    layer = RaGLU(shape[-1], width, bias, device=device, dtype=dtype)
    x = torch.randn(shape, device=device, dtype=dtype, requires_grad=True)
    check(layer, "raglu", x, dtype)
    assert [len(product.saved) for product in launches] == [1, 0]


@pytest.mark.parametrize("launches", TILES, indirect=True)
def test_more_tiles_than_one_band_or_one_wave(launches, device):
    rows, depth, width = (9001, 520, 1096) if device.type == "cuda" else (2200, 8, 136)
    layer = RaGLU(depth, width, device=device, dtype=torch.float16)
    x = torch.randn(rows, depth, device=device, dtype=torch.float16)
    with torch.no_grad():
        assert_near(layer(x), reference(layer, "raglu", x), torch.float16)
    assert launches


@pytest.mark.parametrize(
    ("cls", "name", "width", "options", "settings"),
    [
        (GatedMLP, "swiglu", 136, {"bias": True}, {}),
        (GatedMLP, "rani", 24, {"num_groups": 24}, {}),
        (MLP, "isrlu", 264, {"bias": True}, {"alpha": 3.0}),
        (MLP, "kat", 384, {"num_groups": 3}, {}),
        (MLP, "kat", 168, {"num_groups": 4}, {}),
    ],
)
def test_blocks(launches, device, cls, name, width, options, settings):
    block = vary(cls(16, width, name, device=device, dtype=torch.float16, **options, **settings))
    x = torch.randn(5, 16, device=device, dtype=torch.float16, requires_grad=True)
    check(block, name, x, torch.float16, **settings)
    assert len(launches) == 2
    assert kept_of_width(block, x, width) == (2 if cls is GatedMLP else 1)
    block.down_proj.requires_grad_(False)
    check(block, name, x, torch.float16, **settings)


@pytest.mark.parametrize("make", [RaGLU, lambda *sizes: GatedMLP(*sizes, "raglu")])
def test_autocast_and_double_backward(launches, device, make):
    layer, x = make(16, 24).to(device), torch.randn(5, 16, device=device, requires_grad=True)
    with torch.autocast(device.type, torch.float16):
        y = layer(x)
    assert y.dtype == torch.float16 and launches

    def slope(y):
        return torch.autograd.grad(y.square().sum(), x, create_graph=True)[0]

    assert_trains_like(layer, x, slope(y), slope(reference(layer, "raglu", x)), torch.float16)


@pytest.mark.parametrize(
    ("make", "name", "settings", "kept"),
    [
        (lambda width: RaGLU(16, width), "raglu", {}, 2),
        (lambda width: GatedMLP(16, width, "rani", num_groups=2), "rani", {}, 2),
        (lambda width: MLP(16, width, "isrlu", bias=True, alpha=3.0), "isrlu", {"alpha": 3.0}, 1),
    ],
)
def test_under_compile(launches, monkeypatch, device, make, name, settings, kept):
    torch.compiler.reset()
    module = vary(make(40)).to(device)
    backend = "inductor" if device.type == "cuda" else "aot_eager_decomp_partition"
    compiled = torch.compile(module, fullgraph=True, dynamic=True, backend=backend)
    compiled = torch.autocast(device.type, torch.float16)(compiled)
    for rows, is_fused in [(7, True), (3, False)]:
        monkeypatch.setattr(
            matmul_rule, "choose_tiles", lambda *_, t=is_fused and TILES[0]: t or None
        )
        x = torch.randn(rows, 16, device=device, requires_grad=True)
        expected = reference(module, name, x, **settings)
        assert_trains_like(module, x, compiled(x), expected, torch.float16)
        assert kept_of_width(compiled, x, 40) == kept
    assert len(launches) == 2


def test_the_rule(monkeypatch):
    monkeypatch.setattr(matmul_rule, "processors", lambda device: 132)

    def is_fused(rows, depth, width, saves=False):
        x = torch.empty(rows, depth, device="meta")
        return fusion.tiles_for(x, torch.bfloat16, width, 2, saves, False) is not None

    assert is_fused(16384, 768, 3072) and is_fused(65536, 256, 1024, saves=True)
    assert not any([is_fused(1, 768, 3072), is_fused(8192, 4096, 14336), is_fused(10**6, 512, 8)])


def test_gated_layer_of_two_linears(launches, device):
    gate, val = (nn.Linear(16, 24, device=device, dtype=torch.float16) for _ in range(2))
    layer = RaGLU(gate=gate, val=val)
    x = torch.randn(5, 16, device=device, dtype=torch.float16, requires_grad=True)
    state = {
        f"proj.{k}": torch.cat([getattr(gate, k), getattr(val, k)]).double()
        for k in ("weight", "bias")
    }
    assert_trains_like(layer, x, layer(x), reference(layer, "raglu", x, state), torch.float16)
    assert len(launches) == 1


def test_as_the_first_work_of_a_thread(launches, device):
    layer = RaGLU(16, 24, device=device, dtype=torch.float16)
    x = torch.randn(5, 16, device=device, dtype=torch.float16)
    expected = layer(x)
    with ThreadPoolExecutor(1) as thread:
        assert torch.equal(thread.submit(layer, x).result(), expected)
    assert len(launches) == 2


def test_a_users_gate_with_grouped_parameters_and_a_setting(
    monkeypatch, tmp_path, device, launches
):
    @activation
    def blend(gate, val, w=Param([0.5, 0.25]), shift=Param(0.1, shared=True), scale=2.0):
        return scale * (w[0] * gate * val + w[1] * val**2) + shift

    monkeypatch.setenv("SYMACT_CACHE", str(tmp_path))
    package = build(blend, backends=["torch", "triton"])
    asked = []
    rule = import_module(f"{package.__name__}._runtime.triton.matmul_rule")
    monkeypatch.setattr(rule, "choose_tiles", lambda *sizes: asked.append(sizes) or TILES[0])
    monkeypatch.setattr(import_module(f"{package.__name__}._runtime.torch.fusion"), "FEWEST", 1)
    layer = package.Blend(16, 24, num_groups=3, w=torch.rand(3, 2), scale=1.5, device=device)
    x = torch.randn(5, 16, device=device, requires_grad=True)
    gate, val = layer.proj(x).double().chunk(2, -1)
    w = layer.w.repeat_interleave(8, 0)
    expected = 1.5 * (w[:, 0] * gate * val + w[:, 1] * val**2) + layer.shift
    with package.use_engine("triton"):
        with torch.autocast(device.type, torch.float16):
            y = layer(x)
        assert_trains_like(layer, x, y, expected, torch.float16)
    assert asked


def test_strided_and_misaligned_operands(launches, device):
    layer = RaGLU(16, 24, device=device, dtype=torch.float16)
    for key, parameter in list(layer.proj.named_parameters()):
        shifted = torch.cat([parameter.new_zeros(1), parameter.detach().flatten()])[1:]
        setattr(layer.proj, key, nn.Parameter(shifted.view_as(parameter)))
    data = torch.randn(32, 32, device=device, dtype=torch.float16)
    for x in (
        data[:16].T,
        data[:, 3:19],
        data.flatten()[1:161].view(10, 16),
        data[0, :16].expand(3, 16),
    ):
        check(layer, "raglu", x, torch.float16)
    assert len(launches) == 8


def test_what_the_kernel_cannot_do_takes_the_ordinary_path(launches, device):
    half = {"device": device, "dtype": torch.float16}
    for depth, width, rows in [(12, 8, 3), (8, 12, 3), (8, 8, 0)]:
        check(RaGLU(depth, width, **half), "raglu", torch.randn(rows, depth, **half), torch.float16)
    x = torch.randn(3, 8, **half)
    check(RaGLU(8, 8, device=device), "raglu", x.float(), torch.float32)
    hooked = RaGLU(8, 8, **half)
    hooked.proj.register_forward_pre_hook(lambda module, inputs: 2 * inputs[0])
    assert_near(hooked(x), reference(hooked, "raglu", 2 * x), torch.float16)
    one_bias = GatedMLP(8, 8, "raglu", bias=True, **half)
    one_bias.gate_proj.bias = None
    check(one_bias, "raglu", x, torch.float16)
    for wrong in (RaGLU(8, 8, device=device), RaGLU(16, 8, **half)):
        with pytest.raises(RuntimeError):
            wrong(x)
    assert not launches


def test_compiles_for_hopper():
    """In a process of its own, since this one may be running the interpreter."""
    script = Path(__file__).with_name("compile_matmul.py")
    environment = {**os.environ, "TRITON_INTERPRET": "0"}
    subprocess.run([sys.executable, script], env=environment, check=True)
