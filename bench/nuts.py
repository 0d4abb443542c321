"""Effective draws a gradient of NUTS, against NumPyro's. nuts.cpp has the same densities.

Each runs single chains with its defaults: 1,000 transitions of warm-up, and then 2,000 that count.
A chain's size is the least over the columns and their squares, by NumPyro's estimator for both.
The figure is the median over chains, since one that sticks in a tail would swamp a pooled figure.
"""

import json
from collections.abc import Callable
from statistics import median
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray
from numpyro.diagnostics import effective_sample_size
from numpyro.infer import MCMC, NUTS
from programs import BIN, print_header, print_row, run

CHAINS, WARM_UP, DRAWS = 16, 1000, 2000
DENSITIES: dict[str, tuple[Callable[[Any], Any], int]] = {
    "scaled": (lambda x: jnp.sum((x / jnp.logspace(-2, 2, len(x))) ** 2) / 2, 50),
    "correlated": (lambda x: (x[0] ** 2 + jnp.sum((x[1:] - 0.9 * x[:-1]) ** 2) / 0.19) / 2, 20),
    "banana": (lambda x: (x[0] ** 2 + (x[1] - x[0] ** 2 / 2) ** 2 / 0.25) / 2, 2),
    "heavy": (lambda x: 3 * jnp.sum(jnp.log1p(x**2 / 5)), 10),
}
Chain = tuple[NDArray[np.float64], int]


def own_chain(name: str, seed: int) -> Chain:
    result = json.loads(run(BIN / "ergon_bench_nuts", name, seed))
    return np.reshape(result["draws"], (DRAWS, -1)), result["gradients"]


def peer_chains(name: str) -> list[Chain]:
    energy, size = DENSITIES[name]
    chains = MCMC(
        NUTS(potential_fn=energy),
        num_warmup=WARM_UP,
        num_samples=DRAWS,
        num_chains=CHAINS,
        chain_method="vectorized",
        progress_bar=False,
    )
    starts = jnp.full((CHAINS, size), 0.5)
    chains.run(jax.random.key(0), init_params=starts, extra_fields=["num_steps"])
    gradients = chains.get_extra_fields(group_by_chain=True)["num_steps"].sum(1).tolist()
    return list(zip(np.asarray(chains.get_samples(group_by_chain=True)), gradients, strict=True))


def efficiency(chains: list[Chain]) -> float:
    return median(
        float(effective_sample_size(np.hstack([draws, draws**2])[None]).min() / gradients)
        for draws, gradients in chains
    )


def main() -> None:
    jax.config.update("jax_enable_x64", True)
    print_header("Density", "Ergon", "NumPyro", "Ratio")
    for name in DENSITIES:
        own = efficiency([own_chain(name, seed) for seed in range(CHAINS)])
        peer = efficiency(peer_chains(name))
        print_row(name, f"{own:.4f}", f"{peer:.4f}", f"{own / peer:.2f}")


if __name__ == "__main__":
    main()
