"""Times every command on a usual input and on one ten times the size, and prints a Markdown table.

Run it on Linux, which gives peak memory in kilobytes.
"""

import argparse
import multiprocessing
import os
import subprocess
import tempfile
import time

ANGLES = "0,47,118,171,236,305"
JOBS = {
    "`simulate`, to t = 180 and 1,800": "simulate --preset paper --set t_end={end} --out run.h5",
    "`sweep`, 100 and 1,000 runs": (
        "sweep --preset paper --vary s=0.03:0.09:{n}00 --out sweep{n}.h5"
    ),
    "`sweep`, 10,000 and 100,000 short runs": (
        "sweep --preset paper --vary s=0.03:0.09:{n}0000 --set t_end=0.5 --out short{n}.h5"
    ),
    "`sample`": f"sample field.npy --angles {ANGLES} --out log.h5",
    "`analyze`, the log": "analyze log.h5",
    "`analyze`, the field": "analyze field.npy",
    "`train`": "train log.h5 --cells 120 --out model.c2r",
    "`reconstruct`": "reconstruct model.c2r log.h5 --out ring.h5",
    "`place`": "place model.c2r --count 4",
    "`evaluate`": "evaluate ring.h5 --truth field.npy",
    "`discover`": "discover field.npy",
    "`prepare`, the field": "prepare field.npy --frame waves --scale --out still.h5",
    "`prepare`, 0.5 and 5 million points": "prepare cloud.npz --variable T --height 20 --out z.h5",
    "`report`": "report ring.h5 model.c2r --truth field.npy --out report.html",
    "`plot`": "plot ring.h5 --out ring.png",
}


def write_inputs(scale: int) -> None:
    """Runs in its own process, because a command's peak memory starts from its parent's."""
    import numpy as np

    rng = np.random.default_rng(scale)
    turns = np.arange(120) / 120 - np.arange(2000 * scale)[:, None] / 173.3
    np.save("field.npy", np.exp(-4 * (-3 * turns % 1)) + rng.normal(0, 0.02, turns.shape))
    angle, radius, height = rng.uniform([0, 33, 0], [2 * np.pi, 38, 80], (500_000 * scale, 3)).T
    points = np.column_stack([radius * np.cos(angle), radius * np.sin(angle), height])
    np.savez("cloud.npz", points=points, T=np.cos(3 * angle))


def measure(line: list[str]) -> str:
    started = time.perf_counter()
    process = subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise SystemExit(f"{' '.join(line)} failed")
    return f"{time.perf_counter() - started:.2f} | {usage.ru_maxrss // 1024}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=os.path.abspath, help="the cheap2rich executable")
    program = parser.parse_args().program
    cells: dict[str, list[str]] = {job: [] for job in JOBS}
    for scale in (1, 10):
        with tempfile.TemporaryDirectory() as scratch:
            os.chdir(scratch)
            writer = multiprocessing.Process(target=write_inputs, args=(scale,))
            writer.start()
            writer.join()
            for job, words in JOBS.items():
                line = words.format(n=scale, end=180 * scale).split()
                cells[job].append(measure([program, *line, "--device", "cpu"]))
    print("| Command | s | MB | Ten times the size, s | MB |\n" + "|---" * 5 + "|")
    for job, figures in cells.items():
        print(f"| {job} | {' | '.join(figures)} |")


if __name__ == "__main__":
    main()
