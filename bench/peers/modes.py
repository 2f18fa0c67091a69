"""The size, the accuracy and the processor time of every mode of `graft quantize` and `graft compress`.

To compare two builds, record the figures of one, and hold the other to them:

    GRAFT_BIN=old/bin python -m bench.peers.modes --record pins.json
    GRAFT_BIN=new/bin python -m bench.peers.modes --against pins.json

The second exits with 1 if a file grew or lost accuracy. Times vary too much to fail on.
"""

import argparse
import json
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import onnx

from .contest import Contest, Counts, announce
from .harness import COMMAND, graft, model_path, open_session, print_table, sqnr
from .process_cost import cost_of
from .static_int8 import KNOWN

BLOCKS = "quantize --mode weights --bits 4 --block 32"
MODES = {
    "weights": "quantize --no-check",
    "blocks": f"{BLOCKS} --no-check",
    "blocks-samples": f"{BLOCKS} --data SAMPLES --min-sqnr 0",
    "blocks-bound": f"{BLOCKS} --data SAMPLES --min-sqnr 22",
    "dynamic": "quantize --mode dynamic --no-check",
    "static": "quantize --data SAMPLES",
    "static-bound": "quantize --data SAMPLES --min-sqnr 26",
    "ratio": "compress --data SAMPLES --ratio 8",
    "compress-bound": "compress --data SAMPLES --min-sqnr 20",
}


class Figures(NamedTuple):
    size: int
    decibels: float
    """Of the first output on the evaluation samples, in ONNX Runtime with its optimizer on."""
    processor_seconds: float

    def cells(self) -> list[str]:
        return [f"{self.size / 1e6:.3f}", f"{self.decibels:.2f}", f"{self.processor_seconds:.1f}"]

    def is_worse_than(self, pinned: "Figures") -> bool:
        return self.size > pinned.size or self.decibels < pinned.decibels


Records = dict[str, Figures]


def _measure(contest: Contest, mode: str) -> Figures:
    action, *options = (contest.folder / "calibration" if w == "SAMPLES" else w for w in MODES[mode].split())
    standard = contest.folder / "mode.onnx"
    written = contest.folder / "mode.graft" if action == "compress" else standard
    cost = cost_of(
        [COMMAND, action, model_path(contest.name), "-o", written, *options, "--threads", "1", "--quiet"]
    )
    if written != standard:
        graft("export", written, "-o", standard)
    onnx.checker.check_model(str(standard))
    found = contest.answers(open_session(standard, optimized=True, threads=1))
    return Figures(written.stat().st_size, sqnr(contest.expected, found), cost.processor_seconds)


def _tabulate(
    names: Sequence[str], chosen: Sequence[str], counts: Counts, scratch: Path, pins: Records
) -> Records:
    records: Records = {}

    def rows() -> Iterator[list[str]]:
        for contest in (Contest(name, counts, scratch) for name in names if name in KNOWN):
            for mode in chosen:
                key = f"{contest.folder.name} {mode}"
                records[key] = _measure(contest, mode)
                cells = records[key].cells()
                if key in pins:
                    cells = [f"{old} -> {new}" for old, new in zip(pins[key].cells(), cells, strict=True)]
                yield [contest.name, mode, *cells]

    if announce(counts):
        print_table(["Model", "Mode", "MB", "dB", "CPU, s"], rows())
    return records


def modes(names: Sequence[str], scratch: Path) -> None:
    _tabulate(names, list(MODES), Counts(), scratch, {})


def _read(path: Path) -> Records:
    return {key: Figures(*figures) for key, figures in json.loads(path.read_text()).items()}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.peers.modes")
    parser.add_argument("--model", action="append", choices=KNOWN, help="only this model; repeats")
    parser.add_argument("--mode", action="append", choices=MODES, help="only this mode; repeats")
    parser.add_argument("--record", type=Path, help="add the figures to this JSON file")
    parser.add_argument(
        "--against", type=Path, help="fail if a size or an accuracy is worse than in this one"
    )
    parser.add_argument("--cache", type=Path, help="keep the samples and the float answers here")
    Counts.declare(parser)
    given = parser.parse_args()
    pins = _read(given.against) if given.against else {}
    with tempfile.TemporaryDirectory() as scratch:
        folder = given.cache or Path(scratch)
        records = _tabulate(
            given.model or KNOWN, given.mode or list(MODES), Counts.given(given), folder, pins
        )
    if given.record:
        earlier = _read(given.record) if given.record.exists() else {}
        given.record.write_text(json.dumps(earlier | records, indent=1))
    faults = [f"{key}: worse" for key, now in records.items() if key in pins and now.is_worse_than(pins[key])]
    faults += [f"{key}: not recorded" for key in records if given.against and key not in pins]
    print("", *faults, sep="\n")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
