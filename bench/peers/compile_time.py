"""What Graft costs to compile at -O2, in CPU time, against a file that only includes xsimd."""

import os
import statistics
import subprocess
from collections.abc import Sequence
from pathlib import Path

from .harness import nodes_in, print_table
from .process_cost import Cost, cost_of

_COMPILER = os.environ.get("CXX", "g++")
_DEMO_MODEL = Path("examples/fashion_mnist/model.onnx")

_HEADER_ONLY = """int main(int, char** argv) {
  graft::model m = graft::load(argv[1]);
  graft::optimize(m);
  graft::save(m, argv[2]);
}
"""

_UNARY = ["relu", "sigmoid", "tanh", "exp", "log", "sqrt", "abs", "erf", "floor", "ceil"]


def _includes(headers: Sequence[str]) -> str:
    return "".join(f"#include <graft/{header}.hpp>\n" for header in headers)


def _rules_source(count: int, headers: Sequence[str] = ("ops/activation", "ops/math", "pattern")) -> str:
    """Rules of four operators each, all different, every other one with a guard."""
    lines = [
        _includes(headers),
        "using namespace graft::pattern;",
        'constexpr auto x = value<"x">;',
        'constexpr auto a = constant<"a">;',
        'constexpr auto b = constant<"b">;',
    ]
    for i in range(count):
        outer, inner = _UNARY[i % 10], _UNARY[i // 10 % 10]
        lines.append(f"bool guard{i}(const graft::tensor& t) {{ return t.size() > {i}; }}" if i % 2 else "")
        guard = f".when<guard{i}>(a)" if i % 2 else ""
        pattern, replacement = f"{outer}({inner}(x) * a) + b", f"{inner}({outer}(x) + a * b)"
        lines.append(f'constexpr auto r{i} = rule<"r{i}">({pattern}, {replacement}){guard};')
    names = ", ".join(f"r{i}" for i in range(count))
    lines.append(f"void simplify(graft::model& m) {{ graft::rewrite(m, rules({names})); }}")
    return "\n".join(lines) + "\n"


def _compile(source: str, file: Path, *flags: str) -> Cost:
    file.write_text(source)
    return cost_of(
        [_COMPILER, "-std=c++20", "-O2", "-Iinclude", *flags, "-c", file, "-o", file.with_suffix(".o")]
    )


def _print_costs(cases: dict[str, tuple[str, list[str]]], scratch: Path) -> None:
    def baseline() -> float:
        return _compile("#include <xsimd/xsimd.hpp>\n", scratch / "xsimd.cpp").processor_seconds

    def row(name: str) -> list[object]:
        source, flags = cases[name]
        before, cost, after = baseline(), _compile(source, scratch / "unit.cpp", *flags), baseline()
        unit = statistics.mean([before, after])
        return [
            name,
            f"{cost.processor_seconds:.1f}",
            f"{cost.peak_bytes / 1e9:.2f}",
            f"{unit:.2f}",
            f"{cost.processor_seconds / unit:.1f}",
        ]

    print_table(["File", "CPU seconds", "Peak GB", "xsimd alone", "Times xsimd"], map(row, cases))


def rule_compile_time(_names: Sequence[str], scratch: Path) -> None:
    compiled = ["-DGRAFT_COMPILED"]
    cases = {f"{count} rules": (_rules_source(count), compiled) for count in (10, 100)}
    cases["10 rules, through graft.hpp"] = (_rules_source(10, ["graft"]), compiled)
    cases["the README's example"] = (Path("examples/tour.cpp").read_text(), compiled)
    _print_costs(cases, scratch)


def header_only_compile_time(_names: Sequence[str], scratch: Path) -> None:
    ways = {"their own headers": ("onnx/load", "onnx/save", "optimize"), "graft.hpp": ("graft",)}
    cases: dict[str, tuple[str, list[str]]] = {
        f"load, optimize and save, header-only, through {way}": (_includes(headers) + _HEADER_ONLY, [])
        for way, headers in ways.items()
    }
    _print_costs(cases, scratch)
    # The tests all link graft::compiled, so this is where the headers alone are shown to work.
    program, result = scratch / "program", scratch / "optimized.onnx"
    subprocess.run([_COMPILER, scratch / "unit.o", "-pthread", "-o", program], check=True)
    subprocess.run([program, _DEMO_MODEL, result], check=True)
    print(f"\nThe program took the demo model from {nodes_in(_DEMO_MODEL)} nodes to {nodes_in(result)}.")
