"""Invalid models, each refused with its cause. Damaged bytes are tested in tests/onnx/."""

import os
from pathlib import Path

import numpy as np
import onnx
import pytest
from judges import Converter, parse
from onnx import TensorProto, helper, numpy_helper

HEAD = "g (float[2] x, bool c) => (float[2] y)"
LOCAL = '<domain: "local", opset_import: ["": 17, "local": 1]>'


def branch(nodes: str) -> str:
    return f"If<then_branch = t () => (float[2] r) {{ {nodes} }}, else_branch = e () => (float[2] x) {{}}>(c)"


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("{ a = Neg(y)  y = Neg(a) }", "cycle through 'a'"),
        ("{ y = Neg(y) }", "cycle through 'y'"),
        (f"{{ y = {branch('r = Neg(y)')} }}", "cycle through 'y'"),
        ("{ [n] y = Add(x, ghost) }", "Add 'n': the name 'ghost' is not defined"),
        ("{ z = Neg(x) }", "'y' is not defined"),
        (f"{{ z = {branch('r = Neg(x)')}  y = Neg(r) }}", "'r' is not defined"),
        ("{ y = Neg(x)  y = Abs(x) }", "'y' is defined twice"),
        ("{ x = Neg(c)  y = Abs(x) }", "'x' is defined twice"),
        ("<float w = {1}, float w = {2}> { y = Add(x, w) }", "'w' is defined twice"),
        (f"{{ a = Neg(x)  y = {branch('a = Abs(x)  r = Neg(a)')} }}", "'a' is defined twice"),
        ("{ y = Add(x) }", "the input 'B' is missing"),
        ("{ y = Cast(x) }", "the attribute 'to' is missing"),
        ("{ y = Elu<alpha = 1.0, alpha = 2.0>(x) }", "'alpha' is given twice"),
        (f"{{ y = local.f(x) }} {LOCAL} f (x) => (y) {{ y = local.f(x) }}", "'f' is recursive"),
        (f"{{ y = local.f(x, x) }} {LOCAL} f (x) => (y) {{ y = Neg(x) }}", "more inputs or outputs"),
        (f"{{ y = local.f(x) }} {LOCAL} f (a) => (y) {{ y = Neg(x) }}", "'x' is not defined"),
    ],
    ids=lambda value: value[:40],
)
def test_invalid_graphs(convert: Converter, body: str, cause: str) -> None:
    outcome = convert(parse(17, HEAD + body, imports=', "local": 1'))
    assert cause in outcome.error
    assert not outcome.path.exists()


def with_weights(**fields: object) -> onnx.ModelProto:
    model = parse(17, HEAD + "{ y = Add(x, w) }")
    model.graph.initializer.add(**{"name": "w", "data_type": TensorProto.FLOAT, "dims": [2], **fields})
    return model


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"raw_data": b"1234567"}, "takes 8 bytes, but has 7"),
        ({"float_data": [1, 2, 3]}, "takes 8 bytes, but has 12"),
        ({"int64_data": [1, 2]}, "takes 8 bytes, but has 0"),
        ({"dims": [-2]}, "negative extent"),
        ({"dims": [2**40, 2**40]}, "overflows"),
        ({"dims": [2**40]}, "but has 0"),
        ({"data_type": 0}, "element type is missing"),
        ({"data_type": 999}, "999 does not exist"),
        ({"data_type": TensorProto.STRING, "string_data": [b"one"]}, "expected 2 strings"),
    ],
)
def test_invalid_tensors(convert: Converter, fields: dict, cause: str) -> None:
    error = convert(with_weights(**fields)).error
    assert "tensor 'w'" in error
    assert cause in error


