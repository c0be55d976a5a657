"""Times reading a large log beside pandas and npTDMS, and prints a Markdown table.

cheap2rich is timed as a whole command that reads the file and saves its last rows, which must equal
the peer's. Each peer is timed in memory and without its import, to a float64 table of the readings.
"""

import argparse
import functools
import os
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from nptdms import ChannelObject, TdmsFile, TdmsWriter
from numpy.typing import NDArray
from timing import best_time, command

Array = NDArray[np.float64]
GAUGES, BLOCK = 8, 50_000


def readings(seed: int, rows: int = BLOCK) -> Array:
    return np.random.default_rng(seed).normal(1, 2, (rows, GAUGES))


def write_csv(path: Path, size: float) -> None:
    tails = [",".join(f"{value:.6e}" for value in row) for row in readings(0)]
    with path.open("w") as file:
        file.write("time," + ",".join(f"P{gauge}" for gauge in range(GAUGES)) + "\n")
        first = 0
        while file.tell() < size:
            file.writelines(f"{row / 1e6:.6f},{tail}\n" for row, tail in enumerate(tails, first))
            first += BLOCK


def write_tdms(path: Path, size: float, kind: str, rows: int) -> None:
    scale = {"Scale_Type": "Linear", "Linear_Slope": 1e-3, "Linear_Y_Intercept": 0.5}
    properties: dict[str, object] = {"wf_increment": 1e-6}
    if kind == "int16":
        properties |= {f"NI_Scale[0]_{name}": value for name, value in scale.items()}
    block = (1000 * readings(1, rows).T).astype(kind, order="C")
    with TdmsWriter(path) as writer:
        for segment in range(int(size / block.nbytes) + 1):
            own = None if segment else properties
            writer.write_segment([ChannelObject("g", f"P{i}", v, own) for i, v in enumerate(block)])


def with_pandas(path: Path, engine: str) -> Array:
    return np.asarray(pd.read_csv(path, engine=engine).iloc[:, 1:])


def with_nptdms(path: Path) -> Array:
    return np.array([channel[:] for channel in TdmsFile.read(path)["g"].channels()]).T


def compare(program: str, label: str, path: Path, name: str, peer: Callable[[], Array]) -> None:
    os.sync()
    expected, out = peer(), path.with_suffix(".npy")
    words = ["prepare", path, "--rows", f"{len(expected) - 100}:", "--out", out]
    ours = best_time(functools.partial(command, program, *words), 3)
    np.testing.assert_allclose(np.load(out), expected[-100:], rtol=1e-12)
    del expected
    theirs, megabytes = best_time(peer, 3), path.stat().st_size / 1e6
    print(
        f"| {label} | {megabytes:.0f} | {ours:.2f} | {name} | {theirs:.2f} | {theirs / ours:.1f} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the cheap2rich executable")
    parser.add_argument("--megabytes", type=float, default=500)
    options = parser.parse_args()

    size = 1e6 * options.megabytes
    print("| File | MB | cheap2rich, s | Peer | Its s | Ratio |\n" + "|---" * 6 + "|")
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "log.csv")
        write_csv(path, size)
        for engine in ["c", "pyarrow"]:
            peer = functools.partial(with_pandas, path, engine)
            compare(options.program, "CSV", path, f"pandas, `{engine}`", peer)
        path = Path(scratch, "log.tdms")
        for kind, rows, share in [("float64", BLOCK, 1), ("int16", BLOCK, 4), ("float64", 250, 5)]:
            write_tdms(path, size / share, kind, rows)
            label = f"TDMS, {kind}, {rows:,} rows a segment"
            compare(options.program, label, path, "npTDMS", functools.partial(with_nptdms, path))


if __name__ == "__main__":
    main()
