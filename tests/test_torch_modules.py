"""The classes: construction, checkpoints, other libraries' interfaces, `init_network`, `swap`."""

import copy
import pickle

import pytest
import torch
import torch_cases as typed
from torch import nn
from torch_cases import (
    assert_model_matches,
    assert_near,
    each_module,
    value_and_gradients,
)

from symact import generated
from symact.generated import KAT, RANI, XIELU, RaGLU, RaLU, RationalB, Snake, init_network, swap
from symact.generated._specs import SPECS


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def shapes(module):
    return {name: tuple(tensor.shape) for name, tensor in module.state_dict().items()}


@pytest.mark.parametrize("spec", SPECS.values(), ids=list(SPECS))
def test_each_class_computes_its_function(spec, device):
    function, layer = getattr(generated, spec.name), getattr(generated, spec.class_name)
    x = torch.randn(2, 8, device=device)
    if len(spec.inputs) == 1:
        assert_near(layer(device=device)(x), function(x))
    else:
        module = layer(8, 3, device=device)
        assert_near(module(x), function(*module.proj(x).chunk(2, -1)))


@each_module
@pytest.mark.parametrize("clone", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
def test_copies(case, clone, device):
    model, x = case.model(device), torch.randn(3, 8, device=device)
    twin = clone(model)
    assert torch.equal(twin(x), model(x))
    assert_model_matches(case, twin, twin, x)


@each_module
def test_safetensors(case, device, tmp_path):
    safetensors = pytest.importorskip("safetensors.torch")
    saved, loaded, x = case.model(device), case.model(device), torch.randn(3, 8, device=device)
    safetensors.save_model(saved, tmp_path / "model.safetensors")
    safetensors.load_model(loaded, tmp_path / "model.safetensors")
    assert torch.equal(loaded(x), saved(x))


@each_module
def test_meta(case, device):
    with torch.device("meta"):
        model = nn.Sequential(nn.Linear(8, 16), case.module())
        y = model(torch.empty(3, 8))
    y.sum().backward()
    assert y.is_meta and y.shape == (3, 16) and repr(model)
    model.zero_grad()
    for module in model.to_empty(device=device).modules():
        if hasattr(module, "reset_parameters"):
            module.reset_parameters()
    for name, expected in case.module().named_parameters(recurse=False):
        assert torch.equal(getattr(model[1], name).cpu(), expected)
    x = torch.randn(3, 8, device=device)
    assert_near(model(x), case.typed_model(*typed.doubled([x, *model.parameters()])))


@each_module
def test_functional_call(case, device):
    model, other = case.model(device), case.model(device)

    def run(x):
        return torch.func.functional_call(model, dict(other.named_parameters()), x)

    assert_model_matches(case, run, other, torch.randn(3, 8, device=device))


def test_a_parametrised_parameter():
    module, x = RANI(), torch.randn(5)
    nn.utils.parametrize.register_parametrization(module, "alpha", nn.Softplus())
    alpha = nn.functional.softplus(torch.tensor(1.6733))
    assert_near(module(x), typed.rani(x, alpha))


def test_initial_values():
    module = RANI([1.0, 2.0], 0.7, num_groups=2, dtype=torch.float64)
    with torch.no_grad():
        module.alpha.zero_()
    module.reset_parameters()
    assert (module.alpha.tolist(), module.lam.tolist()) == ([1.0, 2.0], [0.7, 0.7])
    assert RANI(lam=2.0, init="self_normalizing").lam.item() == 2.0
    frozen = RANI(learnable=False)
    assert not list(frozen.parameters()) and shapes(frozen) == shapes(RANI())


def test_parameters_are_float32_whatever_the_default_dtype():
    torch.set_default_dtype(torch.bfloat16)
    try:
        assert RANI().alpha.dtype == torch.float32
    finally:
        torch.set_default_dtype(torch.float32)


def test_a_setting_may_change_and_is_not_stored():
    module = generated.Squareplus(b=1)
    module.b = 16.0
    assert module(torch.zeros(())).item() == pytest.approx(2.0) and not module.state_dict()


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda: Snake(64), TypeError, "positional"),
        (lambda: RANI(init="gelu"), ValueError, "no preset 'gelu'; it has 'self_normalizing'"),
        (lambda: RANI([1.0, 2.0]), ValueError, "2 groups, but num_groups is 1"),
        (lambda: RANI(num_groups=0), ValueError, "num_groups"),
        (lambda: RANI(dtype=torch.int32), TypeError, "dtype must be"),
        (lambda: KAT()(torch.ones(2, 12)), ValueError, "8 groups do not divide"),
        (lambda: generated.Squareplus(b=0), ValueError, "b must be positive"),
        (lambda: RaGLU(4), TypeError, "either in_features and out_features"),
        (lambda: RaGLU(4, 4, gate=nn.Identity()), TypeError, "either in_features"),
        (lambda: RANI(num_groups=2).load_state_dict(RANI().state_dict()), RuntimeError, "size"),
        (lambda: torch.jit.script(nn.Sequential(RaLU())), TypeError, "use torch.jit.trace"),
        (lambda: generated.lecun_normal_(torch.ones(3)), ValueError, "at least 2 axes"),
        (lambda: swap(nn.Sequential(), nn.GELU, RANI()), TypeError, "a module each time"),
        (lambda: swap(nn.GELU(), nn.GELU, RANI), ValueError, "itself a GELU"),
    ],
)
def test_mistakes(mistake, error, message):
    with pytest.raises(error, match=message):
        mistake()


