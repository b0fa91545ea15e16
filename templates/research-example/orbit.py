"""One body around a fixed mass, in units where GM = 1 and the semi-major axis is 1."""

import math

ECCENTRICITY = 0.5
PERIOD = 2 * math.pi
# x, y, vx, vy at the closest approach.
START = (1 - ECCENTRICITY, 0.0, 0.0, math.sqrt((1 + ECCENTRICITY) / (1 - ECCENTRICITY)))


def kick(x, y, vx, vy, h):
    pull = h / math.hypot(x, y) ** 3
    return x, y, vx - pull * x, vy - pull * y


def verlet(state, h):
    x, y, vx, vy = kick(*state, h / 2)
    return kick(x + h * vx, y + h * vy, vx, vy, h / 2)


def euler(state, h):
    x, y, vx, vy = state
    return x + h * vx, y + h * vy, *kick(*state, h)[2:]


def trajectory(steps_per_orbit, orbits, step=verlet):
    state = START
    for _ in range(round(steps_per_orbit * orbits)):
        yield (state := step(state, PERIOD / steps_per_orbit))


def worst_errors(steps_per_orbit, orbits=10, step=verlet):
    """The largest relative errors of energy and of angular momentum, over the whole run."""
    states = list(trajectory(steps_per_orbit, orbits, step))
    energy = [abs((vx**2 + vy**2 - 2 / math.hypot(x, y)) + 1) for x, y, vx, vy in states]
    momentum = [abs((x * vy - y * vx) / (START[0] * START[3]) - 1) for x, y, vx, vy in states]
    if not all(map(math.isfinite, energy + momentum)):
        return math.inf, math.inf
    return max(energy), max(momentum)
