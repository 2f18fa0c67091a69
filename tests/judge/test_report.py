"""What --report writes, as markup. test_report_in_browser.py has how it looks."""

import re
import subprocess

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from pages import chain, read_page, rotations, save_samples, with_noise
from random_graphs import random_case

DATA = ("--data", "x.npy")


def sqnr(reference, moved):
    return 10 * np.log10((reference**2).sum() / ((reference - moved) ** 2).sum())


def figure(cell):
    return pytest.approx(float(cell.removesuffix(" dB")), abs=0.06)


@pytest.fixture
def x(graft):
    return save_samples(graft.folder)


@pytest.fixture
def report(graft):
    def run(*arguments, status=0):
        graft(*arguments, "--report", "r.html", "--threads", 1, status=status)
        return read_page(graft.folder / "r.html")

    return run


def test_layers_agree_with_numpy(graft, report, x):
    exact = rotations(4)
    rounded = [with_noise(exact[0], 0.01), with_noise(exact[1], 0.05), exact[2], with_noise(exact[3], 0.02)]
    page = report(
        "compare", graft.model(chain(exact), "a.onnx"), graft.model(chain(rounded), "b.onnx"), *DATA
    )

    reference, moved = x, x
    for i, row in enumerate(page["layers"].rows()):
        reference, alone, moved = reference @ exact[i], reference @ rounded[i], moved @ rounded[i]
        assert (row["Value"], row["Operator"]) == (f"v{i}", "MatMul")
        assert sqnr(reference, moved) == figure(row["Accumulated"])
        assert row["Own"] == "exact" if i == 2 else sqnr(reference, alone) == figure(row["Own"])
    assert i == 3
    assert [card.all("code")[0].text for card in page["worst"].all("article")] == ["v1", "v3", "v0"]
    assert sqnr(reference, moved) == figure(page["outputs"].rows()[0]["SQNR"])
    assert page["outputs"].rows()[0]["SQNR"] in page["accuracy"].text
    assert page["verdict"].text.startswith("Passed")
    assert graft.json("bench", "a.onnx", "--runs", 1)["isa"] in page["speed"].text


def test_layers_are_measured_on_the_first_samples(graft, report):
    x = save_samples(graft.folder, runs=70)[: 64 * 8]
    (exact,) = rotations(1)
    rounded = with_noise(exact, 0.01)
    page = report("compare", graft.model(chain([exact]), "a.onnx"), graft.model(chain([rounded])), *DATA)
    assert "first 64 runs" in page["layers"].text and "70 runs" in page["outputs"].text
    assert sqnr(x @ exact, x @ rounded) == figure(page["layers"].rows()[0]["Own"])


def test_rescaled_channels_are_no_error(graft, report, x):
    exact = rotations(3)
    factors = np.geomspace(0.25, 4, 32)
    rounded = [with_noise(exact[0], 0.01) * factors, with_noise(exact[1], 0.03) / factors[:, None], exact[2]]
    page = report(
        "compare", graft.model(chain(exact), "a.onnx"), graft.model(chain(rounded), "b.onnx"), *DATA
    )
    rows = page["layers"].rows()
    assert [row["Operator"] for row in rows] == ["MatMul, rescaled", "MatMul", "MatMul"]
    assert [float(row["Own"][:-3]) for row in rows[:2]] == pytest.approx([40, 30.5], abs=1)


def test_a_factor_that_nothing_undoes_is_blamed_on_its_layer(graft, report, x):
    exact = rotations(4)
    wrong = graft.model(chain([exact[0], exact[1] * 1.1, *exact[2:]]), "b.onnx")
    page = report("compare", graft.model(chain(exact)), wrong, *DATA)
    assert [row["Own"] for row in page["layers"].rows()] == ["exact", "20.0 dB", "exact", "exact"]