def test_the_raglu_interface():
    assert generated.fused_pure_rational is generated.ralu
    assert generated.fused_pure_rational_glu is generated.raglu
    assert shapes(RaGLU(4, 3, False)) == {"proj.weight": (6, 4)}
    gate, val, x = nn.Conv1d(2, 3, 1), nn.Conv1d(2, 3, 1), torch.randn(1, 2, 5)
    assert_near(RaGLU(gate=gate, val=val)(x), typed.raglu(gate(x), val(x)))


def test_checkpoints_move_to_and_from_rani():
    rani = pytest.importorskip("rani")
    ours, theirs, x = RANI(), rani.RANI(2.0, 0.7), torch.randn(20)
    ours.load_state_dict(theirs.state_dict())
    assert_near(ours(x), theirs(x))
    theirs.load_state_dict(RANI(3.0, 0.2).state_dict())
    assert_near(generated.rani(x, 3.0, 0.2), theirs(x))
    assert_near(generated.rani(x), rani.rani(x))
    assert repr(RANI()) == repr(rani.RANI())
    assert set(rani.__all__) <= set(generated.__all__)


@pytest.mark.parametrize(
    ("module", "stored"),
    [
        (generated.RationalA, {"numerator": (6,), "denominator": (4,)}),
        (RationalB, {"numerator": (6,), "denominator": (4,)}),
        (generated.RationalC, {"numerator": (6,), "denominator": (5,)}),
        (KAT, {"weight_numerator": (1, 6), "weight_denominator": (8, 4)}),
        (XIELU, {"alpha_p": (1,), "alpha_n": (1,), "beta": (), "eps": ()}),
        (generated.StarReLU, {"scale": (1,), "bias": (1,)}),
        (generated.PolyReLU, {"weight": (3,), "bias": (1,)}),
        (lambda: Snake(num_groups=4), {"alpha": (1, 4, 1)}),
    ],
)
def test_state_dicts_of_other_libraries(module, stored):
    module = module()
    assert shapes(module) == stored
    for axes in [(), (1,)]:
        saved = {name: torch.rand(shape + axes) for name, shape in stored.items()}
        module.load_state_dict(saved)
        assert all(torch.equal(getattr(module, n).flatten(), t.flatten()) for n, t in saved.items())


