"""A training step of a transformer the size of GPT-2."""

from functools import partial

import torch
import torch.nn.functional as F
from torch import nn

from . import plain
from .timing import DEVICE, wall_times

LAYERS, DEPTH, HEADS, VOCABULARY, BATCH, LENGTH = 12, 768, 12, 50304, 16, 1024
HEADING = f"""GPT-2 size, {BATCH} x {LENGTH} tokens, bfloat16 autocast, fused AdamW: ms, GiB

| Activation | Plain, eager | Ours, eager | Plain, compiled | Ours, compiled |
|---|---|---|---|---|"""


class Layer(nn.Module):
    def __init__(self, name, is_plain):
        super().__init__()
        self.first_norm, self.second_norm = nn.LayerNorm(DEPTH), nn.LayerNorm(DEPTH)
        self.qkv, self.mix = nn.Linear(DEPTH, 3 * DEPTH), nn.Linear(DEPTH, DEPTH)
        # A gated MLP is narrower, so that all have as many weights.
        block = plain.block(name, DEPTH, DEPTH * 8 // 3 if name in plain.GATED else DEPTH * 4)
        self.mlp = plain.OrdinaryMLP(block, name, True) if is_plain else block

    def forward(self, x):
        heads = self.qkv(self.first_norm(x)).unflatten(-1, (3, HEADS, -1)).transpose(1, 3)
        attended = F.scaled_dot_product_attention(*heads.unbind(2), is_causal=True)
        x = x + self.mix(attended.transpose(1, 2).flatten(2))
        return x + self.mlp(self.second_norm(x))


class Transformer(nn.Module):
    def __init__(self, make_layer):
        super().__init__()
        self.words = nn.Parameter(0.02 * torch.randn(VOCABULARY, DEPTH))
        self.places = nn.Parameter(0.02 * torch.randn(LENGTH, DEPTH))
        self.layers = nn.Sequential(*(make_layer() for _ in range(LAYERS)), nn.LayerNorm(DEPTH))

    def forward(self, tokens):
        x = self.layers(F.embedding(tokens[:, :-1], self.words) + self.places)
        return F.cross_entropy(F.linear(x, self.words).flatten(0, 1), tokens[:, 1:].flatten())


def _autocast():
    return torch.autocast(DEVICE, torch.bfloat16)


def _layer(name, is_plain, is_compiled):
    """Every layer reuses the code compiled for the first."""
    layer = Layer(name, is_plain)
    if is_compiled:
        layer.compile(fullgraph=True, dynamic=False)
    return layer


def _trainer(make_layer):
    """A training step, and the GiB that it takes with its model and its optimizer."""
    before = torch.cuda.memory_allocated()
    with torch.device(DEVICE):
        model, tokens = Transformer(make_layer), torch.randint(VOCABULARY, (BATCH, LENGTH + 1))
    optimizer = torch.optim.AdamW(model.parameters(), 1e-4, fused=True)

    def step():
        with _autocast():
            loss = model(tokens)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return loss.detach()

    first = step()
    torch.cuda.reset_peak_memory_stats()
    assert step() < first
    return step, (torch.cuda.max_memory_allocated() - before) / 2**30


def case(name):
    kinds = [(True, False), (False, False), (True, True), (False, True)]
    makers = [partial(_layer, name, *kind) for kind in kinds]
    for make_layer in makers:
        with torch.device(DEVICE):
            layer, x = make_layer(), torch.randn(BATCH, LENGTH, DEPTH, requires_grad=True)
        with _autocast():
            y = layer(x)
        y.backward(torch.ones_like(y))

    def measure():
        steps, peaks = zip(*map(_trainer, makers), strict=True)
        times = wall_times(steps, rounds=5, calls=2)
        cells = [f"{time / 1000:.1f}, {peak:.1f}" for time, peak in zip(times, peaks, strict=True)]
        return f"| {name} | {' | '.join(cells)} |"

    return measure


CASES = [partial(case, name) for name in ("raglu", "xielu", "kat")]
