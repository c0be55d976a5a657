"""Times `cheap2rich discover` beside PySINDy's weak form, and prints a Markdown table.

cheap2rich is timed as a whole command: start-up, reading, its default library of 20 terms, the
choice of terms and 40 resamples. PySINDy is timed for one fit in memory, with 500 windows, powers
of u up to 2, and derivatives only up to the true equation's order.
"""

import argparse
import functools
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pysindy
import scipy.io
from numpy.typing import NDArray
from timing import best_time, command

Array = NDArray[np.float64]
SETS = {
    "burgers": ("usol", "t", 2, 2),
    "kdv": ("usol", "t", 3, 2),
    "kuramoto_sivishinky": ("uu", "tt", 4, 3),
}


def peer(u: Array, x: Array, t: Array, order: int) -> int:
    """Returns the number of terms that it finds."""
    np.random.seed(0)
    grid = np.stack(np.meshgrid(x, t, indexing="ij"), axis=-1)
    library = pysindy.WeakPDELibrary(
        function_library=pysindy.PolynomialLibrary(degree=2, include_bias=False),
        derivative_order=order,
        spatiotemporal_grid=grid,
        include_bias=True,
        K=500,
    )
    model = pysindy.SINDy(feature_library=library, optimizer=pysindy.STLSQ(threshold=0.05))
    model.fit(u[..., None], t=t)
    return int(np.count_nonzero(model.coefficients()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the cheap2rich executable")
    parser.add_argument("data", type=Path, help="the folder with PySINDy's example .mat files")
    options = parser.parse_args()
    warnings.simplefilter("ignore")

    print("| Set | True terms | cheap2rich: terms | ms | PySINDy: terms | ms | Ratio |")
    print("|---" * 7 + "|")
    for name, (variable, clock, order, true_terms) in SETS.items():
        file = scipy.io.loadmat(options.data / f"{name}.mat")
        u, x, t = file[variable].real, file["x"].ravel(), file[clock].ravel()
        u = u + 0.01 * u.std() * np.random.default_rng(0).standard_normal(u.shape)
        with tempfile.TemporaryDirectory() as scratch:
            np.save(f"{scratch}/u.npy", np.ascontiguousarray(u.T))
            ours = functools.partial(command, options.program, "discover", f"{scratch}/u.npy")
            theirs = functools.partial(peer, u, x, t, order)
            seconds = best_time(ours, 5), best_time(theirs, 3)
            cells = [true_terms, len(ours()["terms"]), f"{1e3 * seconds[0]:.0f}", theirs()]
        cells += [f"{1e3 * seconds[1]:.0f}", f"{seconds[1] / seconds[0]:.0f}"]
        print(f"| {name} | {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    main()
