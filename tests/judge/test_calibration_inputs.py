"""Statistics files, shards, and bad samples or options."""

import numpy as np
import pytest
from static_quantization import (
    IMAGES,
    OTHER_IMAGES,
    ROWS,
    dense,
    noise,
    quantize,
    residual_network,
)


def test_shards_merge_to_the_bytes_of_one_run_in_any_order(graft):
    whole = quantize(graft, residual_network(), IMAGES).path.read_bytes()
    np.savez(graft.folder / "reversed.npz", x=IMAGES["x"][::-1])
    graft("calibrate", "m.onnx", "-o", "all.stats", "--data", "data.npz", "--threads", 1)
    graft("calibrate", "m.onnx", "-o", "reversed.stats", "--data", "reversed.npz", "--threads", 3)
    assert (graft.folder / "all.stats").read_bytes() == (graft.folder / "reversed.stats").read_bytes()

    for index in range(3):
        graft("calibrate", "m.onnx", "-o", f"{index}.stats", "--data", "data.npz", "--shard", f"{index}/3")
    graft(
        "quantize",
        "m.onnx",
        "--stats",
        "2.stats",
        "0.stats",
        "1.stats",
        "-o",
        "q.onnx",
        "--data",
        "reversed.npz",
    )
    assert (graft.folder / "q.onnx").read_bytes() == whole

    alone = quantize(graft, residual_network(), None, "--stats", "all.stats")
    assert alone.sqnr(OTHER_IMAGES) > 30 and alone.report["check"]["made_up_runs"] > 0


def test_bad_statistics(graft):
    quantize(graft, dense(w=noise(32, 16)), ROWS)
    graft("calibrate", "m.onnx", "-o", "good.stats", "--data", "data.npz")
    good = (graft.folder / "good.stats").read_bytes()
    other = graft.model(dense(w=noise(32, 16, seed=1)), "other.onnx")
    assert "from another model" in graft.error("quantize", other, "-o", "no.onnx", "--stats", "good.stats")
    assert "the same statistics" in graft.error(
        "quantize", "m.onnx", "-o", "no.onnx", "--stats", "good.stats", "good.stats"
    )
    for contents, cause in [
        (b"something else", "not a file of statistics"),
        (good[:8] + b"\2" + good[9:], "version 2"),
        (good[:-100], "checksum"),
        (good[:50] + bytes([good[50] ^ 1]) + good[51:], "checksum"),
        (good[:14], "ends too early"),
    ]:
        (graft.folder / "bad.stats").write_bytes(contents)
        message = graft.error("quantize", "m.onnx", "-o", "no.onnx", "--stats", "bad.stats")
        assert "bad.stats" in message and cause in message
    assert not (graft.folder / "no.onnx").exists()


@pytest.mark.parametrize("command", ["quantize", "calibrate"])
def test_bad_samples_and_options(graft, command):
    model = graft.model(dense(w=noise(32, 16)))
    spoiled = noise(9, 32)
    spoiled[7, 3] = np.inf
    for x, options, cause in [
        (noise(0, 32), (), "no "),
        (spoiled, (), "the input 'x' has NaN or infinite elements"),
        (noise(4, 31), (), "31"),
        (noise(4, 32), ("--exclude", "nothing*"), "'nothing*' matches no"),
    ]:
        np.savez(graft.folder / "bad.npz", x=x)
        assert cause in graft.error(command, model, "-o", "no", "--data", "bad.npz", *options)
    assert not (graft.folder / "no").exists()


def test_wrong_usage(graft):
    for arguments, cause in [
        (("quantize", "--mode", "static"), "needs --data or --stats"),
        (("quantize", "--calibrate", "mse"), "for the static mode"),
        (("calibrate",), "--data is required"),
        (("calibrate", "--data", "d.npz", "--shard", "2/2"), "from 0 to N - 1"),
    ]:
        assert cause in graft.error(arguments[0], "m.onnx", "-o", "no", *arguments[1:], status=2)
