"""Print JAX's Langevin chain-steps a second, or its whole training updates: jit over scan."""

import argparse
import itertools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from timing import BOUND, CHAINS, COMPONENTS, JUMPS, MALA_STEPS, ROWS, TURNS, calls_a_second

STEPS = 100
STEP_SIZE = 0.01


class Network(NamedTuple):
    layers: list[tuple[jax.Array, jax.Array]]
    readout: jax.Array


class Base(NamedTuple):
    log_weights: jax.Array
    means: jax.Array
    roots: jax.Array
    factors: jax.Array
    offsets: jax.Array


class State(NamedTuple):
    network: Network
    average: Network
    first_moments: Network
    second_moments: Network
    chains: jax.Array
    step_size: jax.Array
    step: jax.Array


def mlp_energy(x: jax.Array, network: Network) -> jax.Array:
    units = x
    for weight, bias in network.layers:
        units = jax.nn.silu(units @ weight + bias)
    return jnp.sum(units @ network.readout) + 0.5 * jnp.sum(x * x)


def langevin(key: jax.Array, x: jax.Array, network: Network) -> jax.Array:
    def step(x: jax.Array, noise: jax.Array) -> tuple[jax.Array, None]:
        drift = STEP_SIZE * jax.grad(mlp_energy)(x, network)
        return x - drift + (2 * STEP_SIZE) ** 0.5 * noise, None

    # Drawing all of the noise at once is faster than drawing it inside the loop.
    return jax.lax.scan(step, x, jax.random.normal(key, (STEPS, *x.shape)))[0]


def correction(network: Network, x: jax.Array) -> jax.Array:
    weight, bias = network.layers[0]
    waves, rest = jnp.split(x @ weight + bias, [len(bias) // 4], axis=1)
    units = jnp.concatenate([jnp.sin(waves), jax.nn.silu(rest)], axis=1)
    for weight, bias in network.layers[1:]:
        units = jax.nn.silu(units @ weight + bias)
    return BOUND * jnp.tanh(units @ network.readout / BOUND)


def jump(key: jax.Array, x: jax.Array, network: Network, base: Base) -> jax.Array:
    keys = jax.random.split(key, 3)
    count = JUMPS * CHAINS
    chosen = jax.random.choice(keys[0], COMPONENTS, (count,), p=jnp.exp(base.log_weights))
    noise = jax.random.normal(keys[1], (count, 1, x.shape[1]))
    others = base.means[chosen] + jnp.sum(base.roots[chosen] * noise, axis=2)
    # The base cancels from the ratio.
    energy, *energies = correction(network, jnp.concatenate([x, others])).reshape(-1, CHAINS)
    bars = jnp.log(jax.random.uniform(keys[2], (JUMPS, CHAINS)))
    for other, there, bar in zip(jnp.split(others, JUMPS), energies, bars, strict=True):
        moves = bar < energy - there
        x, energy = jnp.where(moves[:, None], other, x), jnp.where(moves, there, energy)
    return x


def mala(
    key: jax.Array, x: jax.Array, network: Network, base: Base, h: jax.Array
) -> tuple[jax.Array, jax.Array]:
    def total(x: jax.Array) -> tuple[jax.Array, jax.Array]:
        residuals = (x @ base.factors + base.offsets).reshape(CHAINS, -1, COMPONENTS)
        log_terms = base.log_weights - 0.5 * jnp.sum(residuals**2, axis=1)
        energy = correction(network, x) - jax.nn.logsumexp(log_terms, axis=1)
        return energy.sum(), energy

    evaluate = jax.grad(total, has_aux=True)
    keys = jax.random.split(key)
    noises = jax.random.normal(keys[0], (MALA_STEPS, *x.shape))
    bars = jnp.log(jax.random.uniform(keys[1], (MALA_STEPS, CHAINS)))
    gradient, energy = evaluate(x)
    accepted = jnp.zeros(())
    for noise, bar in zip(noises, bars, strict=True):
        other = x - h * gradient + jnp.sqrt(2 * h) * noise
        slope, there = evaluate(other)
        back = noise - jnp.sqrt(h / 2) * (gradient + slope)
        moves = bar < energy - there + 0.5 * jnp.sum(noise**2 - back**2, axis=1)
        x, energy = jnp.where(moves[:, None], other, x), jnp.where(moves, there, energy)
        gradient = jnp.where(moves[:, None], slope, gradient)
        accepted += moves.mean() / MALA_STEPS
    return x, accepted


def updates(key: jax.Array, state: State, base: Base, rows: jax.Array) -> State:
    def update(state: State, key: jax.Array) -> tuple[State, None]:
        keys = jax.random.split(key, 3)
        turn, step = state.step % TURNS, state.step + 1
        x = jump(keys[0], state.chains[turn], state.network, base)
        x, accepted = mala(keys[1], x, state.network, base, state.step_size)
        both = jnp.concatenate([rows[jax.random.randint(keys[2], (CHAINS,), 0, ROWS)], x])
        signs = jnp.repeat(jnp.array([1, -1]) / CHAINS, CHAINS)
        gradient = jax.grad(lambda network: correction(network, both) @ signs)(state.network)

        def descend(weight: jax.Array, m: jax.Array, v: jax.Array) -> jax.Array:
            move = m / (1 - 0.9**step) / (jnp.sqrt(v / (1 - 0.99**step)) + 1e-8)
            return weight - 1e-3 * (move + 0.1 * weight)

        first = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, state.first_moments, gradient)
        second = jax.tree.map(lambda v, g: 0.99 * v + 0.01 * g * g, state.second_moments, gradient)
        network = jax.tree.map(descend, state.network, first, second)
        average = jax.tree.map(lambda a, w: a + 0.01 * (w - a), state.average, network)
        h = state.step_size * jnp.exp(0.5 * (accepted - 0.574))
        return State(network, average, first, second, state.chains.at[turn].set(x), h, step), None

    result: State = jax.lax.scan(update, state, jax.random.split(key, TURNS))[0]
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", choices=["langevin", "update"])
    for name in ("inputs", "width", "layers"):
        parser.add_argument(name, type=int)
    size = parser.parse_args()

    key = jax.random.key(0)
    shapes = itertools.pairwise([size.inputs] + [size.width] * size.layers)
    layers = [(jax.random.normal(key, (n, m)) / n**0.5, jnp.zeros(m)) for n, m in shapes]
    network = Network(layers, 0.05 * jax.random.normal(key, (size.width,)))
    rows = jax.random.normal(key, (ROWS, size.inputs))
    x = rows[:CHAINS]
    compiled = jax.jit(langevin if size.work == "langevin" else updates)
    if size.work == "langevin":
        print(
            CHAINS * STEPS * calls_a_second(lambda: compiled(key, x, network).block_until_ready())
        )
        return

    means = rows[:COMPONENTS]
    roots = jnp.tile(jnp.eye(size.inputs), (COMPONENTS, 1, 1))
    log_weights = jnp.log(jnp.ones(COMPONENTS) / COMPONENTS)
    base = Base(log_weights, means, roots, roots.T.reshape(size.inputs, -1), -means.T.flatten())
    zeros = jax.tree.map(jnp.zeros_like, network)
    chains = rows[: TURNS * CHAINS].reshape(TURNS, CHAINS, -1)
    state = State(network, network, zeros, zeros, chains, jnp.float32(0.02), jnp.int32(0))
    print(TURNS * calls_a_second(lambda: jax.block_until_ready(compiled(key, state, base, rows))))


if __name__ == "__main__":
    main()