@pytest.mark.parametrize("options", [(), ("--simulate",), ("--activation-bits", 6)])
def test_the_ranges_are_those_of_the_file(graft, report, x, options):
    arguments = ("quantize", graft.model(chain(rotations(2))), "-o", "q.onnx", *DATA, *options)
    page = report(
        *arguments, "--calibrate", "percentile", "--percentile", 99, "--min-sqnr", 10, "--no-smoothing"
    )
    written = onnx.load(graft.folder / "q.onnx").graph
    constants = {each.name: numpy_helper.to_array(each) for each in written.initializer}
    (reader,) = (node for node in written.node if "x" in node.input)
    low, high = (float(constants[name]) for name in reader.input[1:3])
    if reader.op_type == "QuantizeLinear":
        low, high = -high * low, (255 - high) * low

    (shown,) = (each for each in page["worst"].all("figure") if each.all("figcaption")[0].text == "Input x")
    figures = re.fullmatch(r"Range (\S+) to (\S+): (\S+)% below, (\S+)% above\.", shown.all("p")[0].text)
    expected = [low, high, 100 * np.mean(x < low), 100 * np.mean(x > high)]
    assert [float(each) for each in figures.groups()] == pytest.approx(expected, rel=0.006)
    assert "did not see these samples" in page["accuracy"].text


@pytest.mark.parametrize(
    ("options", "bits"),
    [
        (("--mode", "weights"), 8 + 32 / 64),
        (("--mode", "weights", "--bits", 4, "--block", 32), round(4 + (16 + 4) / 32, 2)),
        (("--mode", "dynamic"), 8),
        (("--mode", "static"), 8 + 32 / 64),
    ],
)
def test_every_mode_of_quantize(graft, report, options, bits):
    save_samples(graft.folder, 64)
    page = report("quantize", graft.model(chain(rotations(3, 64))), "-o", "q.onnx", *DATA, *options)
    assert [row["Value"] for row in page["layers"].rows()] == ["v0", "v1", "v2"]
    assert len(page["worst"].all("article")) == 3
    assert [float(row["Bits"]) for row in page["tensors"].rows()][1:] == [bits, bits]
    before, after = ((graft.folder / name).stat().st_size for name in ("m.onnx", "q.onnx"))
    assert f"{before / after:.2f}× smaller" in page["size"].text

    graft("compile", "q.onnx", "-o", "q.graft", "--no-optimize")  # Or it would widen such short scales.
    for made in "q.onnx", "q.graft":
        assert float(report("compare", "m.onnx", made, *DATA)["tensors"].rows()[1]["Bits"]) == bits

    graft("quantize", "m.onnx", "-o", "plain.onnx", *DATA, *options)
    assert (graft.folder / "plain.onnx").read_bytes() == (graft.folder / "q.onnx").read_bytes()


def test_programs(graft, report, x):
    model = graft.model(chain(rotations(3)))
    told = graft.json("compress", model, "-o", "c.graft", *DATA, "--report", "r.html")
    compressing = read_page(graft.folder / told["report"])
    comparing = report("compare", model, "c.graft", *DATA)
    for page in (compressing, comparing):
        assert [(row["Tensor"], row["Bits"]) for row in page["tensors"].rows()] == [
            (each["name"], f"{each['bits_per_weight']:.2f}") for each in told["tensors"]
        ]
        assert told["check"]["worst_sqnr"] == figure(page["layers"].rows()[2]["Accumulated"])
    assert len(report("compare", "c.graft", model, *DATA)["layers"].rows()) == 3

    for page in (
        report("compress", model, "-o", "s.graft", "--strip", *DATA),
        report("compare", "s.graft", "c.graft", *DATA),
    ):
        assert "stripped" in page["layers"].text
        assert "ms" in page["speed"].text
        assert len(page["tensors"].rows()) == 3


def test_without_the_check_there_are_only_sizes(graft, report):
    page = report("quantize", graft.model(chain(rotations(2))), "-o", "q.onnx", "--no-check")
    assert page["verdict"].text.startswith("Not checked")
    for part in ("speed", "accuracy", "outputs", "layers"):
        assert "Not measured" in page[part].text and "--no-check" in page[part].text
    assert len(page["tensors"].rows()) == 2


def test_made_up_inputs_give_no_accuracy(graft, report):
    page = report("quantize", graft.model(chain(rotations(2))), "-o", "q.onnx")
    assert re.match("Not checked.*accuracy was not measured", page["verdict"].text)
    assert "Not measured" in page["accuracy"].text and " dB" not in page["accuracy"].text
    for part in ("outputs", "layers", "worst"):
        assert "no measure of accuracy" in page[part].text


