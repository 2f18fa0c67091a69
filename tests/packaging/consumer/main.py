"""Uses an installed graft-onnx, with nothing beside it but NumPy: main.py float.onnx int8.onnx"""

import sys
from importlib import metadata
from pathlib import Path

import graft
import numpy as np

original, by_command = sys.argv[1:]
images = np.random.default_rng(0).random((16, 1, 28, 28), np.float32)
report = graft.quantize(original, images, mode="weights", min_sqnr=0, error_feedback=False)
first, second = (graft.Session(each).run({"image": images}) for each in (original, report.model))

assert report.status == "passed"
assert all(np.allclose(first[name], second[name], atol=0.5) for name in first)
assert graft.compare(original, by_command, images).sqnr > 25
assert graft.__version__ == metadata.version("graft-onnx")
assert {"py.typed", "_native.pyi"} <= {file.name for file in Path(graft.__file__).parent.iterdir()}
print(f"graft-onnx {graft.__version__} on {graft.instruction_set()}: {report.sqnr:.1f} dB")