def test_xielu_is_that_of_transformers(device):
    activations = pytest.importorskip("transformers.activations")
    ours, x = XIELU(device=device), 3 * torch.randn(1000, device=device)
    assert_near(ours(x), activations.XIELUActivation(dtype=torch.float32).to(device)(x))
    theirs = activations.XIELUActivation(1.3, 0.9, 0.25, dtype=torch.float64).to(device)
    ours.load_state_dict(theirs.state_dict())
    exact = x.double().requires_grad_()
    assert_near(
        value_and_gradients(ours(x.requires_grad_()), [x, *ours.parameters()]),
        value_and_gradients(theirs(exact), [exact, *theirs.parameters()]),
    )


@pytest.mark.parametrize("rational", [generated.RationalA, RationalB, generated.RationalC, KAT])
def test_a_rational_that_starts_as_the_identity_learns_its_denominator(rational, device):
    module = rational(init="identity", device=device)
    x = torch.linspace(-3, 3, 64, device=device).reshape(8, 8)
    assert_near(module(x), x)
    denominator = list(module.parameters())[1]
    optimizer = torch.optim.Adam([denominator], lr=0.02)
    for _ in range(200):
        optimizer.zero_grad()
        loss = (module(x) - x.tanh()).square().mean()
        loss.backward()
        optimizer.step()
    assert loss < 0.02 * (x - x.tanh()).square().mean()


@pytest.mark.parametrize(
    ("layer", "shape"),
    [
        (nn.Linear(256, 128), (64, 256)),
        (nn.Conv1d(32, 64, 5), (8, 32, 50)),
        (nn.Conv2d(32, 64, 3, groups=2), (8, 32, 12, 12)),
        (nn.ConvTranspose1d(32, 64, 4, stride=2, padding=3), (8, 32, 50)),
        (nn.utils.parametrizations.weight_norm(nn.Conv1d(32, 64, 5)), (8, 32, 50)),
    ],
)
def test_init_network_keeps_the_variance(layer, shape):
    assert init_network(layer) is None
    assert layer(torch.randn(shape)).var().item() == pytest.approx(1, abs=0.1)
    assert not layer.bias.any()


def test_init_network_sets_only_untouched_activations():
    untouched = [RANI(), RANI(num_groups=3), RANI().bfloat16(), RANI(dtype=torch.float64)]
    chosen, other = RANI(2.0), XIELU()
    init_network(nn.Sequential(*untouched, chosen, other))
    for module in untouched:
        module.reset_parameters()
        assert_near(module.alpha, torch.full_like(module.alpha, 6.009355291546612), 1e-6)
        assert_near(module.lam, torch.full_like(module.lam, 0.275642436419465), 1e-6)
    assert chosen.alpha.item() == 2.0 and torch.equal(other.alpha_p, XIELU().alpha_p)


def test_swap(device):
    shared = nn.GELU()
    here = nn.Sequential(nn.Linear(4, 4), nn.Sequential(shared), nn.Linear(4, 4), shared, nn.ReLU())
    model = nn.ModuleList([here.to(device), nn.Linear(4, 4, device="meta"), nn.GELU()]).eval()
    assert swap(model, nn.GELU, RANI) == 3
    new = [here[1][0], here[3], model[2]]
    assert [module.alpha.device.type for module in new] == [device.type, device.type, "meta"]
    assert new[0] is not new[1] and not new[0].training and isinstance(here[4], nn.ReLU)
    assert swap(model, nn.GELU, RANI) == 0


def test_swap_holds_in_an_encoders_inference_path():
    layer = nn.TransformerEncoderLayer(8, 2, 16, 0.0, nn.GELU(), batch_first=True)
    encoder, x = nn.TransformerEncoder(layer, 1), torch.randn(2, 3, 8)
    padding = torch.tensor([[False, False, True], [False] * 3])
    assert swap(encoder, nn.GELU, RaLU) == 1
    expected = encoder(x, src_key_padding_mask=padding)
    with torch.no_grad():
        assert_near(encoder.eval()(x, src_key_padding_mask=padding), expected)
