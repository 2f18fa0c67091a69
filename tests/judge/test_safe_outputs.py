"""No output replaces an input, and a model with external data is replaced in one step."""

import itertools
import os
import resource
import shutil
import signal
import stat
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from command import Command
from image_files import picture
from judges import parse, run_onnxruntime
from numpy.testing import assert_allclose, assert_array_equal
from onnx import numpy_helper

W = np.random.default_rng(0).standard_normal((96, 96), np.float32)
X = np.eye(96, dtype=np.float32)
IN_PLACE = ["quantize", "m.onnx", "-o", "m.onnx", "--external-data", "--no-check"]


def save_pair(path: Path, location: str = "m.onnx.data") -> None:
    model = parse(
        17, "g (float[n, 96] x, float gain) => (float[n, 96] y) { p = MatMul(x, w) y = Mul(p, gain) }"
    )
    model.graph.initializer.append(numpy_helper.from_array(W, "w"))
    path.parent.mkdir(exist_ok=True)
    onnx.save(model, path, save_as_external_data=True, location=location)


def weights_in(path: Path) -> np.ndarray:
    """As ONNX Runtime finds them."""
    return run_onnxruntime(path, {"x": X, "gain": np.array(1, np.float32)})[0]


def assert_quantized(path: Path) -> None:
    found = weights_in(path)
    assert_allclose(found, W, rtol=0, atol=np.abs(W).max() / 127)
    assert not np.array_equal(found, W)


def contents(folder: Path) -> dict[str, bytes]:
    return {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def traced(graft: Command, *options: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        ["strace", *options, graft.program, *IN_PLACE, "--threads", "1", "--quiet"],
        cwd=graft.folder,
        env=os.environ | {"ASAN_OPTIONS": "detect_leaks=0"},  # That check cannot work under a tracer.
        capture_output=True,
        text=True,
        check=False,
    )


@pytest.mark.parametrize(
    "command",
    [
        "optimize m.onnx -o",
        "quantize m.onnx -o",
        "quantize m.onnx -o o.onnx --report",
        "calibrate m.onnx -o",
        "compress m.onnx -o",
        "compress m.onnx -o o.graft --report",
        "compile m.onnx -o",
        "run m.onnx -o",
        "compare m.onnx m.onnx --report",
    ],
)
def test_no_output_replaces_an_input_under_any_name(graft: Command, command: str) -> None:
    save_pair(graft.folder / "m.onnx")
    (graft.folder / "s/more").mkdir(parents=True)
    np.save(graft.folder / "s/more/1.npy", X)
    np.save(graft.folder / "gain.npy", np.float32(2))
    before = contents(graft.folder)
    for victim, link in itertools.product(["m.onnx.data", "s/more/1.npy", "gain.npy"], [os.link, os.symlink]):
        link(graft.folder / victim, graft.folder / "out.html")
        for name in ("out.html", victim):
            message = graft.error(*command.split(), name, "--data", "s", "--set", "gain=gain.npy", status=2)
            assert "would destroy" in message or name.endswith(".npy")
        (graft.folder / "out.html").unlink()
        assert contents(graft.folder) == before


def test_the_other_inputs_are_safe_too(graft: Command) -> None:
    save_pair(graft.folder / "m.onnx")
    (graft.folder / "s/pb").mkdir(parents=True)
    np.savez(graft.folder / "s/1.npz", x=X, gain=1.0)
    for i, array in enumerate([X, np.array(1, np.float32)]):
        onnx.save_tensor(numpy_helper.from_array(array), graft.folder / f"s/pb/input_{i}.pb")
    (graft.folder / "photos").mkdir()
    picture().save(graft.folder / "photos/1.png")
    graft.model("g (uint8[n, h, w, 3] x) => (uint8[n, h, w, 3] y) { y = Identity(x) }", "image.onnx")
    graft("calibrate", "m.onnx", "--data", "s", "-o", "m.stats")
    graft("compile", "m.onnx", "-o", "program")
    before = contents(graft.folder)
    for command in (
        "inspect m.onnx --dot m.onnx.data",
        "run m.onnx --data s -o s/1.npz",
        "run m.onnx --data s -o s/pb/input_1.pb",
        "run image.onnx --data photos -o photos/1.png",
        "run program --data s -o program",
        "quantize m.onnx --stats m.stats -o m.stats",
        "export program -o program",
    ):
        assert "would destroy the input" in graft(*command.split(), status=2).stderr
    assert contents(graft.folder) == before


def test_the_data_of_a_renamed_model_keeps_its_name(graft: Command) -> None:
    save_pair(graft.folder / "original.onnx")
    for _ in range(2):
        done = graft("quantize", "original.onnx", "-o", "m.onnx", "--external-data")
        (data,) = set(contents(graft.folder)) - {"original.onnx", "m.onnx", "m.onnx.data"}
        assert f"the weights are in {data}" in done.stderr
        assert_array_equal(weights_in(graft.folder / "original.onnx"), W)
        assert_quantized(graft.folder / "m.onnx")


@pytest.mark.parametrize("copy", [shutil.copy, os.link])
@pytest.mark.parametrize("options", [[], ["--external-data"]])
def test_a_copy_keeps_the_data_that_it_shares(graft: Command, copy, options: list[str]) -> None:
    save_pair(graft.folder / "m.onnx")
    copy(graft.folder / "m.onnx", graft.folder / "backup")
    graft("quantize", "m.onnx", "-o", "m.onnx", *options)
    assert_array_equal(weights_in(graft.folder / "backup"), W)
    assert_quantized(graft.folder / "m.onnx")


def test_a_replaced_pair_has_the_usual_names_and_bytes(graft: Command) -> None:
    save_pair(graft.folder / "m.onnx")
    (graft.folder / "fresh").mkdir()
    graft("quantize", "m.onnx", "-o", "fresh/m.onnx", "--external-data")
    fresh = contents(graft.folder / "fresh")
    assert (
        graft("quantize", "m.onnx", "-o", "fresh/m.onnx", "--external-data", "--quiet").stderr.count("data")
        == 0
    )
    assert contents(graft.folder / "fresh") == fresh
    shutil.rmtree(graft.folder / "fresh")
    assert graft.json(*IN_PLACE)["bytes_after"] == sum(map(len, fresh.values()))
    assert contents(graft.folder) == fresh


def test_data_of_another_name_is_never_removed(graft: Command) -> None:
    save_pair(graft.folder / "m.onnx", "weights.bin")
    graft(*IN_PLACE)
    assert sorted(contents(graft.folder)) == ["m.onnx", "m.onnx.data", "weights.bin"]


@pytest.mark.parametrize("fault", ["signal=KILL", "error=ENOSPC"])
@pytest.mark.parametrize("call", ["/^rename", "/^link(at)?$", "/^unlink", "fsync"])
def test_a_failure_at_any_step_leaves_a_whole_model(graft: Command, call: str, fault: str) -> None:
    for step in itertools.count(1):
        for file in graft.folder.iterdir():
            file.unlink()
        save_pair(graft.folder / "m.onnx")
        before = contents(graft.folder)
        done = traced(graft, "-e", f"trace={call}", "-e", f"inject={call}:{fault}:when={step}")
        assert done.returncode in (0, 1, -signal.SIGKILL), done.stderr
        if done.returncode == 1:
            assert contents(graft.folder) == before
        elif done.returncode == 0 or not np.array_equal(weights_in(graft.folder / "m.onnx"), W):
            assert_quantized(graft.folder / "m.onnx")
        if done.returncode == 0 and "INJECTED" not in done.stderr:
            break
    assert step > 2


def test_both_files_are_on_the_disk_before_the_switch(graft: Command) -> None:
    save_pair(graft.folder / "m.onnx")
    calls = traced(graft, "-y", "-e", "trace=fsync,/^rename,/^unlink").stderr.splitlines()
    switch = next(i for i, call in enumerate(calls) if call.startswith("rename"))
    synced = [call for call in calls[:switch] if call.startswith("fsync")]
    assert len({call for call in synced if f"<{graft.folder}/" in call}) >= 2
    assert f"<{graft.folder}>" in synced[-1]  # The name of the data.
    assert f"<{graft.folder}>" in calls[switch + 1]  # That of the model, before the old data goes.


def test_a_full_disk_changes_nothing(graft: Command) -> None:
    save_pair(graft.folder / "m.onnx")
    before = contents(graft.folder)
    graft(*IN_PLACE, status=1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000)))
    assert contents(graft.folder) == before


