"""Fits a pair potential to Morse's in PyTorch, and writes it to potential.onnx for main.cpp."""

import torch
from torch import nn

CUTOFF = 3.0


class Potential(nn.Module):  # type: ignore[misc]
    """The energy of any number of atoms, from their positions as (atoms, 3)."""

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("centres", torch.linspace(0.5, CUTOFF, 16))
        self.net = nn.Sequential(nn.Linear(16, 16), nn.SiLU(), nn.Linear(16, 1))

    def pair_energy(self, r: torch.Tensor) -> torch.Tensor:
        basis = torch.exp(-8 * (r[..., None] - self.centres) ** 2)
        fade = (1 - (r / CUTOFF) ** 2).clamp(min=0) ** 3
        return self.net(basis).squeeze(-1) * fade

    def forward(self, positions: torch.Tensor) -> torch.Tensor:
        squares = (positions[:, None] - positions[None]).square().sum(-1)
        # An atom is put beyond the cutoff from itself, where the square root has a finite slope.
        r = (squares + CUTOFF**2 * torch.eye(positions.shape[0])).sqrt()
        return self.pair_energy(r).sum() / 2


def main() -> None:
    torch.manual_seed(0)
    potential = Potential()
    r = torch.linspace(0.5, CUTOFF, 256)
    morse = (1 - torch.exp(-3 * (r - 1))) ** 2 - 1
    optimizer = torch.optim.Adam(potential.parameters(), lr=0.01)
    for _ in range(3000):
        optimizer.zero_grad()
        loss = (potential.pair_energy(r) - morse).square().mean()
        loss.backward()
        optimizer.step()
    print(f"mean squared error {loss.item():.1e}")
    torch.onnx.export(
        potential.eval(),
        (torch.rand(5, 3),),
        "potential.onnx",
        input_names=["positions"],
        output_names=["energy"],
        dynamic_axes={"positions": {0: "atoms"}},
        dynamo=False,  # the newer exporter would also store the paths of its source files
    )


if __name__ == "__main__":
    main()
