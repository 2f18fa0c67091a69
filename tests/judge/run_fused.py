"""Runs models in ONNX Runtime with its optimizer on, in a process that may be an emulated one.

Usage: run_fused.py FOLDER... Each has q.onnx and feeds.npz, and gets fused.npy, the first output.
"""

import os
import sys
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime

if __name__ == "__main__":
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    for folder in map(Path, sys.argv[1:]):
        session = onnxruntime.InferenceSession(folder / "q.onnx", options, providers=["CPUExecutionProvider"])
        np.save(folder / "fused.npy", session.run(None, dict(np.load(folder / "feeds.npz")))[0])
