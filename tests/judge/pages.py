"""Reads the pages that --report writes, and makes models to write them about."""

from dataclasses import dataclass, field
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper


@dataclass
class Element:
    tag: str
    attributes: dict[str, str]
    children: list["Element | str"] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "".join(child if isinstance(child, str) else child.text for child in self.children)

    def all(self, tag: str | None = None) -> list["Element"]:
        found = [self] if tag in (None, self.tag) else []
        return found + [
            each for child in self.children if isinstance(child, Element) for each in child.all(tag)
        ]

    def __getitem__(self, identifier: str) -> "Element":
        (found,) = (each for each in self.all() if each.attributes.get("id") == identifier)
        return found

    def rows(self) -> list[dict[str, str]]:
        """Those of the last table within, by their headings."""
        headings, *rows = ([cell.text for cell in row.children] for row in self.all("table")[-1].all("tr"))
        return [dict(zip(headings, row, strict=True)) for row in rows]


class StrictParser(HTMLParser):
    """Takes only well-nested markup."""

    def __init__(self) -> None:
        super().__init__()
        self.open = [Element("document", {})]

    def handle_starttag(self, tag, attrs):
        self.open[-1].children.append(made := Element(tag, dict(attrs)))
        if tag != "meta":
            self.open.append(made)

    def handle_endtag(self, tag):
        assert self.open.pop().tag == tag

    def handle_data(self, data):
        self.open[-1].children.append(data)


def read_page(path: Path) -> Element:
    """Also holds the page to what every page promises: it is UTF-8, and can run and fetch nothing."""
    parser = StrictParser()
    parser.feed(path.read_bytes().decode())
    (page,) = parser.open
    targets = {f"#{each.attributes.get('id')}" for each in page.all()}
    for each in page.all():
        assert each.tag not in ("script", "img", "link", "iframe", "object", "image", "use")
        for key, value in each.attributes.items():
            assert not key.startswith("on") and key != "src"
            assert key != "href" or value in targets
            if key in ("d", "x", "y", "cx", "cy", "x1", "x2", "y1", "y2", "width", "style"):
                assert "nan" not in value and "inf" not in value
    (style,) = page.all("style")
    assert "url(" not in style.text and "@import" not in style.text
    return page


def chain(weights: list[np.ndarray], names: list[str] | None = None) -> onnx.ModelProto:
    """x times each weight in turn. The results are v0, v1 and so on, and the last is the output."""
    names = names or [f"v{i}" for i in range(len(weights))]
    nodes = [
        helper.make_node("MatMul", [source, f"{name}.w"], [name], name=f"{name}.node")
        for source, name in zip(["x", *names], names, strict=False)
    ]
    graph = helper.make_graph(
        nodes,
        "chain",
        [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, ["n", len(weights[0])])],
        [helper.make_tensor_value_info(names[-1], onnx.TensorProto.FLOAT, ["n", weights[-1].shape[1]])],
        [numpy_helper.from_array(np.float32(w), f"{name}.w") for name, w in zip(names, weights, strict=True)],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def rotations(count: int, size: int = 32) -> list[np.ndarray]:
    """Weights that keep the length of a vector, however many there are."""
    return list(np.float32(np.linalg.qr(np.random.default_rng(0).standard_normal((count, size, size)))[0]))


def with_noise(weight: np.ndarray, size: float) -> np.ndarray:
    return np.float32(weight * (1 + size * np.random.default_rng(1).standard_normal(weight.shape)))


def save_samples(folder: Path, size: int = 32, runs: int = 16) -> np.ndarray:
    """Writes x.npy, and returns all its rows."""
    x = np.random.default_rng(2).standard_normal((runs, 8, size), np.float32)
    np.save(folder / "x.npy", x)
    return np.float64(x.reshape(-1, size))
