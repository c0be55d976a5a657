"""How often a default sweep gives the converged, long-run answer, on random engines.

The reference is the default scheme on cells of 0.015, to t = 1,200. A case is left out if a second
reference, with the minmod limiter on cells of 0.02, gives another regime or count.
"""

import argparse
import json
import random
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import Any

RANGES = {"s": (0.03, 0.09), "da": (150, 500), "hv": (20, 30), "ea": (10, 13), "length": (18, 42)}
MEASURES = {
    "co_rotating": ["wave_speed", "mean_temperature", "peak_temperature", "peak_pressure"],
    "counter_rotating": ["wave_speed", "mean_temperature", "peak_temperature", "peak_pressure"],
    "pulsing": ["pulse_frequency", "mean_temperature", "peak_temperature", "peak_pressure"],
}
Run = dict[str, Any]


def sweep(program: str, cases: list[Run], width: float | None, *settings: str) -> list[Run]:
    """Runs the cases, on cells of this width if one is given."""
    if width:
        cases = [case | {"cells": round(case["length"] / width)} for case in cases]
    with tempfile.TemporaryDirectory() as scratch:
        table = Path(scratch) / "cases.csv"
        lines = [cases[0].keys(), *(map(str, case.values()) for case in cases)]
        table.write_text("".join(",".join(line) + "\n" for line in lines))
        command = [program, "sweep", f"--cases={table}", f"--out={scratch}/out.h5", "--json"]
        done = subprocess.run([*command, *settings], check=True, capture_output=True)
    runs: list[Run] = json.loads(done.stdout)["runs"]
    return runs


def name(run: Run) -> tuple[str, int]:
    return run["regime"], run["wave_count"]


def score(label: str, runs: list[Run], references: dict[int, Run]) -> list[tuple[Run, Run]]:
    """Prints a row, and returns the runs that are right, each with its reference."""
    pairs = [(runs[index], reference) for index, reference in references.items()]
    right = [(run, reference) for run, reference in pairs if name(run) == name(reference)]
    misled = sum(run["settled"] for run, reference in pairs if name(run) != name(reference))
    one_way = [pair for pair in right if pair[0]["regime"] == "co_rotating"]
    worst = max(abs(abs(run["wave_speed"] / other["wave_speed"]) - 1) for run, other in one_way)
    unsettled = sum(not run["settled"] for run, _ in pairs)
    print(f"| {label} | {len(right)} | {misled} | {unsettled} | {worst:.1%} |", flush=True)
    return right


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the cheap2rich executable")
    parser.add_argument("--cases", type=int, default=160)
    parser.add_argument("--seed", type=int, default=2)
    options = parser.parse_args()
    draw = random.Random(options.seed).uniform
    cases = [{key: draw(*span) for key, span in RANGES.items()} for _ in range(options.cases)]

    first = sweep(options.program, cases, 0.015, "--set=t_end=1200")
    second = sweep(options.program, cases, 0.02, "--set=t_end=1200", "--set=limiter=1")
    references = {index: run for index, run in enumerate(first) if name(run) == name(second[index])}
    waves = sum(run["regime"] != "no_waves" for run in references.values())
    print(f"The references agree on {len(references)} cases, of which {waves} have waves.\n")
    print("| Settings | Right | Wrong, and called settled | Not settled | Worst one-way speed |")
    print("|---" * 5 + "|")
    right = score("Default", sweep(options.program, cases, None), references)
    score("`--preset paper`", sweep(options.program, cases, None, "--preset=paper"), references)
    for width in (0.0625, 0.04, 0.03):
        runs = sweep(options.program, cases, width, "--set=limiter=1")
        score(f"Minmod on cells of {width}", runs, references)

    print("\n| Regime | Measure | Median error | Least | Greatest |\n" + "|---" * 5 + "|")
    for regime, measures in MEASURES.items():
        pairs = [pair for pair in right if pair[0]["regime"] == regime]
        for key in measures if pairs else []:
            errors = [abs(run[key] / reference[key]) - 1 for run, reference in pairs]
            figures = (statistics.median(errors), min(errors), max(errors))
            print(f"| {regime}, {len(pairs)} | {key} |", *(f"{error:+.1%} |" for error in figures))


if __name__ == "__main__":
    main()
