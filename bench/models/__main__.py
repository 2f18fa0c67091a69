"""The command line: exports the named models, or all of them."""

import argparse
import sys
import traceback
from pathlib import Path

from .catalog import CATALOG
from .model_folder import describe, write_model_folder
from .timing import TIMING

RECIPES = CATALOG | {f"timing/{name}": recipe for name, recipe in TIMING.items()}


def select(names: list[str]) -> list[str]:
    """`whisper` and `timing` stand for several models. No names selects all but those of `timing`."""
    groups = {"whisper": ["whisper-encoder", "whisper-decoder"], "timing": [f"timing/{n}" for n in TIMING]}
    return [member for name in names or CATALOG for member in groups.get(name, [name])]


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="python -m bench.models",
        description="Exports the benchmark models to ONNX. Delete a model's folder to export it again.",
    )
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help=f"{', '.join(CATALOG)} (the default), or timing"
    )
    parser.add_argument("--out", type=Path, default=Path(".cache/models"), metavar="DIR")
    arguments = parser.parse_args()
    names = select(arguments.names)
    if unknown := [name for name in names if name not in RECIPES]:
        parser.error(f"no model is called {', '.join(unknown)}; choose from {', '.join(RECIPES)}")

    failed = []
    for name in names:
        folder = arguments.out / name
        try:
            if folder.exists():
                print(f"{name}: already exported; {describe(folder)}", flush=True)
                continue
            print(f"{name}: exporting", flush=True)
            write_model_folder(RECIPES[name], folder)
            print(f"{name}: {describe(folder)}", flush=True)
        except Exception:  # one unavailable model should not cost the others
            traceback.print_exc()
            failed.append(name)
    if failed:
        print(f"could not export: {', '.join(failed)}", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
