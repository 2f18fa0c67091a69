"""Fixtures for the tests that hold Graft to onnx and ONNX Runtime. Plain helpers are in judges.py."""

import os
from collections.abc import Callable
from pathlib import Path

# Before anything imports the judges.
os.environ.update(ORT_DISABLE_TELEMETRY="1", OPENVINO_TELEMETRY_OPTOUT="1", HF_HUB_DISABLE_TELEMETRY="1")

import pytest
from command import Command
from judges import Converter, conformance_cases, run_onnxruntime
from optimizing import Optimizer

ROOT = Path(__file__).resolve().parents[2]


def folder_from(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable, default)).resolve()


@pytest.fixture(scope="session")
def graft_bin() -> Path:
    """The folder of Graft's programs."""
    return folder_from("GRAFT_BIN", ROOT / "build" / "bin")


@pytest.fixture(scope="session")
def program(graft_bin: Path) -> Callable[[str], Path]:
    """Finds one of Graft's programs by name."""

    def find(name: str) -> Path:
        if not (graft_bin / name).exists():
            pytest.fail(f"{graft_bin / name} is not built; build it, or set GRAFT_BIN", pytrace=False)
        return graft_bin / name

    return find


@pytest.fixture(scope="session")
def graft_data() -> Path:
    """The folder of outside test data."""
    folder = folder_from("GRAFT_DATA", ROOT.parent / "shared" / "data")
    if not folder.is_dir():
        pytest.skip(f"no test data in {folder}; set GRAFT_DATA")
    return folder


@pytest.fixture(scope="session")
def graft_models() -> list[Path]:
    """A folder for each benchmark model, with model.onnx and samples/."""
    folder = folder_from("GRAFT_MODELS", ROOT / ".cache" / "models")
    models = sorted(path.parent for path in folder.glob("*/model.onnx"))
    if not models:
        pytest.skip(f"no benchmark models in {folder}; export them, or set GRAFT_MODELS")
    return models


@pytest.fixture(scope="session")
def conformance() -> Path:
    return conformance_cases()


@pytest.fixture(scope="session")
def in_scope(conformance: Path) -> list[Path]:
    """The folders of the conformance cases that are within Graft's scope."""
    return [conformance / "node" / name for name in (conformance / "in-scope.txt").read_text().split()]


@pytest.fixture(scope="session")
def run_ort() -> Callable:
    """Runs a model in ONNX Runtime with its optimizer off: run_ort(model, feeds)."""
    return run_onnxruntime


@pytest.fixture
def convert(program: Callable[[str], Path], tmp_path: Path) -> Converter:
    """Loads and saves models with Graft."""
    return Converter(program("convert_tool"), tmp_path)


@pytest.fixture
def graft(program: Callable[[str], Path], tmp_path: Path) -> Command:
    """The graft command, which runs in tmp_path."""
    return Command(program("graft"), tmp_path)


@pytest.fixture
def optimize(graft: Command) -> Optimizer:
    """Runs `graft optimize`."""
    return Optimizer(graft)
