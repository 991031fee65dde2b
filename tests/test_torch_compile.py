"""Compiling, exporting and tracing, over each kind of activation."""

import io
from dataclasses import replace

import pytest
import torch
from torch import func
from torch._dynamo.backends.common import aot_autograd
from torch._dynamo.testing import CompileCounterWithBackend
from torch.fx.experimental.proxy_tensor import make_fx
from torch_cases import (
    CASES,
    assert_matches,
    assert_model_matches,
    assert_near,
    doubled,
    each_function,
    each_module,
    rani,
    value_and_gradients,
)

from symact import generated
from symact.generated import engine_name
from symact.generated._runtime.torch import library
from symact.generated._runtime.torch.checks import checked
from symact.generated._runtime.torch.dispatch import apply
from symact.generated._runtime.torch.modules import formula_of

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
BATCH = ({0: torch.export.Dim("batch")},)


@pytest.fixture(autouse=True)
def fresh():
    torch.manual_seed(0)
    torch.compiler.reset()


@pytest.fixture
def backend(device):
    """On a CPU, Inductor's C++ builds are slow, so only one test runs them."""
    return "inductor" if device.type == "cuda" else "aot_eager"


@each_module
def test_one_graph_serves_every_batch_size(case, backend, device):
    model, counter = case.model(device), CompileCounterWithBackend(backend)
    compiled = torch.compile(model, backend=counter, fullgraph=True, dynamic=True)
    for batch in (3, 5):
        assert_model_matches(case, compiled, model, torch.randn(batch, 8, device=device))
    assert counter.frame_count == 1


@each_function
def test_compiled_function(case, backend, device):
    compiled = torch.compile(case.ours, backend=backend, fullgraph=True, dynamic=True)
    arguments = case.arguments(device)
    assert_matches(compiled, case.typed, arguments)
    with torch.no_grad():
        assert_near(compiled(*arguments), case.typed(*doubled(arguments)))


def test_inductor_with_strided_input(device):
    def model(plain, learnable):
        return lambda x, alpha, lam: plain(learnable(x.T, alpha, lam)) * 2

    case = CASES["learnable"]
    compiled = torch.compile(model(generated.ralu, case.ours), fullgraph=True)
    assert_matches(compiled, model(CASES["plain"].typed, case.typed), case.arguments(device))


@each_function
def test_only_parameter_gradients_keep_the_kernels(case, device):
    graphs = []

    def record(graph, _):
        graphs.append(graph.code)
        return graph

    backend = aot_autograd(fw_compiler=record, bw_compiler=record)
    torch.compile(case.ours, backend=backend)(*case.arguments(device)).sum().backward()
    opaque = bool(case.parameter_shapes) and engine_name(device) != "torch"
    assert ["symact_" in code for code in graphs] == [opaque, opaque]


@pytest.mark.parametrize(("name", "inputs"), [("smelu", 1), ("clamped_swiglu", 2)])
def test_compiled_backward_keeps_only_the_inputs(name, inputs, device):
    arguments, kept = CASES["gated"].arguments(device)[:inputs], []
    compiled = torch.compile(getattr(generated, name), backend="aot_eager_decomp_partition")
    with torch.autograd.graph.saved_tensors_hooks(lambda t: kept.append(t) or t, lambda t: t):
        compiled(*arguments)
    assert {t.data_ptr() for t in kept if t.ndim} == {t.data_ptr() for t in arguments}


def test_classes_do_not_share_a_recompile_limit():
    modules = [generated.RaLU(), generated.ReLU2(), generated.RaGLU(2, 2), generated.SwiGLU(2, 2)]
    with torch._dynamo.config.patch(recompile_limit=1), torch.no_grad():
        for module in modules:
            x = torch.randn(2)
            assert_near(torch.compile(module, backend="eager", fullgraph=True)(x), module(x))


@each_function
def test_operators_keep_their_promises(case, device):
    arguments = [a.detach() for a in case.arguments(device)]
    arguments[0] = arguments[0].T.contiguous().T
    inputs, parameters = arguments[: case.inputs], arguments[case.inputs :]
    layout = "gate_first" if case is CASES["packed"] else None
    call, tensors = checked(formula_of(case.ours), inputs, parameters, (), -1, layout)
    described, checks = library._flattened(call, tensors), ("test_schema", "test_faketensor")
    torch.library.opcheck(library._FORWARD, described, test_utils=checks)
    grad, needed = torch.randn_like(case.ours(*arguments)), [True] * len(tensors)
    torch.library.opcheck(library._BACKWARD, (grad, needed, *described), test_utils=checks)


def test_default_numbers_under_dynamic_shapes(backend, device):
    compiled = torch.compile(generated.rani, backend=backend, fullgraph=True, dynamic=True)
    x, alpha, _ = CASES["learnable"].arguments(device)
    assert_matches(compiled, rani, [x])
    assert_matches(compiled, rani, [x, alpha])


def test_compiled_with_numbers_settings_and_one_tensor_twice(backend, device):
    def ours(x, lam, b):
        return generated.squareplus(generated.rani(generated.raglu(x, x), 2.0, lam), b)

    def typed(x, lam, b):
        y = rani(CASES["gated"].typed(x, x), 2.0, lam)
        return (y + (y**2 + b).sqrt()) / 2

    compiled = torch.compile(ours, backend=backend, fullgraph=True)
    x, _, lam = CASES["learnable"].arguments(device)
    for b in (4.0, 2.5, 1.5):
        assert_matches(lambda *a, b=b: compiled(*a, b), lambda *a, b=b: typed(*a, b), [x, lam])


