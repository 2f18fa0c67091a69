"""Seeded random attribute combinations of the neural-network operators, against ONNX Runtime."""

import subprocess
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import numpy as np
import onnx
import pytest
from judges import run_onnxruntime
from onnx import helper

CASES = 120
T = TypeVar("T")


@dataclass
class Case:
    op: str
    inputs: list
    attributes: dict = field(default_factory=dict)
    outputs: int = 1

    def __str__(self) -> str:
        inputs = [x if x is None or (x.ndim == 1 and x.size < 9) else x.shape for x in self.inputs]
        return f"{self.op} {inputs} {self.attributes}"


class Dice:
    def __init__(self, seed: int) -> None:
        self.rng = np.random.default_rng(seed)

    def integer(self, low: int, high: int) -> int:
        return int(self.rng.integers(low, high + 1))

    def ints(self, low: int, high: int, count: int) -> list[int]:
        return [self.integer(low, high) for _ in range(count)]

    def pick(self, *options: T) -> T:
        return options[self.integer(0, len(options) - 1)]

    def maybe(self, value: T) -> T | None:
        return self.pick(value, None)

    def floats(self, *shape: int) -> np.ndarray:
        return self.rng.standard_normal(shape).astype(np.float32)

    def uniform(self, low: float, high: float, *shape: int) -> np.ndarray:
        return self.rng.uniform(low, high, shape).astype(np.float32)

    def codes(self, *shape: int) -> np.ndarray:
        return self.rng.integers(0, 256, shape, np.uint8)


