"""Time a running dashboard's look for new records, with nothing new and with one more row.

Run: python benchmarks/new_records.py [ROWS]
"""

import resource
import sys
import time
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from simulated_log import write_log

from oversight_health.dashboard.state.dataset import Launch, Served
from oversight_health.dashboard.state.lookout import Lookout


def main(rows: int) -> None:
    with TemporaryDirectory() as folder, chdir(folder):
        write_log(log := Path("approvals.csv"), rows)
        *earlier, last = log.read_bytes().splitlines(keepends=True)
        log.write_bytes(b"".join(earlier))
        del earlier
        served = Served(Launch((str(log),)))
        # As an open tab does, which keeps this reading in memory beside the next.
        _ = served.hold().monthly
        for what, added in (("Nothing new", b""), ("One more row", last)):
            with log.open("ab") as file:
                file.write(added)
            start = time.perf_counter()
            Lookout(served).look()
            print(f"{what}: {time.perf_counter() - start:.3f} s, {served.dataset.record_count:,} records")
        print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024:,} MB")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000)
