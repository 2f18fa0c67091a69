"""A name in a model may be any bytes, and stays text wherever it goes."""

import json
import shutil
import subprocess
import zipfile

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from pages import chain, read_page, rotations

MARKUP = "</code><script>alert(1)</script>\"'&amp;\\N"
CONTROLS = b"\x1b[2J\r\x00\nforged\xe2\x80\xae\xff\xed\xa0\x80\xf4\x90\x80\x80\xc0\xaf"
NAME = b"../../" + MARKUP.encode() + CONTROLS + "é名".encode()
SHOWN = rf"../../{MARKUP}\x1b[2J\x0d\x00\x0aforged\xe2\x80\xae\xff\xed\xa0\x80\xf4\x90\x80\x80\xc0\xafé名"
STAND_IN = "@" * len(NAME)  # Protobuf's writer takes only UTF-8.


@pytest.fixture
def model(graft):
    """Its graph, input, dimension, nodes, weights, values and outputs all have the name in theirs."""
    proto = chain(rotations(2), [f"{STAND_IN}0", f"{STAND_IN}1"])
    graph = proto.graph
    graph.name = graph.input[0].name = graph.node[0].input[0] = STAND_IN
    for port in (graph.input[0], graph.output[0]):
        port.type.tensor_type.shape.dim[0].dim_param = STAND_IN
    graph.initializer.append(numpy_helper.from_array(np.zeros((32, 32), np.float32), f"{STAND_IN}zero"))
    graph.node.append(helper.make_node("Relu", [f"{STAND_IN}zero"], [f"{STAND_IN}still"], name=STAND_IN))
    graph.output.append(helper.make_tensor_value_info(f"{STAND_IN}still", onnx.TensorProto.FLOAT, [32, 32]))
    (graft.folder / "m.onnx").write_bytes(proto.SerializeToString().replace(STAND_IN.encode(), NAME))
    np.save(graft.folder / "x.npy", np.random.default_rng(0).standard_normal((16, 2, 32), np.float32))
    return "m.onnx"


def assert_plain(raw: bytes) -> None:
    lines = raw.decode().split("\n")
    assert all(line.isprintable() and not line.startswith("forged") for line in lines), lines


@pytest.mark.parametrize(
    "arguments",
    [
        "inspect m.onnx --graph",
        "inspect m.onnx --set absent=1",
        "inspect p.graft --graph",
        "optimize m.onnx -o o.onnx --precision fp16 --external-data",
        "quantize m.onnx -o o.onnx",
        "quantize m.onnx -o o.onnx --data x.npy --print-after calibrate --min-sqnr 42",
        "calibrate m.onnx -o o.stats --data x.npy",
        "compress m.onnx -o o.graft",
        "compile m.onnx -o o.graft --save-graphs graphs",
        "run p.graft --data x.npy -o o.npz",
        "compare m.onnx p.graft --data x.npy",
        "bench p.graft --steps --runs 1",
    ],
)
def test_the_terminal_json_and_files(graft, model, arguments):
    graft("compile", model, "-o", "p.graft")
    inner = graft.folder / "a" / "b"
    inner.mkdir(parents=True)
    for name in (model, "p.graft", "x.npy"):
        (graft.folder / name).rename(inner / name)

    for options in ([], ["--json"]):
        done = subprocess.run(
            [graft.program, *arguments.split(), *options], cwd=inner, capture_output=True, check=False
        )
        assert done.returncode == ("absent" in arguments), done.stderr
        assert_plain(done.stdout + done.stderr)
    assert json.loads(done.stdout.decode("ascii"))

    for file in (each for each in graft.folder.rglob("*") if each.is_file()):
        place = str(file.relative_to(inner))
        assert place.split(".")[0] in ("m", "p", "x", "o") or place.startswith("graphs/")
        if place.startswith("graphs/"):
            assert file.stem.replace("_", "").isalnum()
            assert_plain(file.read_bytes())


def test_json_keeps_what_is_utf8(graft, model):
    assert graft.json("inspect", model)["inputs"][0]["name"] == NAME.decode(errors="replace")


@pytest.mark.parametrize(
    "arguments", ["quantize m.onnx -o o.onnx", "compress m.onnx -o o.graft", "compare m.onnx m.onnx"]
)
def test_html(graft, model, arguments):
    graft(*arguments.split(), "--data", "x.npy", "--report", "r.html")
    assert_plain((graft.folder / "r.html").read_bytes())
    page = read_page(graft.folder / "r.html")
    assert [row["Value"] for row in page["layers"].rows()] == [f"{SHOWN}0", f"{SHOWN}1"]
    assert page["tensors"].rows()[0]["Tensor"].startswith(f"{SHOWN}0.w")
    assert f"the output '{SHOWN}still' never varied" in page["verdict"].text


def test_dot(graft, model):
    if shutil.which("dot") is None:
        pytest.skip("Graphviz is not installed")
    graft("inspect", model, "--dot", "g.dot")
    drawn = subprocess.run(["dot", "-Tjson", "g.dot"], cwd=graft.folder, capture_output=True, check=True)
    assert drawn.stderr == b""
    vertices = json.loads(drawn.stdout)["objects"]
    assert len(vertices) == 6
    assert [step["text"] for step in vertices[0]["_ldraw_"] if "text" in step] == [SHOWN]


def test_npz_entries(graft, model):
    entry = SHOWN.replace("..", "__")
    assert list(graft.outputs(model, "x.npy")) == [f"{entry}1", f"{entry}still"]
    with zipfile.ZipFile(graft.folder / "out.npz") as archive:
        assert not any(".." in name for name in archive.namelist())

    assert list(graft.outputs(graft.model(chain(rotations(1), ["/head/a..b"])), "x.npy")) == ["/head/a..b"]
    twins = chain(rotations(2), ["../y", "__/y"])
    twins.graph.output.append(helper.make_tensor_value_info("../y", onnx.TensorProto.FLOAT, None))
    assert "would both be the array '__/y'" in graft.error(
        "run", graft.model(twins), "--data", "x.npy", "-o", "o.npz"
    )
