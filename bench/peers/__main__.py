"""python -m bench.peers [BENCHMARK...] [--model NAME]..."""

import argparse
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from .calibration_cost import calibration_cost
from .charts import charts
from .compile_time import header_only_compile_time, rule_compile_time
from .compression import compression
from .compression_cost import against_zstd, compression_memory, ratio_cost
from .decoding import decoding
from .divergence import divergence
from .fidelity import fidelity
from .four_bits import four_bit_speed
from .growth import growth
from .harness import MODELS
from .int8_speed import int8_speed
from .int8_weights import agreement, int8_weights
from .interfaces import interfaces
from .modes import modes
from .precision import half_precision
from .programs import programs
from .quantizers import quantizers
from .runtime import first_answer, roofline, runtime
from .runtime_size import runtime_size
from .simplifiers import simplifiers
from .static_int8 import static_int8
from .targets import targets

Benchmark = Callable[[Sequence[str], Path], None]

ON_MODELS: list[Benchmark] = [
    fidelity,
    programs,
    runtime,
    roofline,
    first_answer,
    int8_weights,
    agreement,
    half_precision,
    modes,
    quantizers,
    static_int8,
    calibration_cost,
    compression,
    against_zstd,
    ratio_cost,
    compression_memory,
    decoding,
    divergence,
    four_bit_speed,
    simplifiers,
    interfaces,
]
BENCHMARKS = {
    each.__name__: each
    for each in [
        *ON_MODELS,
        targets,
        int8_speed,
        growth,
        runtime_size,
        rule_compile_time,
        header_only_compile_time,
        charts,
    ]
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.peers")
    parser.add_argument("benchmarks", nargs="*", metavar="BENCHMARK", help=", ".join(BENCHMARKS))
    parser.add_argument("--model", action="append", help="only this model; repeats")
    arguments = parser.parse_args()
    if unknown := set(arguments.benchmarks) - set(BENCHMARKS):
        parser.error(f"no benchmark is named {min(unknown)}; there are {', '.join(BENCHMARKS)}")

    models = arguments.model or sorted(path.parent.name for path in MODELS.glob("*/model.onnx"))
    for name in arguments.benchmarks or BENCHMARKS:
        print(f"\n## {name}\n", flush=True)
        if BENCHMARKS[name] in ON_MODELS and not models:
            print(f"Skipped: there are no models in {MODELS}. `./run models` exports them.")
            continue
        with tempfile.TemporaryDirectory() as scratch:
            chosen = models if BENCHMARKS[name] in ON_MODELS else arguments.model or []
            BENCHMARKS[name](chosen, Path(scratch))


if __name__ == "__main__":
    main()
