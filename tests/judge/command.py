"""Drives the graft command."""

import json
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from judges import parse


class Command:
    """Runs `graft` in a folder of its own."""

    def __init__(self, program: Path, folder: Path) -> None:
        self.program = program
        self.folder = folder

    def __call__(self, *arguments: object, status: int = 0, **how: Any) -> subprocess.CompletedProcess[str]:
        done = subprocess.run(
            [self.program, *map(str, arguments)],
            cwd=self.folder,
            capture_output=True,
            text=True,
            check=False,
            **how,
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def json(self, *arguments: object, status: int = 0) -> dict[str, Any]:
        return json.loads(self(*arguments, "--json", status=status).stdout)

    def error(self, *arguments: object, status: int = 1) -> str:
        """The one message of a command that fails."""
        (message,) = self(*arguments, status=status).stderr.splitlines()
        return message

    def model(self, graph: str | onnx.ModelProto, name: str = "m.onnx") -> str:
        onnx.save(parse(17, graph) if isinstance(graph, str) else graph, self.folder / name)
        return name

    def outputs(self, model: object, data: object, *options: object) -> dict[str, np.ndarray]:
        self("run", model, "--data", data, "-o", "out.npz", *options)
        with np.load(self.folder / "out.npz") as arrays:
            return dict(arrays)
