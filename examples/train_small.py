"""Train a small classifier with RaGLU and RANI on three spirals, on the GPU if there is one."""

import torch
from torch import Tensor, nn

from symact.generated import RANI, RaGLU, engine_name


def spirals(count: int, arms: int = 3) -> tuple[Tensor, Tensor]:
    radius, labels = torch.rand(count), torch.randint(arms, (count,))
    angle = 2 * torch.pi * (radius + labels / arms) + 0.15 * torch.randn(count)
    return 3 * radius[:, None] * torch.stack([angle.cos(), angle.sin()], 1), labels


def main() -> None:
    torch.manual_seed(0)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    print(f"Device: {device}. Engine: {engine_name(device)}.")

    activation = RANI()
    model = nn.Sequential(RaGLU(2, 64), nn.Linear(64, 64), activation, nn.Linear(64, 3)).to(device)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    for step in range(301):
        points, labels = (tensor.to(device) for tensor in spirals(256))
        loss = nn.functional.cross_entropy(model(points), labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step % 50 == 0:
            print(f"step {step:3}  loss {loss.item():.4f}")

    points, labels = (tensor.to(device) for tensor in spirals(4096))
    accuracy = (model(points).argmax(1) == labels).float().mean()
    print(f"Accuracy on new points: {accuracy:.1%}")
    print(f"RANI learned alpha = {activation.alpha.item():.3f}, lam = {activation.lam.item():.3f}")


if __name__ == "__main__":
    main()