@pytest.mark.parametrize(
    ("indices", "shape", "cause"),
    [([0, 2], [2], "out of range"), ([0], [2], "indices of shape")],
)
def test_invalid_sparse_tensors(convert: Converter, indices: list[int], shape: list[int], cause: str) -> None:
    model = parse(17, HEAD + "{ y = Add(x, w) }")
    values, places = (
        numpy_helper.from_array(np.float32([1, 2]), "w"),
        numpy_helper.from_array(np.int64(indices)),
    )
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, places, shape))
    assert cause in convert(model).error


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ({"location": "absent"}, "absent' is missing"),
        ({}, "no valid location"),
        ({"location": "../outside"}, "outside the model's folder"),
        ({"location": "{folder}/data"}, "outside the model's folder"),
        ({"location": "link"}, "outside the model's folder"),
        ({"location": "absent/../link"}, "outside the model's folder"),
        ({"location": "up/outside"}, "outside the model's folder"),
        ({"location": "up/model2/data"}, "outside the model's folder"),
        ({"location": "..\\outside"}, "outside the model's folder"),
        ({"location": "\\data"}, "outside the model's folder"),
        ({"location": "C:\\data"}, "outside the model's folder"),
        ({"location": "C:/data"}, "outside the model's folder"),
        ({"location": "data\0"}, "no valid location"),
        ({"location": "pipe"}, "not a regular file"),
        ({"location": "pointer"}, "Git LFS pointer"),
        ({"location": "data", "offset": "1"}, "is truncated"),
        ({"location": "data", "offset": str(2**64 - 1)}, "is truncated"),
        ({"location": "data", "offset": "-1"}, "not a size"),
        ({"location": "data", "length": "4"}, "takes 8 bytes, but has 4"),
    ],
)
def test_invalid_external_data(
    convert: Converter, tmp_path: Path, entries: dict[str, str], cause: str
) -> None:
    folder = tmp_path / "model"
    for path in (tmp_path / "outside", folder / "data", tmp_path / "model2" / "data"):
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(bytes(8))
    os.mkfifo(folder / "pipe")
    (folder / "up").symlink_to(tmp_path)
    (folder / "link").symlink_to(tmp_path / "outside")
    (folder / "pointer").write_text("version https://git-lfs.github.com/spec/v1\n")
    pairs = [{"key": key, "value": value.format(folder=folder)} for key, value in entries.items()]
    model = with_weights(data_location=TensorProto.EXTERNAL, external_data=pairs)
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    assert cause in convert(folder / "model.onnx").error


def test_links_into_a_download_cache_are_followed(convert: Converter, tmp_path: Path) -> None:
    model = with_weights(
        data_location=TensorProto.EXTERNAL, external_data=[{"key": "location", "value": "data"}]
    )
    for folder in ("blobs", "snapshot"):
        (tmp_path / folder).mkdir()
    for name, blob in [("model.onnx", model.SerializeToString()), ("data", b"12345678")]:
        (tmp_path / "blobs" / str(len(blob))).write_bytes(blob)
        (tmp_path / "snapshot" / name).symlink_to(f"../blobs/{len(blob)}")
    assert convert(tmp_path / "snapshot" / "model.onnx").load().graph.initializer[0].raw_data == b"12345678"

    (tmp_path / "elsewhere").write_bytes(bytes(8))
    (tmp_path / "snapshot" / "data").unlink()
    (tmp_path / "snapshot" / "data").symlink_to("../elsewhere")
    assert "outside the model's folder" in convert(tmp_path / "snapshot" / "model.onnx").error


@pytest.mark.parametrize("location", ["onnx::MatMul_7", "w:0", "weights/..data", "./data"])
def test_odd_names_within_the_folder_are_read(convert: Converter, tmp_path: Path, location: str) -> None:
    model = with_weights(
        data_location=TensorProto.EXTERNAL, external_data=[{"key": "location", "value": location}]
    )
    (tmp_path / "weights").mkdir()
    (tmp_path / location).write_bytes(b"12345678")
    assert convert(model).load().graph.initializer[0].raw_data == b"12345678"
