"""What gets passed around tells nothing of the machine that made it."""

import numpy as np
import onnx
import pytest
from command import Command
from judges import parse, run_onnxruntime
from numpy.testing import assert_array_equal
from onnx import helper, numpy_helper

TRACE = 'File "/home/alice/secret/net.py", line 7, in forward'


def exported() -> onnx.ModelProto:
    """It has notes wherever PyTorch and tf2onnx leave them."""
    model = parse(
        18,
        """g (float[1, 64] x, bool c) => (float[1, 64] y) {
            p = MatMul(x, w)
            q = local.f(p)
            y = If(c) <then_branch = yes () => (float[1, 64] r) { r = Neg(q) },
                       else_branch = no () => (float[1, 64] s) { s = Abs(q) }>
        }
        <domain: "local", opset_import: ["": 18]> f (a) => (b) { b = Relu(a) }""",
        ir_version=10,
        imports=', "local": 1',
    )
    weights = np.random.default_rng(0).standard_normal((64, 64), np.float32)
    model.graph.initializer.append(numpy_helper.from_array(weights, "w"))
    holders = [model.graph, *model.functions, *(attribute.g for attribute in model.graph.node[2].attribute)]
    for noted in [*holders, *(node for holder in holders for node in holder.node)]:
        noted.doc_string = TRACE
        noted.metadata_props.add(key="pkg.torch.onnx.stack_trace", value=TRACE)
    helper.set_model_props(model, {"classes": "cat, dog"})
    return model


@pytest.mark.parametrize("command", ["compile", "compress"])
def test_a_program_has_no_stack_traces(graft: Command, command: str) -> None:
    graft(command, graft.folder / graft.model(exported()), "-o", graft.folder / "p.graft")
    program = (graft.folder / "p.graft").read_bytes()
    assert b"alice" not in program
    assert bytes(graft.folder) not in program
    graft("export", "p.graft", "-o", "back.onnx")
    back = onnx.load(graft.folder / "back.onnx")
    onnx.checker.check_model(back, full_check=True)
    assert back.metadata_props == exported().metadata_props
    if command == "compile":
        feed = {"x": np.ones((1, 64), np.float32), "c": np.array(True)}
        assert_array_equal(run_onnxruntime(back, feed), run_onnxruntime(exported(), feed))


@pytest.mark.parametrize("command", ["quantize -o {}/o.onnx", "compress -o {}/o.graft", "compare {}/m.onnx"])
def test_a_report_has_file_names_only(graft: Command, command: str) -> None:
    np.savez(graft.folder / "d.npz", x=np.ones((8, 1, 64), np.float32), c=True)
    name, *options = (word.format(graft.folder) for word in command.split())
    model = graft.folder / graft.model(exported())
    graft(name, model, *options, "--data", graft.folder / "d.npz", "--report", graft.folder / "r.html")
    page = (graft.folder / "r.html").read_text()
    assert "<code>m.onnx</code>" in page
    assert graft.folder.name not in page
    assert "alice" not in page


def test_a_failing_sample_is_named_within_its_folder(graft: Command) -> None:
    (graft.folder / "samples").mkdir()
    np.save(graft.folder / "samples/1.npy", np.int64([2]))
    for name, table in (("a.onnx", "float[3] t = {1, 2, 3}"), ("b.onnx", "float[2] t = {1, 2}")):
        graft.model(f"g (int64[1] i) => (float[1] y) <{table}> {{ y = Gather(t, i) }}", name)
    graft("compare", "a.onnx", "b.onnx", "--data", f"{graft.folder}/samples/", "--report", "r.html", status=1)
    page = (graft.folder / "r.html").read_text()
    assert "samples/1.npy" in page
    assert graft.folder.name not in page
