"""Time a whole process, and take its peak memory. Needs Linux or macOS."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

OVERSIGHT = str(Path(sys.executable).with_name("oversight"))


@dataclass(frozen=True, order=True)
class Cost:
    seconds: float
    cpu_seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s ({self.cpu_seconds:.2f} s CPU), {self.megabytes:,.0f} MB"


def cost_of(*command: str | Path, runs: int = 3) -> Cost:
    """The run with the median time. Exit code 1 is an alert, not a failure."""
    costs = []
    for _ in range(runs):
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        errors = process.stderr.read().decode()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode not in (0, 1) or "Traceback" in errors:
            sys.exit(errors)
        peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        costs.append(Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak / 1e6))
    return sorted(costs)[runs // 2]
