"""Neural posterior estimation with sbi's spline flow. Saves a draw for each observation."""

import argparse
from pathlib import Path

import numpy as np
import torch
from sbi.inference import NPE
from sbi.utils import BoxUniform
from torch.utils.tensorboard import SummaryWriter


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="With x.npy, theta.npy and observed.npy")
    folder = parser.parse_args().folder
    torch.set_num_threads(1)
    torch.manual_seed(0)
    x, theta, observed = (
        torch.from_numpy(np.load(folder / f"{name}.npy")).float()
        for name in ("x", "theta", "observed")
    )
    method = NPE(
        BoxUniform(-torch.ones(2), torch.ones(2)),
        density_estimator="nsf",
        summary_writer=SummaryWriter(folder / "log"),
        show_progress_bars=False,
    )
    posterior = method.build_posterior(method.append_simulations(theta, x).train())
    draws = torch.empty(len(observed), 2)
    for one in torch.unique(observed, dim=0):
        rows = (observed == one).all(1)
        draws[rows] = posterior.sample((int(rows.sum()),), x=one, show_progress_bars=False)
    np.save(folder / "draws.npy", draws.numpy())


if __name__ == "__main__":
    main()
