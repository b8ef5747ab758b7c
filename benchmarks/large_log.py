"""`oversight check --by month` on a large simulated CSV, against a bare Polars script and against a tenth of the rows.

python benchmarks/large_log.py [ROWS]
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from process import OVERSIGHT, cost_of
from simulated_log import write_log

BARE_POLARS = """
import sys
import polars as pl

times = pl.col("requested_at", "opened_at", "decided_at").str.to_datetime("%Y-%m-%dT%H:%M:%SZ")
log = pl.read_csv(sys.argv[1]).with_columns(times).sort("approver", "decided_at")
month = pl.col("decided_at").dt.truncate("1mo")
print(log.group_by(month).agg(pl.len(), (pl.col("outcome") == "approved").mean()))
"""


def main() -> None:
    rows = int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000
    with TemporaryDirectory() as folder:
        large, small = Path(folder, "large.csv"), Path(folder, "small.csv")
        # A child's peak memory starts from its parent's, so the logs are made elsewhere.
        with ProcessPoolExecutor(1) as pool:
            list(pool.map(write_log, [large, small], [rows, rows // 10]))
        bare = cost_of(sys.executable, "-c", BARE_POLARS, large)
        check, tenth = (cost_of(OVERSIGHT, "check", log, "--by", "month") for log in (large, small))
        print(f"{rows:,} rows, {large.stat().st_size / 1e6:.0f} MB")
    print(f"bare Polars       {bare}")
    print(f"check --by month  {check}: {check.seconds / bare.seconds:.1f} times (target 6, under 1,500 MB)")
    growth = (
        f"{check.seconds / tenth.seconds:.1f} times the time, {check.megabytes / tenth.megabytes:.1f} times the memory"
    )
    print(f"a tenth of it     {tenth}: ten times the rows take {growth} (target 11)")
    print(f"--help            {cost_of(OVERSIGHT, '--help')}")


if __name__ == "__main__":
    main()