def test_a_random_graph_is_exactly_itself_in_every_layer(graft):
    """They have loops, branches, 16-bit floats and empty tensors."""
    layers = 0
    for number in range(30):
        case = random_case(number)
        np.savez(graft.folder / "x.npz", **case.samples[0])
        graft(
            "compare",
            graft.model(case.model),
            "m.onnx",
            "--data",
            "x.npz",
            "--report",
            "r.html",
            "--threads",
            1,
        )
        section = read_page(graft.folder / "r.html")["layers"]
        if "no float values" not in section.text:
            assert {(row["Own"], row["Accumulated"]) for row in section.rows()} == {("exact", "exact")}, (
                number
            )
            layers += len(section.rows())
    assert layers > 50


def test_quantizing_in_place(graft, report, x):
    page = report("quantize", graft.model(chain(rotations(2))), "-o", "m.onnx", *DATA, "--mode", "weights")
    assert 35 < float(page["layers"].rows()[0]["Own"].removesuffix(" dB")) < 55


def test_no_values_in_common(graft, report, x):
    a, b = (graft.model(chain(rotations(2), [name, "y"]), f"{name}.onnx") for name in "ab")
    page = report("compare", a, b, *DATA)
    assert "no float values of the same name" in page["layers"].text
    assert "exact" in page["accuracy"].text


def test_a_failed_comparison_is_written(graft, report, x):
    exact = rotations(3)
    a = graft.model(chain(exact), "a.onnx")
    b = graft.model(chain([with_noise(exact[0], 0.1), *exact[1:]]), "b.onnx")
    assert re.match(
        "Failed.*under 60 dB", report("compare", a, b, *DATA, "--min-sqnr", 60, status=1)["verdict"].text
    )

    graft.model(chain([exact[0], exact[1] * np.nan, exact[2]]), b)
    page = report("compare", a, b, *DATA, status=1)
    assert [(row["Own"], row["Accumulated"]) for row in page["layers"].rows()] == [
        ("exact", "exact"),
        ("NaN", "NaN"),
        ("exact", "NaN"),
    ]
    assert "NaN or infinite" in page["accuracy"].text

    page = report("compare", a, graft.model(chain(exact[:2]), b), *DATA, status=1)
    assert "the output 'v2' is missing" in page["verdict"].text
    assert "Not measured" in page["accuracy"].text


def test_each_model_carries_its_own_state(graft, report):
    def leaky(gain):
        body = "{ t = Mul(s, k) y = Add(x, t) }"
        return f"g (float[4] x, float[4] s) => (float[4] y) <float k = {{{gain}}}> {body}"

    np.savez(graft.folder / "x.npz", x=np.ones((20, 4), np.float32))
    a, b = graft.model(leaky(0.9), "a.onnx"), graft.model(leaky(0.901), "b.onnx")
    page = report("compare", a, b, "--data", "x.npz", "--carry", "y:s")
    t, y = page["layers"].rows()
    assert sqnr(np.float64(0.9), np.float64(0.901)) == figure(t["Own"])
    assert y["Accumulated"] == page["outputs"].rows()[0]["SQNR"]


@pytest.mark.parametrize("subcommand", ["quantize", "compress"])
@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("m.onnx", 2),
        ("x.npy", 2),
        ("./out.html", 2),
        ("link.html", 2),
        ("weights.bin", 2),
        ("", 2),
        ("absent/r.html", 1),
        ("folder", 1),
        ("r" * 300 + ".html", 1),
    ],
)
def test_a_bad_path_is_found_before_the_work(graft, x, subcommand, path, status):
    onnx.save(
        chain(rotations(2)), graft.folder / "m.onnx", save_as_external_data=True, location="weights.bin"
    )
    (graft.folder / "link.html").symlink_to("weights.bin")
    (graft.folder / "folder").mkdir()

    def contents():
        return {file: file.is_file() and file.read_bytes() for file in graft.folder.rglob("*")}

    before = contents()
    assert path in graft.error(subcommand, "m.onnx", "-o", "out.html", *DATA, "--report", path, status=status)
    assert contents() == before


def test_a_page_is_replaced_whole_or_not_at_all(graft, report):
    resource = pytest.importorskip("resource")
    model = graft.model(chain(rotations(2)))
    (graft.folder / "r.html").write_text("earlier")
    done = subprocess.run(
        [graft.program, "compare", model, model, "--report", "r.html"],
        cwd=graft.folder,
        capture_output=True,
        check=False,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
    )
    assert (done.returncode, (graft.folder / "r.html").read_text()) == (1, "earlier")
    assert {file.name for file in graft.folder.iterdir()} == {model, "r.html"}
    assert "No layer differs" in report("compare", model, model)["worst"].text
