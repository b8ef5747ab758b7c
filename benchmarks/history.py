"""Syncing a large simulated CSV to a SQLite history, syncing it again, and `check` from that history.

python benchmarks/history.py [ROWS]
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from process import OVERSIGHT, cost_of
from simulated_log import write_log


def main() -> None:
    rows = int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000
    with TemporaryDirectory() as folder:
        log, history, settings = (Path(folder, name) for name in ("log.csv", "history.sqlite", "oversight.toml"))
        settings.write_text('history = "history.sqlite"\n[[sources]]\nlocation = "log.csv"\n', encoding="utf-8")
        # A child's peak memory starts from its parent's, so the log is made elsewhere.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(write_log, log, rows).result()
        sync, check = (OVERSIGHT, "sync", "--config", settings), (OVERSIGHT, "check", "--by", "month")
        first = cost_of(*sync, runs=1)
        print(f"{rows:,} rows: {log.stat().st_size / 1e6:.0f} MB as CSV, {history.stat().st_size / 1e6:.0f} MB kept")
        print(f"first sync (one run)    {first}")
        print(f"repeat sync             {cost_of(*sync)}")
        print(f"check from the history  {cost_of(*check, history)}")
        print(f"check from both         {cost_of(*check, '--config', settings)}")


if __name__ == "__main__":
    main()
