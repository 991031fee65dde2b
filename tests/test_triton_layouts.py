"""The real kernels on every kind of tensor: in the interpreter, or on the GPU if there is one."""

import pytest
import torch
from torch_cases import assert_matches, assert_near, raglu, ralu, rani

from symact import generated
from symact.generated._runtime.torch.engines import get_engine, use_engine
from symact.generated._runtime.torch.modules import formula_of

pytest.importorskip("triton")
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
# The interpreter truncates to bfloat16, which is off by up to one ulp.
TOLERANCES = {torch.float16: 1e-3, torch.bfloat16: 8e-3, torch.float32: 1e-6, torch.float64: 4e-15}


@pytest.fixture(autouse=True)
def on_triton():
    torch.manual_seed(0)
    with use_engine("triton"):
        yield


VIEWS = {
    "0-dim": lambda new: new(()),
    "width 1": lambda new: new((5, 1)),
    "width 7": lambda new: new((3, 7)),
    "width 352": lambda new: new((9, 352)),
    "half": lambda new: new((3, 8))[:, 4:],
    "columns": lambda new: new((2, 12))[:, 4:],
    "odd offset": lambda new: new((1025,))[1:],
    "odd row stride": lambda new: new((5, 17))[:, :16],
    "transposed": lambda new: new((40, 24)).t(),
    "channels last": lambda new: new((2, 5, 3, 8)).permute(0, 3, 1, 2),
    "every third": lambda new: new((6, 24))[:, ::3],
    "expanded": lambda new: new((1, 16)).expand(5, 16),
    "overlapping": lambda new: new((40,)).unfold(0, 8, 4),
    "five axes": lambda new: new((3, 4, 5, 4, 16))[1:, :3, ::2, 1:, :8],
}


def maker(device, dtype=torch.float32):
    return lambda shape: 2 * torch.randn(shape, device=device, dtype=dtype)


@pytest.mark.parametrize("view", VIEWS)
def test_any_view_beside_a_dense_tensor(view, device):
    x = VIEWS[view](maker(device)).requires_grad_()
    dense = maker(device)(x.shape).requires_grad_()
    assert_matches(generated.raglu, raglu, [x, dense], 1e-6)
    assert_matches(generated.raglu, raglu, [dense, x], 1e-6)
    assert generated.raglu(x, dense).stride() == torch.empty_like(x).stride()


@pytest.mark.parametrize("view", ["odd offset", "transposed", "expanded", "five axes"])
def test_any_view_as_the_incoming_gradient(view, device):
    grad = VIEWS[view](maker(device))
    tensors = [maker(device)(grad.shape), torch.tensor(1.5, device=device)]
    exact = [t.double().requires_grad_() for t in tensors]
    tensors = [t.requires_grad_() for t in tensors]
    found = torch.autograd.grad(generated.rani(*tensors), tensors, grad)
    assert_near(found, torch.autograd.grad(rani(*exact), exact, grad.double()))


@pytest.mark.parametrize("dtype", TOLERANCES)
def test_each_dtype(dtype, device):
    x = maker(device, dtype)((3, 400)).requires_grad_()
    assert generated.ralu(x).dtype == dtype
    assert_matches(generated.ralu, ralu, [x], TOLERANCES[dtype])


def test_a_width_past_the_grid_limits(device):
    x = maker(device)((65537,)).requires_grad_()
    assert_near(generated.ralu(x), ralu(x.double()), 1e-6)


@pytest.mark.parametrize("other", [torch.float16, torch.float32, torch.float64])
def test_two_dtypes_promote(other, device):
    gate, val = maker(device, torch.bfloat16)((4, 32)), maker(device, other)((4, 32))
    assert generated.raglu(gate, val).dtype == (gate * val).dtype
    assert_matches(generated.raglu, raglu, [gate.requires_grad_(), val.requires_grad_()], 8e-3)


HALVES = {
    "gate_first": lambda x, dim: x.chunk(2, dim),
    "gate_last": lambda x, dim: x.chunk(2, dim)[::-1],
    "interleaved": lambda x, dim: x.unflatten(dim, (-1, 2)).unbind(dim + 1),
}


@pytest.mark.parametrize("layout", HALVES)
@pytest.mark.parametrize(("shape", "dim"), [((5, 96), 1), ((3, 14), 1), ((2, 6, 8), 1)])
def test_packed(layout, shape, dim, device):
    assert_matches(
        lambda x: generated.raglu_packed(x, layout=layout, dim=dim),
        lambda x: raglu(*HALVES[layout](x, dim)),
        [maker(device)(shape).requires_grad_()],
        1e-6,
    )


def test_a_kept_plan_serves_only_calls_like_its_own(device):
    """These pairs have one shape and the same strides, but differ in alignment and pairing."""
    z = maker(device)((2, 4, 72))
    for gate, val in [(0, 1), (0, 5), (4, 5), (1, 2), (1, 0), (0, 0)]:
        for step in (2, 1):
            inputs = [z[0, :, start : start + 32 * step : step] for start in (gate, val)]
            assert_matches(generated.raglu, raglu, [x.requires_grad_() for x in inputs], 1e-6)