@pytest.mark.parametrize("exists", [True, False])
def test_through_a_link_the_model_loads_by_either_path(graft: Command, exists: bool) -> None:
    save_pair(graft.folder / "source/m.onnx")
    (graft.folder / "store").mkdir()
    if exists:
        save_pair(graft.folder / "store/v1.onnx", "v1.onnx.data")
    (graft.folder / "latest.onnx").symlink_to("store/v1.onnx")
    for _ in range(2):
        graft("quantize", "source/m.onnx", "-o", "latest.onnx", "--external-data")
        assert (graft.folder / "latest.onnx").is_symlink()
        assert sorted(contents(graft.folder / "store")) == ["v1.onnx", "v1.onnx.data"]
        assert sorted(file.name for file in graft.folder.iterdir()) == [
            "latest.onnx",
            "source",
            "store",
            "v1.onnx.data",
        ]
        for path in ("latest.onnx", "store/v1.onnx"):
            assert_quantized(graft.folder / path)
            graft("inspect", path)


@pytest.mark.parametrize("private", ["m.onnx", "m.onnx.data"])
def test_private_weights_stay_private(graft: Command, private: str) -> None:
    save_pair(graft.folder / "m.onnx")
    (graft.folder / private).chmod(0o600)
    graft(*IN_PLACE, umask=0o022)
    for name in (private, "m.onnx.data"):
        assert stat.S_IMODE((graft.folder / name).stat().st_mode) == 0o600


def test_a_device_cannot_have_external_data(graft: Command) -> None:
    save_pair(graft.folder / "m.onnx")
    os.mkfifo(graft.folder / "pipe")
    reader = os.open(graft.folder / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    assert "cannot have external data" in graft.error("optimize", "m.onnx", "-o", "pipe", "--external-data")
    os.close(reader)
