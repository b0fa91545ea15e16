"""The invariants of the integrator. With the argument `euler`, the same test of a method that breaks them."""

import sys

import orbit

STEPS = 800
# The square of the step over the shortest time scale, which is r / v at the closest approach.
ENERGY = (orbit.PERIOD / STEPS * orbit.START[3] / orbit.START[0]) ** 2
# At worst, one rounding error in each of 8,000 steps.
MOMENTUM = 10 * STEPS * sys.float_info.epsilon

if __name__ == "__main__":
    energy, momentum = orbit.worst_errors(STEPS, step=orbit.euler if "euler" in sys.argv else orbit.verlet)
    print(f"energy {energy:.3e} of {ENERGY:.3e} allowed, angular momentum {momentum:.3e} of {MOMENTUM:.3e}")
    sys.exit(0 if energy <= ENERGY and momentum <= MOMENTUM else 1)
