"""Fit zuko's neural spline flow to a table; print its test likelihood and CPU time as JSON."""

import argparse
import copy
import json
import math
import time
from pathlib import Path

import numpy as np
import torch
import zuko

STEPS = 3000
BATCH = 256
LEARNING_RATE = 2e-3
CHECK_EVERY = 100
PATIENCE = 8


def read(path: Path) -> torch.Tensor:
    if path.suffix == ".npy":
        return torch.from_numpy(np.load(path)).double()
    return torch.from_numpy(np.loadtxt(path, delimiter=",", skiprows=1, ndmin=2))


def mean_log_prob(flow: torch.nn.Module, rows: torch.Tensor) -> float:
    with torch.no_grad():
        return torch.cat([flow().log_prob(part) for part in torch.split(rows, 2048)]).mean().item()


def fit(
    rows: torch.Tensor, seconds: float | None
) -> tuple[torch.nn.Module, int, list[tuple[float, torch.nn.Module]]]:
    """Keep the weights that do best on held-out rows. Also return the best at each check."""
    start = time.process_time()
    held_out = min(len(rows) // 10, 2000)
    validation, training = rows[torch.randperm(len(rows))].tensor_split([held_out])
    flow = zuko.flows.NSF(rows.shape[1], transforms=5, hidden_features=(64, 64))
    optimiser = torch.optim.Adam(flow.parameters())
    best, best_step, best_flow, history = -np.inf, 0, flow, []
    step, done = 0, 0.0
    while done < 1 and step - best_step < PATIENCE * CHECK_EVERY:
        optimiser.param_groups[0]["lr"] = LEARNING_RATE * (1 + math.cos(math.pi * done)) / 2
        loss = -flow().log_prob(training[torch.randint(len(training), (BATCH,))]).mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        step += 1
        done = (time.process_time() - start) / seconds if seconds else step / STEPS
        is_due = step % CHECK_EVERY == 0 or done >= 1
        if is_due and (likelihood := mean_log_prob(flow, validation)) > best:
            best, best_step, best_flow = likelihood, step, copy.deepcopy(flow)
            history.append((time.process_time() - start, best_flow))
    return best_flow, step, history


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", type=Path)
    parser.add_argument("test", type=Path)
    parser.add_argument("--seconds", type=float, help="train this long, on whitened rows")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    train, test = read(arguments.train), read(arguments.test)
    mean = train.mean(0)
    root = torch.linalg.cholesky(train.T.cov()) if arguments.seconds else train.std(0).diag()
    train, test = (((rows - mean) @ root.inverse().T).float() for rows in (train, test))
    log_volume = root.diagonal().log().sum().item()

    start = time.process_time()
    flow, steps, history = fit(train, arguments.seconds)
    seconds = time.process_time() - start

    result = {
        "log_likelihood": mean_log_prob(flow, test) - log_volume,
        "cpu_seconds": seconds,
        "chosen": f"{steps} steps",
        "curve": [
            (when, mean_log_prob(earlier, test) - log_volume)
            for when, earlier in ([] if arguments.seconds else history)
        ],
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
