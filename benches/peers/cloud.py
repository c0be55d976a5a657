"""Times `cheap2rich prepare` beside SciPy's cKDTree, and prints a Markdown table.

Both read the same HDF5 snapshots and must give the same values. The peer builds its tree the
fastest way that it can, and queries on every core. For the ring it is also timed with cheap2rich's
shortcut: a tree of only the points near the ring's height.
"""

import argparse
import functools
import tempfile
from pathlib import Path

import h5py
import numpy as np
from numpy.typing import NDArray
from scipy.spatial import cKDTree
from timing import best_time, command

Array = NDArray[np.float64]
HEIGHT, RADII, NEIGHBOURS, SNAPSHOTS = 20.0, (34.0, 37.0), 8, 3


def write_snapshot(path: Path, count: int, seed: int) -> None:
    angle, radius, height = (
        np.random.default_rng(seed).uniform([0, 33, 0], [2 * np.pi, 38, 80], (count, 3)).T
    )
    with h5py.File(path, "w") as file:
        file["points"] = np.column_stack([radius * np.cos(angle), radius * np.sin(angle), height])
        file["T"] = 1000 + 300 * np.cos(3 * angle + seed) + 5 * height


def peer(paths: list[Path], heights: Array, reach: float) -> Array:
    """Returns [snapshot, height, angle, radius]."""
    angles = np.arange(100) * 2 * np.pi / 100
    z, angle, radius = np.meshgrid(heights, angles, np.linspace(*RADII, 3), indexing="ij")
    targets = np.stack([radius * np.cos(angle), radius * np.sin(angle), z], axis=-1)
    grids = []
    for path in paths:
        with h5py.File(path) as file:
            points, values = file["points"][:], file["T"][:]
        if np.isfinite(reach):
            near = np.abs(points[:, 2] - HEIGHT) < reach
            points, values = points[near], values[near]
        tree = cKDTree(points, leafsize=64, balanced_tree=False, compact_nodes=False)
        distances, nearest = tree.query(targets, NEIGHBOURS, workers=-1)
        weights = (distances + 1e-12) ** -0.5
        grids.append((weights * values[nearest]).sum(-1) / weights.sum(-1))
    return np.array(grids)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the cheap2rich executable")
    parser.add_argument("--points", type=int, nargs="+", default=[200_000, 5_000_000])
    options = parser.parse_args()

    print("| Points | Job | cheap2rich, s a snapshot | SciPy, s | Ratio |\n" + "|---" * 5 + "|")
    for count in options.points:
        with tempfile.TemporaryDirectory() as scratch:
            paths = [Path(scratch, f"s{seed}.h5") for seed in range(SNAPSHOTS)]
            for seed, path in enumerate(paths):
                write_snapshot(path, count, seed)
            words = ["prepare", *paths, "--variable", "T", "--height", HEIGHT, "--radius", "34:37"]
            ring = functools.partial(
                command, options.program, *words, "--out", f"{scratch}/ring.npy"
            )
            grid = functools.partial(ring, "--grid", f"{scratch}/grid.h5")
            grid()
            with h5py.File(f"{scratch}/grid.h5") as file:
                heights = file["height"][:]
                np.testing.assert_allclose(file["grid"][:], peer(paths, heights, np.inf), rtol=1e-9)
            one = np.array([HEIGHT])
            np.testing.assert_allclose(
                np.load(f"{scratch}/ring.npy"), peer(paths, one, 2)[:, 0].mean(-1), rtol=1e-9
            )
            for job, ours, theirs in [
                ("ring", ring, functools.partial(peer, paths, one, np.inf)),
                ("ring, peer with the shortcut", ring, functools.partial(peer, paths, one, 1.0)),
                ("3 × 100 × 100 grid", grid, functools.partial(peer, paths, heights, np.inf)),
            ]:
                a, b = best_time(ours) / SNAPSHOTS, best_time(theirs) / SNAPSHOTS
                print(f"| {count:,} | {job} | {a:.3f} | {b:.3f} | {b / a:.1f} |", flush=True)


if __name__ == "__main__":
    main()
