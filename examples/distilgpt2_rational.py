"""Swap distilgpt2's GELUs for fitted rationals, then fine-tune only their coefficients.

Needs transformers and SciPy, and downloads the model. The text is Python's own language
reference, which comes with the interpreter; pass a file's path to use another.
"""

import sys
from pathlib import Path
from pydoc_data.topics import topics

import torch
from torch import Tensor, nn
from torch.nn.utils.parametrize import register_parametrization
from transformers import AutoModelForCausalLM, AutoTokenizer
from transformers.activations import NewGELUActivation

import symact
from symact.catalogue.rational import rational_b
from symact.generated import RationalB, swap

MODEL = "distilbert/distilgpt2"
LENGTH, HELD_OUT, STEPS, BATCH = 128, 32, 20, 2


class ByPower(nn.Module):
    """Adam takes steps of one size, and the coefficients of high powers need far smaller ones."""

    def __init__(self, powers: Tensor) -> None:
        super().__init__()
        self.scale = nn.Buffer(6.0**-powers)

    def forward(self, trained: Tensor) -> Tensor:
        return trained * self.scale

    def right_inverse(self, coefficients: Tensor) -> Tensor:
        return coefficients / self.scale


def passages(text: str) -> Tensor:
    """Rows of tokens, in a fixed random order."""
    tokens = torch.tensor(AutoTokenizer.from_pretrained(MODEL)(text, verbose=False).input_ids)
    rows = tokens[: len(tokens) // LENGTH * LENGTH].view(-1, LENGTH)
    if len(rows) < HELD_OUT + STEPS * BATCH:
        sys.exit(f"The text needs at least {(HELD_OUT + STEPS * BATCH) * LENGTH} tokens.")
    return rows[torch.randperm(len(rows), generator=torch.Generator().manual_seed(0))]


@torch.no_grad()
def perplexity(model: nn.Module, rows: Tensor) -> float:
    losses = [model(batch, labels=batch).loss for batch in rows.split(4)]
    return torch.stack(losses).mean().exp().item()


def inputs_of_each_gelu(model: nn.Module, rows: Tensor) -> list[Tensor]:
    seen: list[Tensor] = []
    gelus = [module for module in model.modules() if isinstance(module, NewGELUActivation)]
    hooks = [gelu.register_forward_pre_hook(lambda _, args: seen.append(args[0])) for gelu in gelus]
    model(rows)
    for hook in hooks:
        hook.remove()
    return seen


def fitted_rational(inputs: Tensor) -> RationalB:
    """The rational nearest to GELU where these inputs fall.

    The "gelu" preset is fitted on [-3, 3]. A trained model sends a few inputs as far as 40, and
    depends on them.
    """
    rational = RationalB(**symact.fit(rational_b, NewGELUActivation(), samples=inputs))
    register_parametrization(rational, "numerator", ByPower(torch.arange(0, 6)))
    register_parametrization(rational, "denominator", ByPower(torch.arange(1, 5)))
    return rational


def main() -> None:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    # Some topics repeat others, and no held-out passage may be trained on.
    paragraphs = dict.fromkeys(p for topic in topics.values() for p in topic.split("\n\n"))
    text = Path(sys.argv[1]).read_text() if sys.argv[1:] else " ".join(" ".join(paragraphs).split())
    rows = passages(text).to(device)
    held_out, training = rows[:HELD_OUT], rows[HELD_OUT:]
    model = AutoModelForCausalLM.from_pretrained(MODEL).to(device).eval().requires_grad_(False)
    before = perplexity(model, held_out)
    print(f"GELU:       perplexity {before:.2f}")

    rationals = map(fitted_rational, inputs_of_each_gelu(model, training[:8]))
    count = swap(model, NewGELUActivation, lambda: next(rationals))
    swapped = perplexity(model, held_out)
    print(f"{count} swapped:  perplexity {swapped:.2f} ({swapped / before - 1:+.2%})")

    coefficients = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimizer = torch.optim.Adam(coefficients, lr=1e-3)
    for batch in training.split(BATCH)[:STEPS]:
        optimizer.zero_grad()
        model(batch, labels=batch).loss.backward()
        optimizer.step()
    tuned, size = perplexity(model, held_out), sum(map(torch.numel, coefficients))
    print(f"fine-tuned: perplexity {tuned:.2f} ({tuned / before - 1:+.2%}), {size} coefficients")


if __name__ == "__main__":
    main()
