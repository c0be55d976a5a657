"""Times `cheap2rich sweep` beside the JAX peer, and prints a Markdown table.

cheap2rich is timed as a whole command, start-up and output included. JAX is timed without its
compilation, twice: as one jit(vmap) call, and split by hand into cache-sized calls on every core.
"""

import argparse
import functools
import os
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jax
import numpy as np
from koch_jax import solver
from timing import best_time

DT = 0.00002
SIZES = "1x100,64x100,4096x100,65536x100,64x137,64x1000,1x4800,64x4800"


def cheap2rich(options: argparse.Namespace, words: list[str], cells: int, steps: int) -> str:
    """Runs a command, and returns the device that it names."""
    settings = {"cells": cells, "dt": DT, "t_end": DT * steps, "spark_start": 0, "on_time": 0}
    flags = [f"--set={name}={value}" for name, value in settings.items()]
    command = [options.program, *words, *flags, "--preset=paper", "--device", options.device]
    said = subprocess.run(command, check=True, capture_output=True, text=True).stderr
    return said.partition("device: ")[2].splitlines()[0]


def check_agreement(options: argparse.Namespace, folder: Path) -> str:
    """The two must solve the same problem. Returns cheap2rich's device."""
    out = folder / "run.npy"
    device = cheap2rich(options, ["simulate", "--out", str(out)], 100, 10_000)
    theirs = np.asarray(solver(100, DT, 10_000)(jax.numpy.array([0.07])))[0]
    error = np.linalg.norm(np.load(out)[-1] - theirs) / np.linalg.norm(theirs)
    if not error < 1e-3:
        raise SystemExit(f"the peer differs from cheap2rich by {error:.1e}")
    return device


def time_jax(runs: int, cells: int, steps: int) -> tuple[float, float]:
    """Seconds for each cell-step: in one call, and in the best size of calls."""
    solve = solver(cells, DT, steps)
    rates = jax.numpy.linspace(0.03, 0.09, runs)

    def in_calls_of(size: int) -> None:
        parts = [rates[first : first + size] for first in range(0, runs, size)]
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(lambda part: solve(part).block_until_ready(), parts))

    sizes = {runs} if jax.default_backend() != "cpu" else {min(runs, n) for n in (4, 32, runs)}
    costs = {}
    for size in sizes:
        solve(rates[:size]).block_until_ready()
        costs[size] = best_time(functools.partial(in_calls_of, size)) / (runs * cells * steps)
    return costs[runs], min(costs.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the cheap2rich executable")
    parser.add_argument("--device", default="cpu", help="JAX uses its own default device")
    parser.add_argument("--sizes", default=SIZES, help="RUNSxCELLS, separated by commas")
    parser.add_argument("--work", type=float, default=1e9, help="cell-steps to time at each size")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        device = check_agreement(options, Path(scratch))
        print(f"cheap2rich on {device}; JAX {jax.__version__} on {jax.default_backend()}\n")
        print("| Runs | Cells | cheap2rich, ns | jit(vmap), ns | Ratio | Split JAX, ns | Ratio |")
        print("|---" * 7 + "|")
        for size in options.sizes.split(","):
            runs, cells = map(int, size.split("x"))
            steps = int(np.clip(options.work / (runs * cells), 300, 900_000))
            rates = f"s=0.03:0.09:{runs}" if runs > 1 else "s=0.07"
            words = ["sweep", "--vary", rates, "--out", f"{scratch}/{size}.h5"]
            ours = best_time(functools.partial(cheap2rich, options, words, cells, steps))
            ours /= runs * cells * steps
            # JAX's cost for each step does not depend on their number, so it takes fewer.
            theirs = time_jax(runs, cells, max(steps // 25, 10))
            peers = " | ".join(f"{cost * 1e9:.3g} | {cost / ours:.1f}" for cost in theirs)
            print(f"| {runs:,} | {cells:,} | {ours * 1e9:.3g} | {peers} |", flush=True)


if __name__ == "__main__":
    main()