@pytest.mark.parametrize("needs", [(True, False), (False, True)])
def test_one_gradient_of_two(needs, device):
    tensors = [maker(device)((4, 16)).requires_grad_(need) for need in needs]
    exact = [t.detach().double().requires_grad_() for t in tensors]
    generated.raglu(*tensors).sum().backward()
    raglu(*exact).sum().backward()
    assert_near(tensors[needs[1]].grad, exact[needs[1]].grad)
    assert tensors[needs[0]].grad is None


def test_one_tensor_as_both_inputs_is_left_unchanged(device):
    x = maker(device)((4, 16)).exp().requires_grad_()
    before = x.detach().clone()
    assert_matches(lambda x: generated.raglu(x, x), lambda x: raglu(x, x), [x], 1e-6)
    assert torch.equal(x, before)


def test_empty_input_has_zero_parameter_gradients(device):
    module = generated.KAT().to(device)
    x = torch.empty(0, 8, device=device, requires_grad=True)
    module(x).sum().backward()
    assert x.grad.shape == (0, 8)
    assert all(torch.equal(p.grad, torch.zeros_like(p)) for p in module.parameters())


def test_backward_can_store_the_value_over_the_incoming_gradient(device):
    gate, val, grad = (maker(device)((9, 136)) for _ in range(3))
    expected = raglu(gate.double(), val.double()), grad * ralu(gate.double())
    engine = get_engine(formula_of("raglu"), "triton")
    _, found = engine.backward(grad, (gate, val), (), (), 0, 1, (True, True), value_into=grad)
    assert_near((grad, found), expected, 1e-6)


def test_offsets_past_32_bits(device):
    """Only the two rows are ever touched, so the CPU commits no more than their pages."""
    x = torch.empty(2**31 + 16, dtype=torch.bfloat16, device=device).as_strided((2, 16), (2**31, 1))
    x.copy_(torch.arange(32).view(2, 16) / 8)
    assert_near(generated.ralu(x), ralu(x.double()), TOLERANCES[torch.bfloat16])


@needs_gpu
def test_more_than_2_to_the_31_elements():
    x = torch.ones(2**31 + 1024, dtype=torch.bfloat16, device="cuda", requires_grad=True)
    for y in (generated.ralu(x), generated.raglu_packed(x), generated.ralu(x[1:])):
        assert y.aminmax() == (0.5, 0.5)
    bias = torch.zeros(1, device="cuda", requires_grad=True)
    dx, dbias = torch.autograd.grad(generated.star_relu(x, bias=bias), (x, bias), x.detach())
    assert dx.aminmax() == (2, 2)
    assert dbias.item() == x.numel()


@needs_gpu
def test_a_side_stream_and_graph_capture():
    module, stream = generated.RANI().cuda(), torch.cuda.Stream()
    with torch.cuda.stream(stream):
        x = torch.zeros(64, 512, device="cuda", requires_grad=True)

        def step():
            y = module(x)
            return y, *torch.autograd.grad(y.sum(), (x, module.alpha))

        step()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=stream):
            found = step()
        x.detach().normal_()
        graph.replay()
        exact = [t.detach().double().requires_grad_() for t in (x, module.alpha)]
        y = rani(*exact)
        assert_near(found, (y, *torch.autograd.grad(y.sum(), exact)))


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_a_device_that_is_not_current():
    x = torch.randn(4, 64, device="cuda:1", requires_grad=True)
    with torch.cuda.device(0):
        assert_matches(generated.ralu, ralu, [x], 1e-6)


@needs_gpu
def test_new_shapes_compile_nothing():
    from symact.generated._runtime.triton import launch

    def run(rows, width):
        x = torch.randn(rows, width, device="cuda", requires_grad=True)
        generated.KAT().cuda()(x).backward(torch.ones_like(x))

    run(7, 512)
    kernels = len(launch._compiled)
    for shape in [(16, 512), (333, 768), (4096, 11008)]:
        run(*shape)
    assert len(launch._compiled) == kernels


def test_a_repeated_call_notices_what_has_changed(device):
    """Each has the shape of the one before, which has left a checked route behind."""
    z = maker(device)((2, 65))
    dense = z[0, :64].view(8, 8)
    for x in (dense, dense, z[1, :64].view(8, 8), dense.t(), dense.double(), dense._neg_view()):
        assert_near(generated.ralu(x), ralu(x.double()), 1e-6)
        assert_matches(generated.ralu, ralu, [x.detach().requires_grad_()], 1e-6)
    with pytest.raises(TypeError, match="float"):
        generated.ralu(dense.int())


def test_a_hook_may_hand_back_another_layout(device):
    x = maker(device)((8, 8)).requires_grad_()
    assert_matches(generated.ralu, ralu, [x], 1e-6)
    for unpack in (
        lambda t: t.t().contiguous().t(),
        lambda t: torch.cat([t[0, :1], t.flatten()])[1:].view(8, 8),
    ):
        with torch.autograd.graph.saved_tensors_hooks(lambda t: t, unpack):
            y = generated.ralu(x)
        assert_matches(lambda _, y=y: y, ralu, [x], 1e-6)


@needs_gpu
def test_the_public_launcher_that_other_triton_versions_use(monkeypatch):
    from symact.generated._runtime.triton import launch

    monkeypatch.setattr(launch, "_IS_DIRECT", False)
    # No other test has this shape, so its plans are made now.
    tensors = [torch.randn(13, 88, device="cuda"), torch.tensor([1.5], device="cuda")]
    assert_matches(generated.rani, rani, [t.requires_grad_() for t in tensors])
