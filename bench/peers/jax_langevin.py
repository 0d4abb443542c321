"""Print JAX's millions of Langevin chain-steps a second on a SiLU MLP plus ½‖x‖²."""

import argparse
import itertools
import time

import jax
import jax.numpy as jnp

CHAINS = 256
STEPS = 100
STEP_SIZE = 0.01

Layers = list[tuple[jax.Array, jax.Array]]


def total_energy(x: jax.Array, layers: Layers, readout: jax.Array) -> jax.Array:
    units = x
    for weight, bias in layers:
        units = jax.nn.silu(units @ weight + bias)
    return jnp.sum(units @ readout) + 0.5 * jnp.sum(x * x)


def langevin(key: jax.Array, x: jax.Array, layers: Layers, readout: jax.Array) -> jax.Array:
    def step(x: jax.Array, noise: jax.Array) -> tuple[jax.Array, None]:
        drift = STEP_SIZE * jax.grad(total_energy)(x, layers, readout)
        return x - drift + (2 * STEP_SIZE) ** 0.5 * noise, None

    # Drawing all of the noise at once is faster than drawing it inside the loop.
    return jax.lax.scan(step, x, jax.random.normal(key, (STEPS, *x.shape)))[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("inputs", "width", "layers"):
        parser.add_argument(name, type=int)
    size = parser.parse_args()

    key = jax.random.key(0)
    shapes = itertools.pairwise([size.inputs] + [size.width] * size.layers)
    layers = [(jax.random.normal(key, (n, m)) / n**0.5, jnp.zeros(m)) for n, m in shapes]
    readout = 0.05 * jax.random.normal(key, (size.width,))
    compiled = jax.jit(langevin)
    x = compiled(key, jax.random.normal(key, (CHAINS, size.inputs)), layers, readout)
    x.block_until_ready()

    fastest, end = float("inf"), time.perf_counter() + 1
    while (start := time.perf_counter()) < end:
        x = compiled(key, x, layers, readout).block_until_ready()
        fastest = min(fastest, time.perf_counter() - start)
    print(CHAINS * STEPS / fastest / 1e6)


if __name__ == "__main__":
    main()
