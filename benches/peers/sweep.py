"""The time to a converged map along s, beside the JAX peer with the paper's minmod scheme.

JAX gets the cheapest grid, steps and end time with which minmod is as accurate. It is timed again
as if it knew when each run has settled. It is cut by hand into calls on every core, and timed
without its compilation.
"""

import argparse
import functools
import os
import tempfile
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
from koch_jax import adaptive_solver
from timing import best_time, command


def time_jax(rates: list[float], ends: list[float], means: list[float], cells: int) -> float:
    """Seconds with the best size of calls. Runs that end alike share a call."""
    solve, order = adaptive_solver(cells, (0.9, 1.0)), np.argsort(ends)
    inputs = jax.numpy.array([rates, ends], dtype="float32")[:, order]

    def in_calls_of(size: int) -> None:
        parts = [inputs[:, first : first + size] for first in range(0, len(rates), size)]
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            rings = np.concatenate(list(pool.map(lambda part: np.asarray(solve(*part)), parts)))
        if not np.median(np.abs(rings.mean(axis=1) / np.array(means)[order] - 1)) < 0.01:
            raise SystemExit("the peer's mean temperatures differ from cheap2rich's")

    costs = []
    for size in (1, 4):
        solve(inputs[0, :size], inputs[0, :size]).block_until_ready()
        costs.append(best_time(functools.partial(in_calls_of, size), repeats=1))
    return min(costs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the cheap2rich executable")
    parser.add_argument("--runs", type=int, default=64, help="a multiple of 4")
    parser.add_argument("--cells", type=int, default=800, help="the grid that minmod needs")
    parser.add_argument("--end", type=float, default=600, help="the fixed end that it needs")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        words = ["sweep", f"--vary=s=0.03:0.09:{options.runs}", "--device=cpu"]
        default = functools.partial(command, options.program, *words, f"--out={scratch}/a.csv")
        minmod = functools.partial(default, "--set=limiter=1", f"--set=cells={options.cells}")
        ours, same_scheme, runs = best_time(default, 3), best_time(minmod, 3), minmod()["runs"]
    keys = ("s", "time_reached", "mean_temperature")
    rates, ends, means = ([run[key] for run in runs] for key in keys)
    told = time_jax(rates, ends, means, options.cells)
    fixed = time_jax(rates, [options.end] * len(rates), means, options.cells)
    print(f"{options.runs} runs; JAX {jax.__version__} on {jax.default_backend()}\n")
    print("| Solver | Seconds | Ratio |\n|---|---|---|")
    for label, seconds in [
        ("cheap2rich, by default", ours),
        (f"cheap2rich, minmod on {options.cells} cells", same_scheme),
        (f"JAX, minmod on {options.cells} cells, to t = {options.end:g}", fixed),
        ("The same, told when each run may stop", told),
    ]:
        print(f"| {label} | {seconds:.2f} | {seconds / ours:.1f} |")


if __name__ == "__main__":
    main()
