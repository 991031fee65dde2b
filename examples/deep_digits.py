"""Train 32 layers of RANI on scikit-learn's digits, with no normalisation and no skip connection.

`init_rani_network` makes that possible: it keeps each layer near mean 0 and variance 1.
"""

from argparse import ArgumentParser

import torch
from sklearn.datasets import load_digits
from torch import Tensor, nn

from symact.generated import RANI, init_rani_network

DEPTH, BATCH, HELD_OUT = 32, 64, 360


def digits() -> tuple[Tensor, Tensor]:
    """Shuffled, and scaled to mean 0 and variance 1 by the statistics of the training images."""
    pixels, labels = map(torch.tensor, load_digits(return_X_y=True))
    order = torch.randperm(len(labels), generator=torch.Generator().manual_seed(0))
    pixels, labels = pixels[order].float(), labels[order]
    centred = pixels - pixels[HELD_OUT:].mean(0)
    return centred / centred[HELD_OUT:].std(), labels


def network(width: int) -> nn.Sequential:
    layers = [(nn.Linear(width if i else 64, width), RANI()) for i in range(DEPTH)]
    model = nn.Sequential(*(module for pair in layers for module in pair), nn.Linear(width, 10))
    init_rani_network(model)
    return model


def train(model: nn.Module, pixels: Tensor, labels: Tensor, epochs: int) -> None:
    # A change to alpha or lam moves every unit of a layer at once, so they learn more slowly.
    constants = [p for m in model.modules() if isinstance(m, RANI) for p in m.parameters()]
    weights = [p for m in model.modules() if isinstance(m, nn.Linear) for p in m.parameters()]
    groups = [{"params": weights, "lr": 1e-3}, {"params": constants, "lr": 1e-5}]
    optimizer = torch.optim.SGD(groups, momentum=0.9)
    for _ in range(epochs):
        for batch in torch.randperm(len(labels)).split(BATCH):
            loss = nn.functional.cross_entropy(model(pixels[batch]), labels[batch])
            if not loss.isfinite():
                raise SystemExit("the loss is not finite")
            optimizer.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(weights, 5.0)
            optimizer.step()


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    for name, default in (("seeds", 5), ("width", 512), ("epochs", 5)):
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    device = "cuda" if torch.cuda.is_available() else "cpu"
    pixels, labels = (tensor.to(device) for tensor in digits())
    for seed in range(options.seeds):
        torch.manual_seed(seed)
        model = network(options.width).to(device)
        train(model, pixels[HELD_OUT:], labels[HELD_OUT:], options.epochs)
        with torch.no_grad():
            right = model(pixels[:HELD_OUT]).argmax(1) == labels[:HELD_OUT]
        print(f"seed {seed}: {right.float().mean():.1%} of {HELD_OUT} held-out digits")


if __name__ == "__main__":
    main()
