"""Help, suggestions, the progress bar and Ctrl-C."""

import json
import os
import pty
import re
import shlex
import shutil
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

DEMO_MODEL = Path(__file__).resolve().parents[2] / "examples" / "fashion_mnist" / "model.onnx"

LOOP = """g (int64[1] trips) => (float[1] y) <float[1] zero = {0}, bool go = {1}> {
    count = Squeeze(trips)
    y = Loop(count, go, zero) <body = b (int64 i, bool c, float[1] v) => (bool d, float[1] w) {
        d = Identity(c)
        w = Cos(v)
    }>
}"""


@pytest.fixture
def demo(graft):
    shutil.copy(DEMO_MODEL, graft.folder)
    np.savez(
        graft.folder / "samples.npz", image=np.random.default_rng(0).random((16, 1, 1, 28, 28), np.float32)
    )
    (graft.folder / "photos").mkdir()
    for angle in (0, 90):
        Image.linear_gradient("L").rotate(angle).save(graft.folder / "photos" / f"{angle}.jpg")


def test_every_example_in_the_help_works(graft, demo):
    overview = graft("--help").stdout
    names = re.findall(r"^  (\w+)  ", overview.split("Subcommands:")[1], re.M)
    assert len(names) == 11
    for page in [overview, *(graft(name, "--help").stdout for name in names)]:
        examples = page.split("Examples:\n")[1].strip().splitlines()
        for example in examples:
            graft(*shlex.split(example)[1:])


@pytest.mark.parametrize(
    ("arguments", "meant", "status"),
    [
        ("quantise model.onnx -o o.onnx", "quantize", 2),
        ("quantize model.onnx --ouput o.onnx", "--output", 2),
        ("quantize model.onnx -o o.onnx --min_sqnr=30", "--min-sqnr", 2),
        ("quantize model.onnx -o o.onnx --mode weigths", "weights", 2),
        ("optimize model.onnx -o o.onnx --disable merge_transpose", "merge_transposes", 2),
        ("compile model.onnx -o o.graft --disable merge_transpose", "merge_transposes", 1),
        ("compile model.onnx -o o.graft --on-reference Matmul", "MatMul", 1),
        ("inspect model.onnx --input-shape images:1x1x28x28", "image", 1),
        ("run model.onnx -o o.npz --data samples.npz --carry logit:image", "logits", 1),
    ],
)
def test_a_misspelt_name_gets_a_suggestion(graft, demo, arguments, meant, status):
    assert f"(did you mean '{meant}'?)" in graft.error(*arguments.split(), status=status)


@pytest.mark.parametrize("mode", ["weights", "dynamic"])
def test_a_misspelt_exclusion_gets_a_suggestion(graft, mode):
    weight = f"<float[32,32] classifier = {{{'1,' * 1023}2}}>"
    graft.model(f"g (float[1,32] x) => (float[1,32] y) {weight} {{ y = MatMul(x, classifier) }}")
    message = graft.error("quantize", "m.onnx", "-o", "o.onnx", "--mode", mode, "--exclude", "clasifier")
    assert "(did you mean 'classifier'?)" in message


def test_the_default_threads_are_those_that_can_run(graft, demo):
    def on_one_processor():
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})

    done = graft("bench", "model.onnx", "--runs", 1, "--json", preexec_fn=on_one_processor)
    assert json.loads(done.stdout)["threads"] == 1


@contextmanager
def long_run(graft, trips, *options, stderr):
    """A run that would outlast any test."""
    np.save(graft.folder / "trips.npy", np.full((100_000, 1), trips))
    command = [graft.program, "run", graft.model(LOOP), "--data", "trips.npy", "-o", "out.npz", *options]
    with subprocess.Popen(
        command,
        cwd=graft.folder,
        env=os.environ | {"TERM": "xterm"},
        stdout=subprocess.PIPE,
        stderr=stderr,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as running:
        try:
            yield running
        finally:
            running.kill()


def read_until(terminal, pattern):
    seen = ""
    while not re.search(pattern, seen):
        seen += os.read(terminal, 4096).decode()
    return seen


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_terminal_gets_a_bar_and_a_signal_leaves_the_old_file(graft, number):
    (graft.folder / "out.npz").write_text("old")
    terminal, its_end = pty.openpty()
    with long_run(graft, 10_000, "--json", stderr=its_end) as running:
        os.close(its_end)
        read_until(terminal, r"running \[[#.]{20}\] \d+%, \d+ (s|min|h) left *\r")
        running.send_signal(number)
        assert re.search(r"\r? {20,}\rgraft: error: interrupted", read_until(terminal, "interrupted"))
        assert json.load(running.stdout) == {"error": "interrupted"}
        assert running.wait() == -number
    os.close(terminal)
    assert sorted(path.name for path in graft.folder.iterdir()) == ["m.onnx", "out.npz", "trips.npy"]
    assert (graft.folder / "out.npz").read_text() == "old"


def test_a_pipe_gets_no_bar(graft):
    with long_run(graft, 10_000, stderr=subprocess.PIPE) as running:
        with pytest.raises(subprocess.TimeoutExpired):
            running.wait(1.5)
        running.send_signal(signal.SIGINT)
        assert running.communicate() == (b"", b"graft: error: interrupted\n")
