"""Fit zuko's neural spline flow to a table; print its test likelihood and CPU time as JSON."""

import argparse
import copy
import json
import time
from pathlib import Path

import numpy as np
import torch
import zuko

STEPS = 3000
BATCH = 256
CHECK_EVERY = 100
PATIENCE = 8


def read(path: Path) -> torch.Tensor:
    return torch.from_numpy(np.loadtxt(path, delimiter=",", skiprows=1, ndmin=2))


def fit(rows: torch.Tensor) -> tuple[torch.nn.Module, int]:
    """Train on nine tenths of the rows and keep the weights that do best on the rest."""
    validation, training = rows[torch.randperm(len(rows))].tensor_split([len(rows) // 10])
    flow = zuko.flows.NSF(rows.shape[1], transforms=5, hidden_features=(64, 64))
    optimiser = torch.optim.Adam(flow.parameters(), lr=2e-3)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, STEPS)
    best, best_step, best_state = -np.inf, 0, flow.state_dict()
    for step in range(1, STEPS + 1):
        loss = -flow().log_prob(training[torch.randint(len(training), (BATCH,))]).mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        if step % CHECK_EVERY == 0:
            with torch.no_grad():
                likelihood = flow().log_prob(validation).mean().item()
            if likelihood > best:
                best, best_step, best_state = likelihood, step, copy.deepcopy(flow.state_dict())
            elif step - best_step >= PATIENCE * CHECK_EVERY:
                break
    flow.load_state_dict(best_state)
    return flow, step


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", type=Path)
    parser.add_argument("test", type=Path)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    train, test = read(arguments.train), read(arguments.test)
    mean, deviation = train.mean(0), train.std(0)

    start = time.process_time()
    flow, steps = fit(((train - mean) / deviation).float())
    seconds = time.process_time() - start

    with torch.no_grad():
        standardised = flow().log_prob(((test - mean) / deviation).float()).mean()
    likelihood = (standardised - deviation.log().sum()).item()
    print(json.dumps({"log_likelihood": likelihood, "cpu_seconds": seconds, "steps": steps}))


if __name__ == "__main__":
    main()
