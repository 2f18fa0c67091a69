"""Prints the seconds and the peak resident bytes that a first answer takes, in a process that is still small.

python cold_start.py onnxruntime MODEL DATA     leaves out what Python and its imports take
python cold_start.py COMMAND ARGUMENT...        counts the whole process
"""

import re
import resource
import subprocess
import sys
import time
from pathlib import Path


def _status(field: str) -> int:
    found = re.search(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())
    assert found
    return int(found[1]) * 1024


def _of_onnxruntime(model: str, data: str) -> tuple[float, int]:
    # A child starts with its parent's peak, so the process that runs a command must not have loaded these.
    import numpy as np
    import onnxruntime

    inputs = dict(np.load(data))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    before, start = _status("VmRSS"), time.perf_counter()
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    session.run(None, inputs)
    return time.perf_counter() - start, _status("VmHWM") - before


def _of_command(command: list[str]) -> tuple[float, int]:
    start = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024


if __name__ == "__main__":
    print(*(_of_onnxruntime(*sys.argv[2:]) if sys.argv[1] == "onnxruntime" else _of_command(sys.argv[1:])))
