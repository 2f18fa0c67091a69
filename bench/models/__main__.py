"""The command line: exports the named models, or all of them."""

import argparse
import sys
import traceback
from pathlib import Path

from .catalog import CATALOG
from .model_folder import describe, write_model_folder


def select(names: list[str]) -> list[str]:
    """Lets `whisper` stand for its two halves. No names selects every model."""
    groups = {"whisper": ["whisper-encoder", "whisper-decoder"]}
    return [member for name in names or CATALOG for member in groups.get(name, [name])]


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="python -m bench.models",
        description="Exports the benchmark models to ONNX. Delete a model's folder to export it again.",
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(CATALOG)} (default: all)")
    parser.add_argument("--out", type=Path, default=Path(".cache/models"), metavar="DIR")
    arguments = parser.parse_args()
    names = select(arguments.names)
    if unknown := [name for name in names if name not in CATALOG]:
        parser.error(f"no model is called {', '.join(unknown)}; choose from {', '.join(CATALOG)}")

    failed = []
    for name in names:
        folder = arguments.out / name
        try:
            if folder.exists():
                print(f"{name}: already exported; {describe(folder)}", flush=True)
                continue
            print(f"{name}: exporting", flush=True)
            write_model_folder(CATALOG[name], folder)
            print(f"{name}: {describe(folder)}", flush=True)
        except Exception:  # one unavailable model should not cost the others
            traceback.print_exc()
            failed.append(name)
    if failed:
        print(f"could not export: {', '.join(failed)}", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
