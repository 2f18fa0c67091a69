"""Each job through Python, the command and C++, file to file on defaults, and the cost of a call."""

import subprocess
import timeit
import warnings
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import onnx

from .harness import COMMAND, model_path, open_session, print_table, sample_paths, seconds
from .harness import graft as command

TINY = Path("examples/fashion_mnist/model.onnx")
LARGE = "resnet50"
SUFFIXES = {
    "optimize": ".onnx",
    "quantize": ".onnx",
    "compress": ".graft",
    "compile": ".graft",
    "compare": "",
}


def _in_python(job: str, model: Path, samples: Path, output: Path) -> None:
    import graft

    if job == "compare":
        graft.compare(model, model, samples)
    else:
        made = getattr(graft, job)(model, samples)
        getattr(made, "model", made).save(output)


def _row(title: str, job: str, model: Path, samples: Path, scratch: Path) -> list[str]:
    output = scratch / f"result{SUFFIXES[job]}"
    rest: list[str | Path] = [model] if job == "compare" else ["-o", output]
    ways = [
        lambda: 1000 * seconds(partial(_in_python, job, model, samples, output)),
        lambda: 1000 * seconds(partial(command, job, model, "--data", samples, *rest)),
        lambda: float(
            subprocess.check_output([COMMAND.with_name("interfaces_timer"), job, model, samples, output])
        ),
    ]
    times = np.empty((3, len(ways)))
    for turn, way in np.ndindex(*times.shape):
        output.unlink(missing_ok=True)
        times[turn, way] = ways[way]()
    return [title, job, *(f"{ms:.0f}" for ms in times.min(axis=0))]


def _rows(names: Sequence[str], scratch: Path) -> Iterator[list[str]]:
    np.savez(
        images := scratch / "images.npz", image=np.random.default_rng(0).random((16, 1, 28, 28), np.float32)
    )
    yield from (_row("Fashion-MNIST", job, TINY, images, scratch) for job in SUFFIXES)
    if LARGE in names:
        yield from (
            _row(LARGE, job, model_path(LARGE), sample_paths(LARGE)[0].parent, scratch) for job in SUFFIXES
        )


def _overhead(scratch: Path) -> str:
    import graft

    text = '<ir_version: 8, opset_import: ["": 17]> g (float[1, 8] x) => (float[1, 8] y) { y = Relu(x) }'
    onnx.save(onnx.parser.parse_model(text), path := scratch / "relu.onnx")
    inputs = {"x": np.ones((1, 8), np.float32)}
    calls = [
        partial(graft.Session(path).run, inputs),
        partial(open_session(path, optimized=True).run, None, inputs),
    ]
    ours, theirs = np.min(
        [[100 * timeit.timeit(call, number=10_000) for call in calls] for _ in range(9)], axis=0
    )
    return f"A run of one Relu: {ours:.2f} µs, against {theirs:.2f} in ONNX Runtime = {ours / theirs:.2f}"


def interfaces(names: Sequence[str], scratch: Path) -> None:
    warnings.simplefilter("ignore")
    print(_overhead(scratch), end="\n\n")
    print_table(["Model", "Job", "Python, ms", "Command", "C++"], _rows(names, scratch))
