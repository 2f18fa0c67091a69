"""Makes trained neural networks smaller and faster.

model = graft.load("model.onnx")
print(graft.quantize(model, samples))
model.save("int8.onnx")
outputs = graft.Session(model).run({"input": image})
"""

from ._errors import CheckError, Error, FileError, GraftWarning, OptionError, SamplesError
from ._jobs import calibrate, compare, compile, compress, optimize, quantize
from ._models import Model, Port, Program, load
from ._native import instruction_set
from ._native import version as __version__
from ._reports import ModelReport, Report
from ._sessions import DecoderSession, Session
from ._statistics import Statistics

__all__ = [
    "CheckError",
    "DecoderSession",
    "Error",
    "FileError",
    "GraftWarning",
    "Model",
    "ModelReport",
    "OptionError",
    "Port",
    "Program",
    "Report",
    "SamplesError",
    "Session",
    "Statistics",
    "__version__",
    "calibrate",
    "compare",
    "compile",
    "compress",
    "instruction_set",
    "load",
    "optimize",
    "quantize",
]
