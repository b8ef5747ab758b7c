"""`oversight advise` against `oversight check`, on a large simulated CSV in which every request has arguments.

python benchmarks/advice.py [ROWS] [RUNS]
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from process import OVERSIGHT, cost_of
from simulated_log import write_log


def write_log_with_arguments(path: Path, rows: int) -> None:
    """Five arguments each, and threads of two. Push-back comes only on large or public requests."""
    write_log(path, rows)
    log, random = pl.read_csv(path), np.random.default_rng(2)
    risky = (log["outcome"] != "approved").to_numpy() | (random.random(rows) < 0.3)
    large = risky & (random.random(rows) < 0.7)
    arguments = pl.DataFrame(
        {
            "amount": np.where(large, random.uniform(150, 900, rows), random.uniform(1, 150, rows)).round(2),
            "audience": np.where(risky & ~large, "public", random.choice(["staff", "customer"], rows)),
            "rows": random.geometric(0.05, rows),
            "region": random.choice(["north", "south", "east", "west"], rows),
            "order": random.integers(10**6, 10**7, rows),
        }
    ).with_columns(order=pl.format("A{}", "order"))
    log.with_columns(
        thread_id=pl.format("thread-{}", pl.int_range(pl.len()) // 2),
        parameters=arguments.to_struct().struct.json_encode(),
    ).write_csv(path)


def main() -> None:
    rows, runs = (int(given) for given in (*sys.argv[1:], *("1000000", "3")[len(sys.argv) - 1 :]))
    with TemporaryDirectory() as folder:
        log = Path(folder, "large.csv")
        # A child's peak memory starts from its parent's, so the log is made elsewhere.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(write_log_with_arguments, log, rows).result()
        check, advise = (cost_of(OVERSIGHT, it, log, "--period", "2025-12", runs=runs) for it in ("check", "advise"))
    print(f"{rows:,} rows\ncheck   {check}")
    times = f"{advise.seconds / check.seconds:.2f} times, {advise.cpu_seconds / check.cpu_seconds:.2f} by CPU"
    print(f"advise  {advise}: {times} (target 2)")


if __name__ == "__main__":
    main()
