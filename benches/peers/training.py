"""Times cheap2rich's training and inference beside PyTorch's, and prints a Markdown table.

cheap2rich is timed as a whole command, except for the twin recipe's networks, for which it prints
its own time. PyTorch is timed without its import, with one thread and with all, and the better
counts.
"""

import argparse
import functools
import os
import re
import subprocess
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from networks import Corrector, Paper
from numpy.typing import NDArray
from timing import best_time, command

Array = NDArray[np.float64]
LONG_LOG = 50_000
# Inference takes about a second, so each side has the best of a few runs.
REPEATS = 3


class Race:
    def __init__(self, options: argparse.Namespace, folder: Path) -> None:
        self.options, self.folder = options, folder
        self.device = "cpu" if options.device == "cpu" else options.torch_device

    def tensor(self, values: Array) -> torch.Tensor:
        return torch.tensor(values, dtype=torch.float32, device=self.device)

    def file(self, name: str, values: Array) -> Path:
        np.save(self.folder / name, np.ascontiguousarray(values))
        return self.folder / name

    def ours(self, *words: object, repeats: int = 1) -> float:
        return best_time(
            lambda: command(self.options.program, *words, "--device", self.options.device), repeats
        )

    def theirs(self, job: Callable[[float], object], share: float = 1.0, repeats: int = 1) -> float:
        """`job` does a share of its work. A twentieth chooses the threads."""

        def timed(threads: int, share: float) -> float:
            torch.set_num_threads(threads)
            return best_time(
                lambda: (job(share), torch.zeros(1, device=self.device).item()), repeats
            )

        timed(1, 0.01 * share)
        threads = min({1, os.cpu_count() or 1}, key=lambda threads: timed(threads, 0.05 * share))
        return timed(threads, share) / share

    def row(self, job: str, ours: float, theirs: float, note: str = "") -> None:
        print(f"| {job} | {ours:.2f} | {theirs:.2f} | {theirs / ours:.1f} | {note} |", flush=True)

    def paper(
        self,
        title: str,
        truth: Array,
        prior: Array,
        at: NDArray[np.int64],
        batch: int,
        effort: float,
    ) -> Paper:
        split, models = len(truth) * 4 // 5, []
        log = truth[:, at]
        low, span = log[:split].min(), np.ptp(log[:split])
        angles = ",".join(map(str, 360 * at / truth.shape[1]))
        model, out = self.folder / "model.c2r", self.folder / "out.npy"
        ours = self.ours(
            *(
                "train",
                self.file("log.npy", log),
                "--rows",
                f":{split}",
                "--angles",
                angles,
                "--recipe",
                "paper",
            ),
            *(
                "--prior",
                self.file("prior.npy", prior),
                "--batch",
                batch,
                "--effort",
                effort,
                "--out",
                model,
            ),
        )
        self.ours("reconstruct", model, self.folder / "log.npy", "--out", out)
        readings = self.tensor((log - low) / span)

        def train(share: float) -> None:
            torch.manual_seed(0)
            models.append(Paper(torch.tensor(at, device=self.device), truth.shape[1], batch))
            models[-1].train(readings[:split], self.tensor(prior), effort * share)

        theirs = self.theirs(train)
        fields = np.load(out), low + span * models[-1].reconstruct(readings).cpu().numpy()
        errors = [np.sqrt(np.mean((field - truth)[split:] ** 2)) for field in fields]
        self.row(title, ours, theirs, f"RMSE {errors[0]:.4f} and {errors[1]:.4f}")
        return models[-1]

    def paper_inference(self, peer: Paper, log: Array) -> None:
        source, out = self.file("long.npy", log), self.folder / "out.npy"

        def rebuild(share: float) -> None:
            readings = self.tensor(np.load(source)[: int(share * len(log))])
            np.save(out, peer.reconstruct(readings).cpu().double().numpy())

        words = "reconstruct", self.folder / "model.c2r", source, "--out", out
        ours, theirs = self.ours(*words, repeats=REPEATS), self.theirs(rebuild, repeats=REPEATS)
        self.row(f"`paper`, rebuilding {len(log):,} rows", ours, theirs)

    def twin(self, log: Array, angles: str, long_log: Array) -> None:
        model = self.folder / "twin.c2r"
        words = (
            "train",
            self.file("log.npy", log),
            "--angles",
            angles,
            "--out",
            model,
            "--device",
            self.options.device,
        )
        said = subprocess.run(
            [self.options.program, *map(str, words)], check=True, capture_output=True, text=True
        ).stderr
        ours = float(re.findall(r"networks: *([\d.]+) s", said)[0])
        features, misses = (
            torch.randn(14_000, channels, 100, device=self.device) for channels in (18, 2)
        )
        members = [Corrector().to(self.device) for _ in range(2)]

        def on_both(job: Callable[[Corrector], object]) -> None:
            with ThreadPoolExecutor(2) as pool:
                list(pool.map(job, members))

        def train(share: float) -> None:
            on_both(lambda member: member.fit(features, misses, int(10_000 * share)))

        def infer(share: float, member: Corrector) -> None:
            with torch.inference_mode():
                for first in range(0, int(share * len(long_log)), 50):
                    member(features[first % 14_000 :][:50])

        self.row("`twin`, training its networks", ours, self.theirs(train, 0.2))
        ours = self.ours(
            "reconstruct",
            model,
            self.file("long.npy", long_log),
            "--out",
            self.folder / "out.npy",
            repeats=REPEATS,
        )
        theirs = self.theirs(
            lambda share: on_both(functools.partial(infer, share)), repeats=REPEATS
        )
        self.row(
            f"`twin`, rebuilding {len(long_log):,} rows",
            ours,
            theirs,
            "PyTorch runs only the networks",
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the cheap2rich executable")
    parser.add_argument(
        "data", type=Path, help="the folder with the paper's two processed .npy files"
    )
    parser.add_argument("--device", default="cpu", help="cheap2rich's")
    parser.add_argument("--torch-device", default="cuda", help="PyTorch's, unless that one is cpu")
    options = parser.parse_args()
    truth = np.load(options.data / "high_fidelity_sim_processed.npy")
    prior = np.load(options.data / "Koch_model_processed.npy")
    at = 99 * np.arange(25) // 24
    long_log = np.tile(truth[:, at], (LONG_LOG // len(truth), 1))

    def enlarged(field: Array) -> Array:
        """1,310 rows, which give 1,024 training windows, on 1,024 cells."""
        return field[np.arange(1310) * 250 // 1310][:, np.arange(1024) * 100 // 1024]

    print(
        f"PyTorch {torch.__version__}\n\n| Job | cheap2rich, s | PyTorch, s | Ratio | |\n"
        + "|---" * 5
        + "|"
    )
    with tempfile.TemporaryDirectory() as scratch:
        race = Race(options, Path(scratch))
        race.paper_inference(
            race.paper("`paper`, the whole recipe", truth, prior, at, 32, 1.0), long_log
        )
        title = "`paper`, 1,024 cells, 64 sensors, batch 512, a tenth of the epochs"
        race.paper(title, enlarged(truth), enlarged(prior), 16 * np.arange(64), 512, 0.1)
        race.twin(truth[:200, at], ",".join(map(str, 3.6 * at)), long_log)


if __name__ == "__main__":
    main()
