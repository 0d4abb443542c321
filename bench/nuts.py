"""Effective draws a gradient of NUTS, against NumPyro's. nuts.cpp has the same densities.

Each runs single chains with its defaults: 1,000 transitions of warm-up, and then 2,000 that count.
The size is the least over the columns and their squares, by NumPyro's estimator for both.
"""

import json
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray
from numpyro.diagnostics import effective_sample_size
from numpyro.infer import MCMC, NUTS
from programs import BIN, print_header, print_row, run

CHAINS, WARM_UP, DRAWS = 6, 1000, 2000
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


def peer_chain(name: str, seed: int) -> Chain:
    energy, size = DENSITIES[name]
    chain = MCMC(NUTS(potential_fn=energy), num_warmup=WARM_UP, num_samples=DRAWS, progress_bar=False)
    chain.run(jax.random.key(seed), init_params=jnp.full(size, 0.5), extra_fields=["num_steps"])
    return np.asarray(chain.get_samples()), int(chain.get_extra_fields()["num_steps"].sum())


def efficiency(chains: list[Chain]) -> float:
    draws = np.stack([own for own, _ in chains])
    size = effective_sample_size(np.concatenate([draws, draws**2], axis=2)).min()
    return float(size / sum(gradients for _, gradients in chains))


def main() -> None:
    jax.config.update("jax_enable_x64", True)
    print_header("Density", "Ergon", "NumPyro", "Ratio")
    for name in DENSITIES:
        own, peer = (
            efficiency([chain(name, seed) for seed in range(CHAINS)])
            for chain in (own_chain, peer_chain)
        )
        print_row(name, f"{own:.4f}", f"{peer:.4f}", f"{own / peer:.2f}")


if __name__ == "__main__":
    main()
