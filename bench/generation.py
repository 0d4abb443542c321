"""How good an image model's samples, completions and anomalies are on Fashion-MNIST.

A small classifier judges them. The distance is the Fréchet distance in its last 64 features,
between samples and the test images, over the test images' total variance.
"""

import argparse
import gzip
import tempfile
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from programs import BIN, print_header, print_row, run
from sklearn.metrics import roc_auc_score
from torch import Tensor, nn

DRAWS = 1000


def read_idx(path: Path) -> NDArray[np.uint8]:
    with gzip.open(path) as file:
        values = np.frombuffer(file.read(), np.uint8)
    return values[16:].reshape(-1, 28, 28) if "images" in path.name else values[8:]


class Judge:
    def __init__(self, folder: Path) -> None:
        train, self.test = (
            torch.tensor(read_idx(folder / f"{part}-images-idx3-ubyte.gz")) / 255
            for part in ("train", "t10k")
        )
        classes, self.classes = (
            torch.tensor(read_idx(folder / f"{part}-labels-idx1-ubyte.gz")).long()
            for part in ("train", "t10k")
        )
        torch.manual_seed(0)
        self.network = nn.Sequential(
            *(nn.Conv2d(1, 16, 3, 2, 1), nn.ReLU(), nn.Conv2d(16, 32, 3, 2, 1), nn.ReLU()),
            *(nn.Flatten(), nn.Linear(32 * 7 * 7, 64), nn.ReLU(), nn.Linear(64, 10)),
        )
        optimiser = torch.optim.Adam(self.network.parameters(), 2e-3)
        for batch in torch.randint(len(train), (1500, 128)):
            optimiser.zero_grad()
            nn.functional.cross_entropy(self.network(train[batch, None]), classes[batch]).backward()  # type: ignore[no-untyped-call]
            optimiser.step()
        self.network.requires_grad_(False)

    def names(self, images: Tensor) -> Tensor:
        scores: Tensor = self.network(images.clamp(0, 1)[:, None])
        return scores.argmax(1)

    def distance(self, images: Tensor) -> float:
        drawn, real = (
            self.network[:-1](x.clamp(0, 1)[:, None]).double() for x in (images, self.test)
        )
        first, second = drawn.T.cov(), real.T.cov()
        shared = torch.linalg.eigvals(first @ second).real.relu().sqrt().sum()
        gap = (drawn.mean(0) - real.mean(0)).square().sum()
        return float((gap + first.trace() + second.trace() - 2 * shared) / second.trace())


class Model:
    def __init__(self, path: Path, folder: Path) -> None:
        self.path = path
        self.given = folder / "given.npy"
        self.output = folder / "output.npy"

    def ask(self, command: str, *arguments: object) -> Tensor:
        run(BIN / "ergon", command, self.path, *arguments, "-o", self.output, "--quiet")
        return torch.tensor(np.load(self.output)).float()

    def complete(self, images: Tensor) -> Tensor:
        hidden = images.index_fill(1, torch.arange(14, 28), torch.nan)
        stack = self.given.with_suffix(".tif")
        first, *others = (Image.fromarray(page.numpy()) for page in hidden)
        first.save(stack, save_all=True, append_images=others)
        return self.ask("solve", stack, "--noise", 0.01)

    def tell_apart(self, usual: Tensor, other: Tensor) -> str:
        np.save(self.given, torch.cat([usual, other]))
        is_other = np.arange(len(usual) + len(other)) >= len(usual)
        anomalies = self.ask("eval", self.given)[:, -1]
        caught = (anomalies[len(usual) :] > 2).float().mean()
        return f"AUROC {roc_auc_score(is_other, anomalies):.3f}, {caught:.0%} over 2"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fashion", type=Path, help="a folder with the four IDX files")
    parser.add_argument("models", type=Path, nargs="+", help="trained on its training images")
    parser.add_argument("--labelled", action="store_true", help="also draw each class")
    parser.add_argument("--completions", type=int, default=0, help="of so many test images")
    parser.add_argument("--digits", type=Path, help="a CSV of MNIST's pixels, to tell apart")
    parser.add_argument("--picture", type=Path, help="where to save some samples")
    arguments = parser.parse_args()
    judge = Judge(arguments.fashion)
    print_header("Model", "Measure", "Value")
    for path in arguments.models:
        with tempfile.TemporaryDirectory() as folder:
            model = Model(path, Path(folder))
            draws = model.ask("sample", "-n", DRAWS)
            shares = judge.names(draws).bincount(minlength=10) / DRAWS
            print_row(path.name, "Distance", f"{judge.distance(draws):.4f}")
            print_row(path.name, "Classes' shares", f"{shares.min():.1%} to {shares.max():.1%}")
            if arguments.picture:
                grid = draws[:120].view(6, 20, 28, 28).transpose(1, 2).reshape(6 * 28, -1)
                Image.fromarray((255 * grid).round().byte().numpy()).save(arguments.picture)
            if arguments.labelled:
                drawn = [model.ask("sample", "-n", 100, "--given", f"label={k}") for k in range(10)]
                agreed = judge.names(torch.cat(drawn)) == torch.arange(10).repeat_interleave(100)
                print_row(path.name, "Named as asked", f"{agreed.float().mean():.1%}")
            if count := arguments.completions:
                whole = model.complete(judge.test[:count])
                right = judge.names(whole) == judge.classes[:count]
                print_row(path.name, "Completions named rightly", f"{right.float().mean():.1%}")
            if arguments.digits:
                rows = torch.tensor(np.loadtxt(arguments.digits, delimiter=",")[::5, :784])
                told = model.tell_apart(judge.test[:1000], rows.float().view(-1, 28, 28) / 255)
                print_row(path.name, "Digits", told)


if __name__ == "__main__":
    main()
