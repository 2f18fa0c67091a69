"""The time and the memory that a process takes."""

import re
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

Command = Sequence[str | Path]

# A child's peak memory starts from that of its parent, so a small process stands between.
_GO_BETWEEN = """import os, sys, time
start = time.perf_counter()
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
_, status, used = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet), 0)
print(time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss * 1024)
sys.exit(status != 0)
"""


class Cost(NamedTuple):
    seconds: float
    processor_seconds: float
    peak_bytes: float
    """Resident, so the pages of mapped files count."""


def cost_of(*commands: Command) -> Cost:
    """Of running them in turn."""
    costs = [
        Cost(
            *map(float, subprocess.check_output([sys.executable, "-S", "-c", _GO_BETWEEN, *command]).split())
        )
        for command in commands
    ]
    seconds, processor_seconds, peaks = zip(*costs, strict=True)
    return Cost(sum(seconds), sum(processor_seconds), max(peaks))


def peak_anonymous_bytes(command: Command) -> int:
    """Linux keeps no peak of this, so it is read every millisecond. Mapped files do not count."""
    peak = 0
    with subprocess.Popen(command) as process:
        while process.poll() is None:
            if found := re.search(r"RssAnon:\s*(\d+) kB", Path(f"/proc/{process.pid}/status").read_text()):
                peak = max(peak, int(found[1]) * 1024)
            time.sleep(0.001)
    return peak