def window(d: Dice, rank: int) -> tuple[dict, list[int]]:
    """Attributes, and the extents of an image that the window fits."""
    kernel = d.ints(1, 4, rank)
    attributes = {
        "kernel_shape": kernel,
        "auto_pad": d.pick("NOTSET", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"),
    }
    if attributes["auto_pad"].startswith("SAME"):
        # ONNX Runtime pads as the specification says only without dilation and without gaps between windows.
        attributes |= {"strides": [d.integer(1, k) for k in kernel], "dilations": [1] * rank}
    else:
        attributes |= {"strides": d.ints(1, 3, rank), "dilations": d.ints(1, 2, rank)}
    if attributes["auto_pad"] == "NOTSET":
        attributes["pads"] = [d.integer(0, k - 1) for k in kernel * 2]
    return attributes, [
        (k - 1) * gap + d.integer(2, 7) for k, gap in zip(kernel, attributes["dilations"], strict=True)
    ]


def convolution_shapes(d: Dice, rank: int) -> tuple[list[int], list[int], dict]:
    attributes, image = window(d, rank)
    group, inner, outer = d.ints(1, 3, 3)
    x = [d.integer(1, 2), group * inner, *image]
    return x, [group * outer, inner, *attributes["kernel_shape"]], attributes | {"group": group}


def conv(d: Dice) -> Case:
    x, w, attributes = convolution_shapes(d, d.integer(1, 3))
    if len(x) == 3 and d.integer(0, 4) == 0:  # Long enough for several blocks of columns.
        x[2] += 70_000
    return Case("Conv", [d.floats(*x), d.floats(*w), d.maybe(d.floats(w[0]))], attributes)


def conv_transpose(d: Dice) -> Case:
    x, w, attributes = convolution_shapes(d, d.integer(1, 3))
    x[1] = w[0]
    if not attributes["auto_pad"].startswith("SAME"):
        attributes["output_padding"] = [d.integer(0, stride - 1) for stride in attributes["strides"]]
    if attributes["auto_pad"] == "NOTSET" and d.integer(0, 1):
        del attributes["pads"]
        axes = zip(x[2:], w[2:], attributes["strides"], attributes["dilations"], strict=True)
        attributes["output_shape"] = [
            (n - 1) * s + (k - 1) * gap + 1 - d.integer(0, k - 1) for n, k, s, gap in axes
        ]
    return Case(
        "ConvTranspose",
        [d.floats(*x), d.floats(*w), d.maybe(d.floats(w[1] * attributes["group"]))],
        attributes,
    )


def deform_conv(d: Dice) -> Case:
    x, w, attributes = convolution_shapes(d, 2)
    del attributes["auto_pad"]
    pads = attributes.get("pads", [0] * 4)
    stops = [
        (x[2 + i] + pads[i] + pads[2 + i] - (w[2 + i] - 1) * attributes["dilations"][i] - 1)
        // attributes["strides"][i]
        + 1
        for i in range(2)
    ]
    attributes["offset_group"] = d.pick(1, w[1], x[1])
    taps = attributes["offset_group"] * w[2] * w[3]
    offsets, mask = d.floats(x[0], 2 * taps, *stops), d.maybe(d.floats(x[0], taps, *stops))
    return Case(
        "DeformConv", [d.floats(*x), d.floats(*w), offsets, d.maybe(d.floats(w[0])), mask], attributes
    )


def integer_product(d: Dice) -> Case:
    if d.integer(0, 1):
        x, w, attributes = convolution_shapes(d, d.integer(1, 2))
        return Case("ConvInteger", [d.codes(*x), d.codes(*w), d.codes(), d.maybe(d.codes())], attributes)
    m, k, n = d.ints(1, 9, 3)
    return Case("MatMulInteger", [d.codes(2, m, k), d.codes(k, n), d.codes(), d.pick(d.codes(), d.codes(n))])


def pool(d: Dice) -> Case:
    attributes, image = window(d, d.integer(1, 3))
    case = Case(d.pick("MaxPool", "AveragePool", "LpPool"), [d.floats(2, 2, *image)], attributes)
    if attributes["auto_pad"] == "NOTSET":
        attributes["ceil_mode"] = d.integer(0, 1)
    if case.op == "MaxPool":
        attributes["storage_order"] = d.integer(0, 1)
        case.outputs = d.integer(1, 2)
    elif case.op == "AveragePool":
        attributes["count_include_pad"] = d.integer(0, 1)
    else:
        attributes["p"] = d.integer(1, 3)
    return case


def oversize_pool(d: Dice) -> Case:
    """The window is larger than the image, by less than two strides."""
    rank = d.integer(1, 3)
    image, strides = d.ints(1, 4, rank), d.ints(1, 4, rank)
    kernel = [
        max(1, n + d.integer(-1, s + d.integer(0, 1) * (s - 1) - 1))
        for n, s in zip(image, strides, strict=True)
    ]
    op = d.pick("MaxPool", "AveragePool", "LpPool")
    return Case(op, [d.floats(2, 2, *image)], {"kernel_shape": kernel, "strides": strides})


def max_unpool(d: Dice) -> Case:
    image = d.ints(1, 4, d.integer(1, 3))
    shape = [2, 2, *(2 * n + d.integer(0, 1) for n in image)]
    x = d.floats(2, 2, *image)
    places = d.rng.choice(int(np.prod(shape)), x.shape, replace=False)
    twos = [2] * len(image)
    return Case("MaxUnpool", [x, places, np.int64(shape)], {"kernel_shape": twos, "strides": twos})


def attention(d: Dice) -> Case:
    batch, heads, sharing, queries, size = d.ints(1, 3, 5)
    keys, past = d.integer(1, 6), d.integer(1, 3)
    inputs = [
        d.floats(batch, heads * sharing, queries, size),
        *(d.floats(batch, heads, keys, size) for _ in "kv"),
    ]
    cache = d.pick("none", "past", "lengths")
    allowed = d.floats(batch, 1, queries, keys + past * (cache == "past")) > 0
    inputs.append(
        d.pick(None, allowed, np.where(allowed, d.floats(*allowed.shape), -np.inf).astype(np.float32))
    )
    if cache == "past":
        inputs += [d.floats(batch, heads, past, size) for _ in "kv"]
    elif cache == "lengths":
        inputs += [None, None, np.int64(d.ints(0, keys, batch))]
    attributes = {"is_causal": d.integer(0, 1), "left_window_size": d.integer(-1, 2)}
    if not attributes["is_causal"]:
        attributes["right_window_size"] = d.integer(-1, 2)
    return Case("Attention", inputs, attributes, 3 if cache == "past" else 1)


def resize(d: Dice) -> Case:
    image = d.ints(2, 9, 2)
    mode = d.pick("nearest", "linear", "cubic")
    coordinates = d.pick(
        "half_pixel",
        "half_pixel_symmetric",
        "pytorch_half_pixel",
        "align_corners",
        "asymmetric",
        "tf_half_pixel_for_nn",
        "tf_crop_and_resize",
    )
    attributes = {"mode": mode, "coordinate_transformation_mode": coordinates}
    if mode == "nearest":
        attributes["nearest_mode"] = d.pick("round_prefer_floor", "round_prefer_ceil", "floor", "ceil")
    elif mode == "cubic":
        attributes |= {"cubic_coeff_a": d.pick(-0.5, -0.75), "exclude_outside": d.integer(0, 1)}
    if mode != "nearest" and coordinates == "half_pixel":
        attributes["antialias"] = d.integer(0, 1)
    roi = scales = sizes = None
    if coordinates == "tf_crop_and_resize":
        roi = np.float32([0, 0, *d.uniform(-0.2, 0.4, 2), 1, 1, *d.uniform(0.6, 1.2, 2)])
        attributes["extrapolation_value"] = 7.0
    # ONNX Runtime leaves an axis alone if its extent stays.
    if coordinates == "tf_crop_and_resize" or d.integer(0, 1):
        sizes = np.int64([2, 2, *(d.pick(d.integer(1, n - 1), d.integer(n + 1, 3 * n)) for n in image)])
    else:
        scales = np.float32([1, 1, *(d.pick(0.5, 0.6, 0.7, 1, 1.5, 2, 2.3, 3) for _ in image)])
    return Case("Resize", [d.floats(2, 2, *image), roi, scales, sizes], attributes)


def grid_sample(d: Dice) -> Case:
    rank = d.integer(2, 3)
    attributes = {
        "mode": d.pick("nearest", "linear", "cubic" if rank == 2 else "linear"),
        "padding_mode": d.pick("zeros", "border", "reflection"),
        "align_corners": d.integer(0, 1),
    }
    return Case(
        "GridSample",
        [d.floats(2, 2, *d.ints(2, 5, rank)), d.floats(2, *d.ints(1, 4, rank), rank)],
        attributes,
    )


def recurrent(d: Dice) -> Case:
    op, gates, functions = d.pick(("RNN", 1, 1), ("GRU", 3, 2), ("LSTM", 4, 3))
    direction = d.pick("forward", "reverse", "bidirectional")
    ways = 2 if direction == "bidirectional" else 1
    steps, batch, features, hidden = d.ints(1, 4, 4)
    attributes = {"direction": direction, "hidden_size": hidden}
    if d.integer(0, 1):
        attributes["clip"] = 0.8
    if d.integer(0, 1):
        # ONNX Runtime's RNN hands out alphas and betas in a way of its own.
        names = ["Tanh", "Sigmoid", "Relu", "Softsign"] + (
            [] if op == "RNN" else ["HardSigmoid", "LeakyRelu", "Elu"]
        )
        attributes["activations"] = [d.pick(*names) for _ in range(functions * ways)]
        attributes["activation_alpha"] = d.uniform(0.1, 0.5, functions * ways).tolist()
        attributes["activation_beta"] = d.uniform(0.1, 0.5, functions * ways).tolist()
    inputs = [
        d.floats(steps, batch, features),
        d.floats(ways, gates * hidden, features) / 4,
        d.floats(ways, gates * hidden, hidden) / 4,
        d.maybe(d.floats(ways, 2 * gates * hidden) / 4),
        d.maybe(np.int32(d.ints(0, steps, batch))),
        d.maybe(d.floats(ways, batch, hidden)),
    ]
    if op == "GRU":
        attributes["linear_before_reset"] = d.integer(0, 1)
    if op == "LSTM":
        attributes["input_forget"] = d.integer(0, 1)
        inputs += [d.maybe(d.floats(ways, batch, hidden)), d.maybe(d.floats(ways, 3 * hidden) / 4)]
    return Case(op, inputs, attributes, 3 if op == "LSTM" else 2)


def matrix_product(d: Dice) -> Case:
    size = dict(zip("bcijk", d.ints(1, 4, 5), strict=True)) | {"1": 1}
    if d.integer(0, 1):
        terms = d.pick("k", "ik", "cik", "b1ik", "bcik"), d.pick("k", "kj", "ckj", "1kj", "bckj")
        return Case("MatMul", [d.floats(*(size[label] for label in term)) for term in terms])
    terms = [
        "".join(d.rng.choice(list("bcijk"), d.integer(1, 3), replace=False)) for _ in range(d.integer(1, 3))
    ]
    kept = "".join(label for label in d.rng.permutation(sorted(set("".join(terms)))) if d.integer(0, 1))
    equation = ",".join(terms) + d.pick("", "->" + kept)
    return Case(
        "Einsum", [d.floats(*(size[label] for label in term)) for term in terms], {"equation": equation}
    )


def detection(d: Dice) -> Case:
    corners = d.uniform(-2, 6, 9, 2)
    boxes = np.hstack([corners, corners + d.uniform(1, 6, 9, 2)])
    x, images = d.floats(2, 2, 7, 8), np.int64(d.ints(0, 1, 9))
    height, width = d.ints(1, 3, 2)
    aligned = {"mode": d.pick("avg", "max"), "output_height": height, "output_width": width}
    aligned |= {
        "sampling_ratio": d.integer(0, 2),
        "coordinate_transformation_mode": d.pick("half_pixel", "output_half_pixel"),
    }
    limits = [np.int64([d.integer(1, 9)]), d.uniform(0, 0.5, 1), d.maybe(d.floats(1))]
    return d.pick(
        Case("RoiAlign", [x, boxes, images], aligned),
        Case(
            "MaxRoiPool",
            [x, np.hstack([np.float32(images)[:, None], boxes])],
            {"pooled_shape": [height, width]},
        ),
        Case("NonMaxSuppression", [boxes[None], d.floats(1, 2, 9).round(), *limits]),
    )


def fourier(d: Dice) -> Case:
    onesided = d.integer(0, 1)
    x = d.floats(2, *d.ints(2, 12, 2), 1 if onesided else d.integer(1, 2))
    attributes = {"onesided": onesided, "inverse": 0 if onesided else d.integer(0, 1)}
    return Case("DFT", [x, d.maybe(np.array(d.integer(12, 20))), np.array(d.integer(1, 2))], attributes)


def model_of(cases: list[Case]) -> tuple[onnx.ModelProto, dict[str, np.ndarray]]:
    """All the cases side by side, and the values of the inputs."""
    nodes, feeds = [], {}
    for i, case in enumerate(cases):
        names = ["" if x is None else f"x{i}_{k}" for k, x in enumerate(case.inputs)]
        feeds |= {name: x for name, x in zip(names, case.inputs, strict=True) if name}
        outputs = [f"y{i}_{k}" for k in range(case.outputs)]
        nodes.append(helper.make_node(case.op, names, outputs, name=f"{i}: {case}", **case.attributes))
    inputs = [
        helper.make_tensor_value_info(n, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for n, x in feeds.items()
    ]
    outputs = [helper.make_empty_tensor_value_info(name) for node in nodes for name in node.output]
    opset = 25 if cases[0].op == "Attention" else 21
    graph = helper.make_graph(nodes, "cases", inputs, outputs)
    return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", opset)]), feeds


@pytest.mark.parametrize(
    "draw",
    [
        conv,
        conv_transpose,
        deform_conv,
        integer_product,
        pool,
        oversize_pool,
        max_unpool,
        attention,
        resize,
        grid_sample,
        recurrent,
        matrix_product,
        detection,
        fourier,
    ],
)
@pytest.mark.parametrize("device", ["reference", "cpu"])
def test_matches_onnx_runtime(
    draw: Callable[[Dice], Case], device: str, program: Callable[[str], Path], tmp_path: Path
) -> None:
    cases = [draw(Dice(seed)) for seed in range(CASES)]
    model, feeds = model_of(cases)
    onnx.save(model, tmp_path / "model.onnx")
    np.savez(tmp_path / "in.npz", **feeds)
    subprocess.run(
        [program("graft"), "run", "model.onnx", "--data", "in.npz", "-o", "out.npz", "--device", device],
        cwd=tmp_path,
        check=True,
    )

    found = np.load(tmp_path / "out.npz")
    owners = [case for case in cases for _ in range(case.outputs)]
    wrong = []
    for case, output, wanted in zip(owners, model.graph.output, run_onnxruntime(model, feeds), strict=True):
        got = found[output.name]
        tolerance = 1e-4 if wanted.dtype.kind == "f" else 0
        if (got.dtype, got.shape) != (wanted.dtype, wanted.shape) or not np.allclose(
            got, wanted, tolerance, tolerance
        ):
            wrong.append(f"{output.name}: {case}")
    assert not wrong, "\n".join(wrong)
