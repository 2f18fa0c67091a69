"""Size against accuracy: `graft compress --ratio` with samples, and one relative error for all tensors.

ONNX Runtime runs what `graft export` gives back, on the evaluation samples. For other sample counts and
ratios: python -m bench.peers.compression --help
"""

import argparse
import json
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .contest import Contest, Counts, announce
from .harness import graft, model_path, open_session, print_table, sqnr

KNOWN = ("resnet18", "resnet50", "vit", "minilm")
RATIOS = (10.0, 16.0)
ERRORS = (0.008, 0.04, 0.1, 0.25)


@dataclass(frozen=True)
class Point:
    megabytes: float
    sqnr: float
    agreement: float


def _measure(contest: Contest, option: str, target: float) -> Point:
    """Programs and figures stay in the contest's folders, and are used again."""
    program = contest.folder.parent / f"{contest.name}-{contest.sizes[0]}{option}{target:g}.graft"
    if not program.exists():
        data: list[str | Path] = ["--data", contest.folder / "calibration"] if option == "--ratio" else []
        graft("compress", model_path(contest.name), "-o", program, option, str(target), "--no-check", *data)
    if not (figures := contest.folder / f"{program.stem}.json").exists():
        graft("export", program, "-o", exported := contest.folder / "exported.onnx")
        expected, found = contest.expected, contest.answers(open_session(exported, optimized=True, threads=1))
        exported.unlink()
        figures.write_text(
            json.dumps([sqnr(expected, found), np.mean(found.argmax(1) == expected.argmax(1))])
        )
    return Point(program.stat().st_size / 1e6, *json.loads(figures.read_text()))


def _saving(point: Point, even: Sequence[Point]) -> str:
    """Against the size that one error needs for the same SQNR, between the two nearest that were measured."""
    rising = sorted(even, key=lambda each: each.sqnr)
    if not rising or not rising[0].sqnr <= point.sqnr <= rising[-1].sqnr:
        return ""
    needed = np.interp(point.sqnr, [each.sqnr for each in rising], [each.megabytes for each in rising])
    return f"{1 - point.megabytes / needed:.0%}"


def _rows(contest: Contest, ratios: Sequence[float], errors: Sequence[float]) -> Iterator[list[object]]:
    def row(label: str, point: Point, saving: str = "") -> list[object]:
        agreement = "" if contest.name == "minilm" else f"{point.agreement:.1%}"
        return [contest.name, f"`{label}`", f"{point.megabytes:.2f}", f"{point.sqnr:.1f}", agreement, saving]

    even = []
    for error in errors:
        even.append(_measure(contest, "--error", error))
        yield row(f"--error {error:g}", even[-1])
    for ratio in ratios:
        point = _measure(contest, "--ratio", ratio)
        yield row(f"--ratio {ratio:g}", point, _saving(point, even))


def _tabulate(
    names: Sequence[str], scratch: Path, counts: Counts, ratios: Sequence[float], errors: Sequence[float]
) -> None:
    if not announce(counts):
        return
    contests = (Contest(name, counts, scratch) for name in names if name in KNOWN)
    print_table(
        ["Model", "Goal", "MB", "dB", "Agreement", "Smaller at equal dB"],
        (row for contest in contests for row in _rows(contest, ratios, errors)),
    )


def compression(names: Sequence[str], scratch: Path) -> None:
    _tabulate(names, scratch, Counts(), RATIOS, ERRORS)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.peers.compression")
    parser.add_argument("--model", action="append", choices=KNOWN, help="only this model; repeats")
    parser.add_argument("--ratios", type=float, nargs="*", default=RATIOS, metavar="R")
    parser.add_argument("--errors", type=float, nargs="*", default=ERRORS, metavar="E")
    parser.add_argument(
        "--cache", type=Path, help="keep programs and figures here; empty it when Graft changes"
    )
    Counts.declare(parser)
    given = parser.parse_args()
    counts = Counts.given(given)
    with tempfile.TemporaryDirectory() as scratch:
        _tabulate(given.model or KNOWN, given.cache or Path(scratch), counts, given.ratios, given.errors)


if __name__ == "__main__":
    main()
