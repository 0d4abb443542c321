"""Print how many of Ergon's default training updates eager PyTorch makes in a second."""

import argparse
import itertools
import math

import torch
from timing import BOUND, CHAINS, COMPONENTS, JUMPS, MALA_STEPS, ROWS, TURNS, calls_a_second
from torch import Tensor
from torch.nn.functional import silu


class Training:
    def __init__(self, inputs: int, width: int, depth: int) -> None:
        shapes = itertools.pairwise([inputs] + [width] * depth)
        self.layers = [torch.nn.Linear(*shape) for shape in shapes]
        self.readout = (0.05 * torch.randn(width)).requires_grad_()
        self.weights = [self.readout, *(p for layer in self.layers for p in layer.parameters())]
        self.averages = [weight.detach().clone() for weight in self.weights]
        self.optimiser = torch.optim.AdamW(self.weights, betas=(0.9, 0.99), fused=True)
        self.rows = torch.randn(ROWS, inputs)
        self.shares = torch.ones(COMPONENTS) / COMPONENTS
        self.means = self.rows[:COMPONENTS]
        self.roots = torch.eye(inputs).repeat(COMPONENTS, 1, 1)
        self.factors = self.roots.permute(2, 1, 0).flatten(1)
        self.offsets = -self.means.T.flatten()
        self.turns = itertools.cycle(torch.randn(TURNS, CHAINS, inputs))
        self.step_size = 0.02

    def correction(self, x: Tensor) -> Tensor:
        waves, rest = self.layers[0](x).tensor_split([len(self.readout) // 4], dim=1)
        units = torch.cat([waves.sin(), silu(rest)], dim=1)
        for layer in self.layers[1:]:
            units = silu(layer(units))
        return BOUND * torch.tanh(units @ self.readout / BOUND)

    def evaluate(self, x: Tensor) -> tuple[Tensor, Tensor]:
        x = x.detach().requires_grad_()
        residuals = torch.addmm(self.offsets, x, self.factors).view(CHAINS, -1, COMPONENTS)
        log_terms = self.shares.log() - 0.5 * residuals.square().sum(1)
        energy = self.correction(x) - log_terms.logsumexp(1)
        return energy.detach(), torch.autograd.grad(energy.sum(), x)[0]

    @torch.no_grad()
    def jump(self, x: Tensor) -> Tensor:
        chosen = self.shares.multinomial(JUMPS * CHAINS, replacement=True)
        noise = torch.randn(len(chosen), x.shape[1], 1)
        others = self.means[chosen] + self.roots[chosen].bmm(noise).squeeze(2)
        # The base cancels from the ratio.
        energy, *energies = self.correction(torch.cat([x, others])).view(-1, CHAINS)
        for other, there in zip(others.chunk(JUMPS), energies, strict=True):
            moves = torch.rand(CHAINS).log() < energy - there
            x, energy = other.where(moves[:, None], x), there.where(moves, energy)
        return x

    def mala(self, x: Tensor) -> Tensor:
        h, accepted = self.step_size, 0.0
        energy, gradient = self.evaluate(x)
        for noise in torch.randn(MALA_STEPS, *x.shape):
            other = x - h * gradient + math.sqrt(2 * h) * noise
            there, slope = self.evaluate(other)
            back = noise - math.sqrt(h / 2) * (gradient + slope)
            moves = torch.rand(CHAINS).log() < energy - there + 0.5 * (noise**2 - back**2).sum(1)
            x, energy = other.where(moves[:, None], x), there.where(moves, energy)
            gradient = slope.where(moves[:, None], gradient)
            accepted += moves.float().mean().item() / MALA_STEPS
        self.step_size *= math.exp(0.5 * (accepted - 0.574))
        return x

    def update(self) -> None:
        chains = next(self.turns)
        chains.copy_(self.mala(self.jump(chains)))
        both = torch.cat([self.rows[torch.randint(ROWS, (CHAINS,))], chains])
        data, drawn = self.correction(both).view(2, -1).mean(1)
        self.optimiser.zero_grad()
        torch.autograd.backward(data - drawn)
        self.optimiser.step()
        with torch.no_grad():
            torch._foreach_lerp_(self.averages, self.weights, 0.01)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("inputs", "width", "layers"):
        parser.add_argument(name, type=int)
    size = parser.parse_args()
    torch.set_num_threads(1)
    print(calls_a_second(Training(size.inputs, size.width, size.layers).update))


if __name__ == "__main__":
    main()
