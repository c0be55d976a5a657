"""Times `cheap2rich sweep` beside the JAX peer, and prints a Markdown table.

cheap2rich is timed as a whole command, start-up and output included. JAX is timed without its
compilation, and gets the best of several ways to spread the runs over the cores.
"""

import argparse
import functools
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jax
import numpy as np
from koch_jax import solver

DT = 0.0002
SIZES = "1x100,64x100,4096x100,65536x100,64x137,64x1000,1x4800,64x4800"


def best_time(job: Callable[[], object], repeats: int = 2) -> float:
    def once() -> float:
        started = time.perf_counter()
        job()
        return time.perf_counter() - started

    return min(once() for _ in range(repeats))


def cheap2rich(options: argparse.Namespace, words: list[str], cells: int, steps: int) -> None:
    settings = {"cells": cells, "dt": DT, "t_end": DT * steps, "spark_start": 0, "on_time": 0}
    flags = [f"--set={name}={value}" for name, value in settings.items()]
    command = [options.program, *words, *flags, "--device", options.device]
    subprocess.run(command, check=True, capture_output=True)


def check_agreement(options: argparse.Namespace, folder: Path) -> None:
    """The two must solve the same problem."""
    out = folder / "run.npy"
    cheap2rich(options, ["simulate", "--out", str(out)], 100, 10_000)
    theirs = np.asarray(solver(100, DT, 10_000)(jax.numpy.array([0.07])))[0]
    error = np.linalg.norm(np.load(out)[-1] - theirs) / np.linalg.norm(theirs)
    if not error < 1e-3:
        raise SystemExit(f"the peer differs from cheap2rich by {error:.1e}")


def time_jax(runs: int, cells: int, steps: int) -> float:
    """Seconds for each cell-step: all runs in one call, or in cache-sized calls on every core."""
    solve = solver(cells, DT, steps)
    rates = jax.numpy.linspace(0.03, 0.09, runs)

    def in_calls_of(size: int) -> None:
        parts = [rates[first : first + size] for first in range(0, runs, size)]
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(lambda part: solve(part).block_until_ready(), parts))

    sizes = {runs} if jax.default_backend() != "cpu" else {min(runs, n) for n in (4, 32, runs)}
    for size in sizes:
        solve(rates[:size]).block_until_ready()
    fastest = min(best_time(functools.partial(in_calls_of, size)) for size in sizes)
    return fastest / (runs * cells * steps)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the cheap2rich executable")
    parser.add_argument("--device", default="cpu", help="JAX uses its own default device")
    parser.add_argument("--sizes", default=SIZES, help="RUNSxCELLS, separated by commas")
    parser.add_argument("--work", type=float, default=5e8, help="cell-steps to time at each size")
    options = parser.parse_args()

    print(f"cheap2rich on {options.device}; JAX {jax.__version__} on {jax.default_backend()}\n")
    print("| Runs | Cells | cheap2rich, ns | JAX, ns | Ratio |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        check_agreement(options, Path(scratch))
        for size in options.sizes.split(","):
            runs, cells = map(int, size.split("x"))
            steps = int(np.clip(options.work / (runs * cells), 500, 900_000))
            rates = f"s=0.03:0.09:{runs}" if runs > 1 else "s=0.07"
            words = ["sweep", "--vary", rates, "--out", f"{scratch}/sweep.h5"]
            ours = best_time(functools.partial(cheap2rich, options, words, cells, steps))
            ours /= runs * cells * steps
            # JAX's cost for each step does not depend on their number, so it takes fewer.
            theirs = time_jax(runs, cells, max(steps // 50, 5))
            figures = f"{ours * 1e9:.2f} | {theirs * 1e9:.1f} | {theirs / ours:.1f}"
            print(f"| {runs:,} | {cells:,} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
