"""What the peer benchmarks share."""

import json
import subprocess
import time
from collections.abc import Callable
from typing import Any


def best_time(job: Callable[[], object], repeats: int = 2) -> float:
    def once() -> float:
        started = time.perf_counter()
        job()
        return time.perf_counter() - started

    return min(once() for _ in range(repeats))


def command(program: str, *words: object) -> Any:  # noqa: ANN401
    """Runs a cheap2rich command, and returns its JSON."""
    line = [program, *map(str, words), "--json"]
    return json.loads(subprocess.run(line, check=True, capture_output=True).stdout)
