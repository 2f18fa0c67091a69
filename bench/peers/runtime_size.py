"""How large a program is that runs any .graft file."""

import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

from .harness import graft, print_table

_FLAGS = ["-std=c++20", "-O2", "-march=native", "-s", "-ffunction-sections", "-Wl,--gc-sections", "-pthread"]

# The file is named at run time, so the linker can drop no operator and no kernel.
_SOURCE = """#include <graft/runtime/session.hpp>
#include <graft/simd/isa.hpp>
#include <iostream>
int main(int, char** argv) {
  graft::thread_pool pool{2};
  graft::session session{graft::program::open(argv[1]), {.pool = &pool}};
  const auto blank = graft::tensor::of({1, 1, 28, 28}, std::vector<float>(28 * 28));
  const auto outputs = session.run({{session.ports().inputs[0].name, blank}});
  std::cout << graft::isa().name << ' ' << outputs[0].value.size();
}
"""


def runtime_size(_names: Sequence[str], scratch: Path) -> None:
    """Header-only, for this processor, stripped. The C and C++ libraries are shared, as by default."""
    source, runner, program = scratch / "runner.cpp", scratch / "runner", scratch / "demo.graft"
    source.write_text(_SOURCE)
    subprocess.run([os.environ.get("CXX", "g++"), *_FLAGS, "-Iinclude", source, "-o", runner], check=True)
    graft("compile", "examples/fashion_mnist/model.onnx", "-o", program, "--strip")
    isa, classes = subprocess.run(
        [runner, program], capture_output=True, text=True, check=True
    ).stdout.split()
    if classes != "10":
        raise RuntimeError(f"the demo model gave {classes} scores")
    print_table(["Instruction set", "MB"], [[isa, f"{runner.stat().st_size / 1e6:.2f}"]])
