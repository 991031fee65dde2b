"""A training step of a transformer the size of GPT-2."""

from functools import partial

import torch
import torch.nn.functional as F
from torch import nn

from . import plain
from .timing import DEVICE, wall_times

LAYERS, DEPTH, HEADS, VOCABULARY, BATCH, LENGTH = 12, 768, 12, 50304, 16, 1024
HEADING = f"""GPT-2 size, {BATCH} x {LENGTH} tokens, bfloat16 autocast, fused AdamW

| Activation | MLP | Layers | Step, ms | Peak memory, GiB |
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


def case(name, is_plain, is_compiled):
    def make_layer():
        """Every layer reuses the code compiled for the first."""
        layer = Layer(name, is_plain)
        if is_compiled:
            layer.compile(fullgraph=True, dynamic=False)
        return layer

    autocast = partial(torch.autocast, DEVICE, torch.bfloat16)
    with torch.device(DEVICE):
        layer, x = make_layer(), torch.randn(BATCH, LENGTH, DEPTH, requires_grad=True)
    with autocast():
        y = layer(x)
    y.backward(torch.ones_like(y))

    def measure():
        before = torch.cuda.memory_allocated()
        with torch.device(DEVICE):
            model, tokens = Transformer(make_layer), torch.randint(VOCABULARY, (BATCH, LENGTH + 1))
        optimizer, losses = torch.optim.AdamW(model.parameters(), 1e-4, fused=True), []

        def step():
            with autocast():
                loss = model(tokens)
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            losses.append(loss.detach())

        step()
        torch.cuda.reset_peak_memory_stats()
        (time,) = wall_times([step], rounds=3, calls=3)
        peak = (torch.cuda.max_memory_allocated() - before) / 2**30
        assert losses[-1] < losses[0]
        kind = f"{'plain' if is_plain else 'ours'} | {'compiled' if is_compiled else 'eager'}"
        return f"| {name} | {kind} | {time / 1000:.1f} | {peak:.1f} |"

    return measure


CASES = [
    partial(case, name, is_plain, is_compiled)
    for name in ("kat", "xielu", "raglu")
    for is_compiled in (False, True)
    for is_plain in (True, False)
]
