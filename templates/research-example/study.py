"""Stands in for the worker: measures the integrator's order, and writes every file that physics-sim requires.

With a number of steps per orbit as its argument, it makes that one run and prints the energy error.
"""

import hashlib
import math
import platform
import re
import subprocess
import sys
import time
from pathlib import Path
from string import Template

import orbit

SCAN = (200, 400, 800, 1600)


def run(*args, status=0):
    done = subprocess.run([sys.executable, "-B", *map(str, args)], capture_output=True, text=True)
    if done.returncode != status:
        sys.exit(f"{args} exited {done.returncode}: {done.stdout}{done.stderr}")
    return done.stdout.strip()


def write(path, text):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(text, "utf-8")


def scan():
    errors, rows = [], ["run,command,seconds,status,energy_error"]
    for steps in (*SCAN, SCAN[-1]):
        began = time.monotonic()
        errors.append(float(run("study.py", steps)))
        rows.append(f"{len(errors)},python3 study.py {steps},{time.monotonic() - began:.4f},ok,{errors[-1]:.6e}")
        write("runs/run-ledger.csv", "\n".join(rows) + "\n")
    return errors[:-1], errors[-1]


def distance_from_kepler(fraction, steps):
    """Between the integrated position and that from Kepler's equation, after this fraction of an orbit."""
    e, anomaly = orbit.ECCENTRICITY, 0.0
    for _ in range(100):
        anomaly = fraction * orbit.PERIOD + e * math.sin(anomaly)
    *_, (x, y, _, _) = orbit.trajectory(steps, fraction)
    return math.hypot(x - math.cos(anomaly) + e, y - math.sqrt(1 - e * e) * math.sin(anomaly))


def figure(errors):
    places = [(60 + 90 * index, 40 + 80 * math.log10(errors[0] / error)) for index, error in enumerate(errors)]
    marks = "".join(
        f'<circle cx="{x}" cy="{y:.1f}" r="3"/><text x="{x}" y="{y - 8:.1f}">{error:.1e}</text>'
        f'<text x="{x}" y="215">{steps}</text>'
        for (x, y), error, steps in zip(places, errors, SCAN, strict=True)
    )
    title = '<text x="200" y="240">Worst relative energy error against steps per orbit, log-log</text>'
    return f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 400 250" font-size="12" text-anchor="middle">{marks}{title}</svg>\n'  # noqa: E501


def study():
    errors, repeated = scan()
    order = math.log2(errors[-2] / errors[-1])
    missed = distance_from_kepler(0.3, SCAN[-1])
    allowed = (orbit.PERIOD / SCAN[-1] * orbit.START[3] / orbit.START[0]) ** 2
    if not (abs(order - 2) < 0.05 and missed < allowed and repeated == errors[-1]):
        sys.exit(f"order {order}, {missed} from Kepler's position, {repeated} when run again")
    rows = "".join(f"{steps},{error:.6e}\n" for steps, error in zip(SCAN, errors, strict=True))
    write("results/energy.csv", "steps_per_orbit,energy_error\n" + rows)
    write("figures/energy.svg", figure(errors))
    hashed = ("results/energy.csv", "figures/energy.svg", "orbit.py", "study.py")
    found = {path.replace("/", "_").replace(".", "_"): hashlib.sha256(Path(path).read_bytes()) for path in hashed}
    reports = Template(Path("reports.txt").read_text("utf-8")).substitute(
        {name: digest.hexdigest() for name, digest in found.items()},
        order=f"{order:.4f}",
        missed=f"{missed:.2e}",
        allowed=f"{allowed:.2e}",
        repeated=f"{repeated:.6e}",
        verlet=run("check_orbit.py"),
        euler=run("check_orbit.py", "euler", status=1),
        python=platform.python_version(),
    )
    for path, text in re.findall(r"(?ms)^==> (\S+) <==\n(.*?)(?=^==>|\Z)", reports):
        write(path, text.strip() + "\n")
    print(f"The energy error is of order {order:.4f} in the step.")


if __name__ == "__main__":
    if sys.argv[1:]:
        print(orbit.worst_errors(int(sys.argv[1]))[0])
    else:
        study()
