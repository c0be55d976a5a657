"""The Koch model in JAX: the scheme of `--preset paper`, in f32, under jit and vmap.

Each step computes the adaptive limit, as cheap2rich's does. `solver` caps the step below that
limit, so both take the same steps and no lane of the vmap idles. The peer computes no diagnostics.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array

GAMMA, DA, EA, T_IGN, HV, AREA, LENGTH = 1.29, 289.0, 11.5, 5.8, 24.6, 0.2, 24.0
Limits = tuple[float, float]
PAPERS_LIMITS = (0.1, 0.5)
ALPHA = GAMMA**0.5 * (2 / (GAMMA + 1)) ** ((GAMMA + 1) / (2 * (GAMMA - 1)))
CHOKE = ((GAMMA + 1) / 2) ** (-GAMMA / (GAMMA - 1))


def transport(q: Array, nu: Array) -> Array:
    """The change of the state [4, cells] in one wave-propagation step."""
    padded = jnp.concatenate([q[:, -2:], q, q[:, :2]], axis=1)
    rho, momentum, energy, burnt = padded
    u = momentum / rho
    p = (GAMMA - 1) * (energy - 0.5 * momentum * u)
    sound, root, enthalpy = jnp.sqrt(GAMMA * p / rho), jnp.sqrt(rho), (energy + p) / rho

    left, right = slice(None, -1), slice(1, None)
    weight = root[left] / (root[left] + root[right])
    u_roe = u[right] + weight * (u[left] - u[right])
    h_roe = enthalpy[right] + weight * (enthalpy[left] - enthalpy[right])
    a_roe = jnp.sqrt((GAMMA - 1) * (h_roe - 0.5 * u_roe**2))
    slow = jnp.minimum(u_roe - a_roe, (u - sound)[left])
    fast = jnp.maximum(u_roe + a_roe, (u + sound)[right])
    m_l, m_r = rho[left] * (slow - u[left]), rho[right] * (fast - u[right])
    contact = (p[right] - p[left] + m_l * u[left] - m_r * u[right]) / (m_l - m_r)

    def star(side: slice, speed: Array, mass: Array) -> Array:
        specific = energy[side] / rho[side] + (contact - u[side]) * (contact + p[side] / mass)
        parts = [jnp.ones_like(contact), contact, specific, burnt[side] / rho[side]]
        state: Array = mass / (speed - contact) * jnp.stack(parts)
        return state

    star_l, star_r = star(left, slow, m_l), star(right, fast, m_r)
    waves = [star_l - padded[:, left], star_r - star_l, padded[:, right] - star_r]
    flux = jnp.stack([momentum, momentum * u + p, (energy + p) * u, burnt * u])[:, 1:-2]
    for family, speeds in zip(waves, [slow, contact, fast], strict=True):
        wave, speed = family[:, 1:-1], speeds[1:-1]
        upwind = jnp.where(speed > 0, family[:, :-2], family[:, 2:])
        along = sum(upwind[part] * wave[part] for part in range(4))
        length = sum(wave[part] ** 2 for part in range(4))
        limiter = jnp.clip(along / jnp.maximum(length, 1e-30), 0, 1)
        size = jnp.abs(speed)
        flux += (jnp.minimum(speed, 0) + 0.5 * size * (1 - nu * size) * limiter) * wave
    return nu * (flux[:, :-1] - flux[:, 1:])


def burn_rate(t: Array, spark: Array, running: Array) -> Array:
    return DA * (spark + jnp.where(t > 1.01, running * jnp.exp(EA / T_IGN - EA / t), 0))


def longest_step(q: Array, dx: float, spark: Array, running: Array, limits: Limits) -> Array:
    cfl, theta = limits
    rho, momentum, energy, burnt = q
    u = momentum / rho
    t = (GAMMA - 1) * (energy / rho - 0.5 * u**2)
    runaway = HV * (GAMMA - 1) * EA * jnp.abs(1 - burnt / rho) / t**2
    chemistry = burn_rate(t, spark, running) * jnp.maximum(runaway, 1) / theta
    return 1 / jnp.max(jnp.maximum((jnp.abs(u) + jnp.sqrt(GAMMA * t)) / (cfl * dx), chemistry))


def sources(q: Array, s: Array, spark: Array, running: Array) -> Array:
    rho, momentum, energy, burnt = q
    p = (GAMMA - 1) * (energy - 0.5 * momentum**2 / rho)
    t = p / rho
    injector = jnp.clip((1 - p) / (1 - CHOKE), 0, 1)
    exhaust = jnp.sqrt(p * rho)
    burning = burn_rate(t, spark, running) * (rho - burnt)
    mass = ALPHA * (injector * AREA - exhaust)
    heat = ALPHA / (GAMMA - 1) * (injector * AREA - t * exhaust) + HV * burning
    progress = burning + burnt * (mass / rho - running * s * injector)
    return jnp.stack([mass, jnp.zeros_like(mass), heat, progress])


def cold_start(cells: int) -> tuple[Array, Array]:
    """The cells' centres, and their first state."""
    x = (jnp.arange(cells) + 0.5) * LENGTH / cells
    ones = jnp.ones(cells)
    progress = 0.5 + 0.5 * jnp.sin(12 * jnp.pi * x / LENGTH)
    return x, jnp.stack([ones, 0 * ones, ones / (GAMMA - 1), progress])


def advance(q: Array, dt: Array, s: Array, spark: Array, running: Array) -> Array:
    q = q + transport(q, dt * q.shape[1] / LENGTH)
    midpoint = q + 0.5 * dt * sources(q, s, spark, running)
    return q + dt * sources(midpoint, s, spark, running)


def temperatures(q: Array) -> Array:
    rho, momentum, energy, _ = q
    temperature: Array = (GAMMA - 1) * (energy - 0.5 * momentum**2 / rho) / rho
    return temperature


def solver(cells: int, cap: float, steps: int) -> Callable[[Array], Array]:
    """Maps mixing rates [runs] to final temperatures [runs, cells].

    The spark and the engine are on at once, as with spark_start = on_time = 0.
    """
    x, start = cold_start(cells)

    def run(s: Array) -> Array:
        def step(index: Array, q: Array) -> Array:
            running = index >= 0
            spark = jnp.where((x < 1) & (index > 0) & (index < round(0.5 / cap)), 5.0, 0.0)
            dt = longest_step(q, LENGTH / cells, spark, running, PAPERS_LIMITS)
            return advance(q, jnp.minimum(dt, cap), s, spark, running)

        return temperatures(jax.lax.fori_loop(0, steps, step, start))

    return jax.jit(jax.vmap(run))


def adaptive_solver(cells: int, limits: Limits) -> Callable[[Array, Array], Array]:
    """Maps mixing rates and end times to final temperatures, with the standard start-up."""
    x, start = cold_start(cells)

    def run(s: Array, end: Array) -> Array:
        def step(state: tuple[Array, Array]) -> tuple[Array, Array]:
            time, q = state
            spark = jnp.where((x < 1) & (time >= 0.1) & (time < 0.5), 5.0, 0.0)
            event = jnp.select([time < 0.1, time < 0.5, time < 10], [0.1, 0.5, 10.0], end)
            dt = jnp.minimum(
                longest_step(q, LENGTH / cells, spark, time >= 10, limits), event - time
            )
            return jnp.minimum(time + dt, event), advance(q, dt, s, spark, time >= 10)

        first = (jnp.float32(0), start)
        return temperatures(jax.lax.while_loop(lambda state: state[0] < end, step, first)[1])

    return jax.jit(jax.vmap(run))
