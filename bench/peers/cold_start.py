"""python cold_start.py MODEL DATA

Prints the seconds and the peak resident bytes that ONNX Runtime's first answer takes, in a fresh process.
What Python and its imports take is left out.
"""

import os
import re
import sys
import time
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # As a script, this does not import the package that sets it.

import numpy as np
import onnxruntime


def _status(field: str) -> int:
    found = re.search(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())
    assert found
    return int(found[1]) * 1024


def _first_answer(model: str, data: str) -> tuple[float, int]:
    inputs = dict(np.load(data))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    before, start = _status("VmRSS"), time.perf_counter()
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    session.run(None, inputs)
    return time.perf_counter() - start, _status("VmHWM") - before


if __name__ == "__main__":
    print(*_first_answer(*sys.argv[1:]))
