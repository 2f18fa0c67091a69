"""The package is tested as it lies in the build folder, beside the command of the same build."""

import os
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("GRAFT_BIN", ROOT / "build" / "bin")).resolve()

os.environ.update(ORT_DISABLE_TELEMETRY="1", OPENVINO_TELEMETRY_OPTOUT="1", HF_HUB_DISABLE_TELEMETRY="1")
os.environ["PYTHONPATH"] = str(BIN.parent / "python")
sys.path += [os.environ["PYTHONPATH"], str(ROOT / "tests" / "judge")]

from command import Command  # noqa: E402


@pytest.fixture
def command(tmp_path):
    return Command(BIN / "graft", tmp_path)


def pytest_collection_modifyitems(items):
    for item in items:
        item.add_marker(pytest.mark.filterwarnings("ignore:not checked:UserWarning"))
