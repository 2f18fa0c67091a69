"""Tensors that are stored beside the model, through load and save."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from judges import Converter, assert_same_outputs, parse, run_onnxruntime
from onnx import TensorProto, numpy_helper


def test_external_data_everywhere(convert: Converter, tmp_path: Path) -> None:
    def big(seed: int) -> str:
        return "{" + ", ".join(map(str, np.random.default_rng(seed).integers(-99, 99, 1500))) + "}"

    model = parse(
        17,
        f"""g (bool c) => (float[1500] y) <float[1500] a = {big(0)}> {{
            b = Constant<value = float[1500] {big(1)}>()
            d = If<then_branch = yes () => (float[1500] r) <float[1500] k = {big(2)}> {{ r = Neg(k) }},
                   else_branch = no () => (float[1500] r) {{ r = Neg(a) }}>(c)
            e = local.f(d)
            y = Sum(a, b, e)
        }}
        <domain: "local", opset_import: ["": 17]>
        f (x) => (y) {{ w = Constant<value = float[1500] {big(3)}>()  y = Mul(x, w) }}""",
        imports=', "local": 1',
    )
    feed = {"c": np.array(True)}
    expected = run_onnxruntime(model, feed)
    tensors = list(onnx.external_data_helper._get_all_tensors(model))
    for tensor in tensors:
        tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor), tensor.name))
    source = tmp_path / "source" / "model.onnx"
    source.parent.mkdir()
    onnx.save(model, source, save_as_external_data=True, location="model.onnx.data", convert_attribute=True)
    assert [t.data_location for t in tensors] == [TensorProto.EXTERNAL] * 4

    inline, beside = convert(source), convert(source, "external")
    in_place = convert(source, "external", to=source)
    for outcome in (inline, beside, in_place):
        assert_same_outputs(run_onnxruntime(outcome.load(), feed), expected)
    assert_same_outputs(run_onnxruntime(beside.path, feed), expected)
    stored = onnx.external_data_helper._get_all_tensors(onnx.load(beside.path, load_external_data=False))
    assert sorted(int(e.value) for t in stored for e in t.external_data if e.key == "offset") == [
        0,
        8192,
        16384,
    ]


@pytest.mark.slow
def test_over_two_gigabytes(convert: Converter, tmp_path: Path) -> None:
    count = 300_000_000
    model = parse(
        17,
        "g (int64[2] i) => (float[2] y) { p = Gather(a, i)  q = Gather(b, i)  y = Sub(p, q) }",
    )
    with (tmp_path / "weights").open("wb") as weights:
        for index, name in enumerate("ab"):
            tensor = model.graph.initializer.add(name=name, data_type=TensorProto.FLOAT, dims=[count])
            tensor.data_location = TensorProto.EXTERNAL
            tensor.external_data.add(key="location", value="weights")
            tensor.external_data.add(key="offset", value=str(4 * count * index))
            weights.seek(4 * count * (index + 1) - 4)
            weights.write(np.float32(3 + 4 * index).tobytes())
    outcome = convert(model)
    data = outcome.path.with_name(outcome.path.name + ".data")
    try:
        onnx.checker.check_model(outcome.path)
        assert data.stat().st_size > 2**31
        assert run_onnxruntime(outcome.path, {"i": np.int64([0, count - 1])})[0].tolist() == [0, -4]
    finally:
        data.unlink()
