"""`patch` and `register_with_transformers`, on small models built from their configs."""

import copy
import pickle

import pytest
import sympy
import torch
from torch import nn

from symact import activation, build
from symact.generated import KAT, MLP, RANI, GatedMLP, patch, register_with_transformers, use_engine

transformers = pytest.importorskip("transformers")

SIZES = {
    "vocab_size": 32,
    "hidden_size": 16,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
    "head_dim": 8,
    "initializer_range": 0.3,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
}


@pytest.fixture(autouse=True)
def seeded_and_without_compiling_for_the_cpu(device):
    torch.manual_seed(0)
    with use_engine("triton" if device.type == "cuda" else "torch"):
        yield


@pytest.fixture
def registered():
    tables = transformers.activations
    before = dict(tables.ACT2CLS)
    yield register_with_transformers()
    for name in tables.ACT2CLS.keys() - before.keys():
        del tables.ACT2CLS[name], tables.ACT2FN[name]


def small(family, **options):
    config = transformers.AutoConfig.for_model(family, **SIZES, **options)
    return transformers.AutoModelForCausalLM.from_config(config).float()


def tokens(device):
    return torch.arange(1, 15, device=device).view(2, 7)


@pytest.mark.parametrize(
    ("family", "options", "block", "name"),
    [
        ("llama", {}, GatedMLP, "swiglu"),
        ("llama", {"hidden_act": "gelu", "mlp_bias": True}, GatedMLP, "geglu"),
        ("llama", {"hidden_act": "relu2"}, GatedMLP, "relu2"),
        ("apertus", {}, MLP, "xielu"),
        ("nemotron", {}, MLP, "relu2"),
    ],
)
def test_patch_keeps_weights_logits_and_gradients(device, family, options, block, name):
    model = small(family, **options).to(device)
    other, before = copy.deepcopy(model), model.state_dict(keep_vars=True)
    assert patch(model) == 2
    assert patch(model) == 0
    for layer, untouched in zip(model.model.layers, other.model.layers, strict=True):
        assert type(layer.mlp) is block and layer.mlp.act_fn._formula.spec.name == name
        assert type(untouched.mlp).__module__.startswith("transformers")
    after = model.state_dict(keep_vars=True)
    assert list(after) == list(before) and all(after[key] is before[key] for key in before)

    ours, theirs = (m(tokens(device), labels=tokens(device)) for m in (model, other))
    torch.testing.assert_close(ours.logits, theirs.logits)
    (ours.loss + theirs.loss).backward()
    for found, expected in zip(model.parameters(), other.parameters(), strict=True):
        torch.testing.assert_close(found.grad, expected.grad)


def test_patched_checkpoint_loads_without_us(device, tmp_path):
    model = small("apertus").to(device)
    with torch.no_grad():
        model.model.layers[1].mlp.act_fn.alpha_p.fill_(1.5)
    patch(model)
    model.save_pretrained(tmp_path)
    loaded = transformers.AutoModelForCausalLM.from_pretrained(tmp_path, dtype=torch.float32)
    loaded = loaded.to(device, torch.float32)
    torch.testing.assert_close(loaded(tokens(device)).logits, model(tokens(device)).logits)


def test_patch_on_the_meta_device_and_in_inference_mode():
    with torch.device("meta"):
        assert patch(small("apertus")) == 2
    with torch.inference_mode():
        assert patch(small("apertus")) == 2


def test_patch_finds_a_users_activation_by_what_it_computes(monkeypatch, tmp_path):
    @activation
    def silu(gate, val):
        return gate * val

    @activation
    def mine(gate, val):
        inner = sympy.sqrt(2 / sympy.pi) * (gate + 0.044715 * gate**3)
        return gate * (1 + sympy.tanh(inner)) / 2 * val

    monkeypatch.setenv("SYMACT_CACHE", str(tmp_path))
    package, model = build(silu, mine, backends=["torch"]), small("gemma")
    expected = model(tokens("cpu")).logits
    assert package.patch(small("llama")) == 0 and patch(model) == 0
    assert package.patch(model) == 2
    torch.testing.assert_close(model(tokens("cpu")).logits, expected)


class Gated(nn.Module):
    def __init__(self, act_fn):
        super().__init__()
        self.gate_proj, self.up_proj, self.down_proj = (nn.Linear(4, 4) for _ in range(3))
        self.act_fn = act_fn

    def forward(self, x):
        return self.down_proj(self.up_proj(x) * self.act_fn(self.gate_proj(x)))


class Scaled(Gated):
    def forward(self, x):
        return 2 * super().forward(x)


class Dropping(Gated):
    def forward(self, x):
        return nn.functional.dropout(super().forward(x)) if self.training else super().forward(x)


class Swapped(Gated):
    def forward(self, x):
        return self.down_proj(self.act_fn(self.up_proj(x)) * self.gate_proj(x))


class Capped(nn.Module):
    def forward(self, x):
        return nn.functional.silu(x).clamp(max=100)


class StraightThrough(nn.Module):
    def forward(self, x):
        return x + (nn.functional.silu(x) - x).detach()


def test_patch_leaves_whatever_differs():
    hooked = nn.SiLU()
    hooked.register_forward_hook(lambda *_: None)
    others = [nn.GELU("tanh"), Capped(), StraightThrough(), nn.RReLU(), nn.PReLU(), hooked]
    model = nn.ModuleList(
        [*map(Gated, others), *(c(nn.SiLU()) for c in (Scaled, Dropping, Swapped))]
    )
    assert patch(model.eval()) == 0
    assert patch(Gated(nn.SiLU(inplace=True))) == 1


def test_registered_activation_saves_and_loads(registered, device, tmp_path):
    assert {"rani", "symact.generated.relu2"} <= set(registered)
    assert not {"relu2", "xielu", "raglu"} & set(registered)
    assert register_with_transformers() == registered
    model = small("llama", hidden_act="rani").to(device)
    first, second = (layer.mlp.act_fn for layer in model.model.layers)
    assert isinstance(first, RANI) and first.alpha is not second.alpha
    with torch.no_grad():
        second.alpha.fill_(0.25)
    expected = model(tokens(device)).logits
    model.save_pretrained(tmp_path)
    loaded = transformers.AutoModelForCausalLM.from_pretrained(tmp_path).to(device)
    assert loaded.model.layers[1].mlp.act_fn.alpha.item() == 0.25
    assert torch.equal(loaded(tokens(device)).logits, expected)
    assert torch.equal(pickle.loads(pickle.dumps(model))(tokens(device)).logits, expected)
    assert patch(loaded) == 2
    torch.testing.assert_close(loaded(tokens(device)).logits, expected)


def test_parameters_that_a_checkpoint_lacks_start_at_their_defaults(registered, tmp_path):
    small("llama").save_pretrained(tmp_path)
    loaded = transformers.AutoModelForCausalLM.from_pretrained(tmp_path, hidden_act="kat")
    for layer in loaded.model.layers:
        torch.testing.assert_close(layer.mlp.act_fn.state_dict(), KAT().state_dict())
