"""A potential written in Python, for Ergon to train:

python potential.py energy.pt
ergon train data.csv --potential energy.pt -o model.pt
"""

import sys

import torch


class Energy(torch.nn.Module):
    def __init__(self, columns: int) -> None:
        super().__init__()
        self.hidden = torch.nn.Linear(columns, 64)
        self.output = torch.nn.Linear(64, 1)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        correction: torch.Tensor = self.output(torch.sin(4 * self.hidden(x))).squeeze(1)
        # The quadratic makes exp(−E) integrable.
        return correction + x.square().sum(1) / 2


if __name__ == "__main__":
    torch.manual_seed(0)
    torch.jit.save(torch.jit.script(Energy(columns=2)), sys.argv[1])