@each_function
def test_func_inside_compile(case, backend, device):
    def per_sample(f, *arguments):
        axes = (0,) * case.inputs + (None,) * len(case.parameter_shapes)
        gradient = func.grad(lambda *a: f(*a).sum(), tuple(range(len(arguments))))
        return func.vmap(gradient, axes)(*arguments)

    arguments = [a.detach() for a in case.arguments(device)]
    compiled = torch.compile(per_sample, backend=backend, fullgraph=True)
    assert_near(compiled(case.ours, *arguments), per_sample(case.typed, *doubled(arguments)), 1e-4)


def test_compiled_autograd_of_an_eager_forward(device):
    case = CASES["learnable"]
    arguments = case.arguments(device)
    loss = case.ours(*arguments).sum()
    with torch._dynamo.compiled_autograd._enable(torch.compile(backend="eager", fullgraph=True)):
        loss.backward()
    exact = doubled(arguments)
    assert_near([a.grad for a in arguments], torch.autograd.grad(case.typed(*exact).sum(), exact))


@needs_gpu
@each_module
def test_compiled_cuda_graphs(case, device):
    model = case.model(device)
    compiled = torch.compile(model, mode="reduce-overhead", fullgraph=True)
    skipped = torch._dynamo.utils.counters["inductor"]["cudagraph_skips"]
    for _ in range(4):
        torch.compiler.cudagraph_mark_step_begin()
        assert_model_matches(case, compiled, model, torch.randn(3, 8, device=device))
    assert torch._dynamo.utils.counters["inductor"]["cudagraph_skips"] == skipped


@needs_gpu
@each_function
def test_captured_cuda_graph(case, device):
    graphed = torch.cuda.make_graphed_callables(case.ours, tuple(case.arguments(device)))
    assert_matches(graphed, case.typed, case.arguments(device))


@each_module
@pytest.mark.parametrize("strict", [False, True])
def test_export(case, strict, device):
    model, x = case.model(device), torch.randn(3, 8, device=device)
    program = torch.export.export(model, (x,), dynamic_shapes=BATCH, strict=strict)
    assert "symact_" not in program.graph_module.code
    saved = io.BytesIO()
    torch.export.save(program, saved)
    loaded = torch.export.load(saved).module()
    assert_model_matches(case, loaded, loaded, torch.randn(5, 8, device=device), 1e-4)


def test_export_for_inference_leaves_the_derivatives_out(device):
    case, x = CASES["grouped"], torch.randn(3, 8, device=device)
    model = case.model(device)
    whole = torch.export.export(model, (x,))
    with torch.no_grad():
        lean = torch.export.export(model, (x,))
    assert torch.equal(lean.module()(x), whole.module()(x))
    assert len(lean.graph.nodes) < len(whole.graph.nodes)


def in_onnxruntime(model, example, x):
    onnxruntime = pytest.importorskip("onnxruntime")
    pytest.importorskip("onnxscript")
    program = torch.onnx.export(model.eval(), (example,), dynamic_shapes=BATCH, verbose=False)
    session = onnxruntime.InferenceSession(
        program.model_proto.SerializeToString(), providers=["CPUExecutionProvider"]
    )
    return torch.from_numpy(session.run(None, {session.get_inputs()[0].name: x.numpy()})[0])


@each_module
def test_onnx(case):
    model, x = case.model("cpu"), torch.randn(5, 8)
    expected = case.typed_model(*doubled([x, *model.parameters()]))
    assert_near(in_onnxruntime(model, torch.randn(3, 8), x), expected)


def test_onnx_is_accurate_near_zero_and_far_from_it():
    x = torch.tensor([-1e-8, -1e-4, -100.0, 1e-20, 100.0, 1e30])
    y = in_onnxruntime(generated.RANI(), x, x)
    torch.testing.assert_close(y.double(), rani(x.double()), rtol=1e-6, atol=0)


@each_module
@pytest.mark.filterwarnings("error::torch.jit.TracerWarning")
@pytest.mark.parametrize(
    "trace",
    [torch.jit.trace, lambda m, x: torch.fx.symbolic_trace(m), lambda m, x: make_fx(m)(x)],
    ids=["jit", "fx", "make_fx"],
)
def test_tracing(case, trace, device):
    model = case.model(device)
    traced = trace(model, torch.randn(3, 8, device=device))
    assert_model_matches(case, traced, model, torch.randn(3, 8, device=device), 1e-4)


class Untraceable(torch.nn.Module):
    """RANI as it would be had the generator found no forward that is safe to differentiate."""

    formula = replace(formula_of("rani"), traceable=None)

    def forward(self, x, alpha, lam):
        return apply(self.formula, (x,), (alpha, lam), (), -1)


def test_export_without_a_traceable_forward(device):
    def two_orders(f, arguments):
        grads = torch.autograd.grad(f(*arguments).square().sum(), arguments, create_graph=True)
        return grads, value_and_gradients(grads[0], arguments)

    x, *parameters = arguments = CASES["learnable"].arguments(device)
    exported = torch.export.export(Untraceable(), tuple(arguments)).module()
    assert_near(two_orders(exported, arguments), two_orders(rani, doubled(arguments)), 1e-4)

    edges = torch.tensor([torch.inf, -torch.inf, torch.nan, 3e38], device=device).repeat(3, 4)
    expected = generated.rani(edges, *parameters)
    torch.testing.assert_close(exported(edges, *parameters), expected, equal_nan=True)
