"""The functions of the package, against the command and ONNX Runtime."""

import copy
import html
import pickle
import re
import shlex
import subprocess
import sys
from collections import UserDict
from pathlib import Path

import graft
import numpy as np
import onnx
import pytest
from graft import _options
from judges import run_onnxruntime
from pages import read_page
from tiny_models import built, encoder, normal, perceptron

X = normal(48, 64)


@pytest.fixture
def saved(command):
    np.savez(command.folder / "x.npz", x=X)
    return command.folder / command.model(perceptron())


def decibels(model):
    (found,), (wanted,) = (run_onnxruntime(each, {"x": X}) for each in (model.to_proto(), perceptron()))
    return 10 * np.log10(np.square(wanted).sum() / (np.square(found - wanted).sum() + 1e-30))


def test_a_model_comes_and_goes_in_every_form(saved):
    contents = saved.read_bytes()
    forms = [saved, str(saved), contents, bytearray(contents), memoryview(contents), perceptron()]
    assert len({graft.load(form).to_bytes() for form in forms}) == 1
    model = pickle.loads(pickle.dumps(graft.load(saved, mmap=True)))
    onnx.checker.check_model(model.to_proto(), full_check=True)
    assert model.inputs == [graft.Port("x", "float32", ("n", 64), False)]
    assert graft.load(saved, input_shape={"x": (5, 64)}).inputs[0].shape == (5, 64)
    assert graft.load(saved, set={"x": X}).inputs == []
    with pytest.raises(TypeError, match="not a int"):
        graft.load(3)


def test_a_model_may_be_written_over_its_file(saved):
    model = graft.load(saved)
    with saved.open("wb") as file:
        file.write(model.to_bytes())
    assert decibels(graft.load(saved)) > 200


def test_a_model_changes_in_place_and_its_copy_does_not(saved):
    model = graft.load(saved)
    before = copy.deepcopy(model)
    report = graft.optimize(model)
    assert report.model is model
    assert (report.status, report.sqnr > 100) == ("passed", True)
    assert [len(each.to_proto().graph.node) for each in (before, model)] == [5, report.details["nodes_after"]]
    assert report.details["nodes_after"] < 5
    assert str(report).endswith("Check: passed")


@pytest.mark.parametrize(
    ("keywords", "options"),
    [
        ({}, ""),
        ({"mode": "dynamic", "exclude": "second"}, "--mode dynamic --exclude second"),
        ({"bits": 4, "block": 32, "bits_for": {"w2": 8}}, "--bits 4 --block 32 --bits-for w2=8"),
        (
            {"calibrate": "mse", "bias_correction": False, "min_sqnr": 25.5},
            "--calibrate mse --no-bias-correction --min-sqnr 25.5",
        ),
    ],
)
def test_quantize_does_what_the_command_does(command, saved, keywords, options):
    said = command.json("quantize", "m.onnx", "-o", "q.onnx", "--data", "x.npz", *options.split())
    report = graft.quantize(saved, {"x": X}, **keywords)
    assert report.model.to_bytes() == (command.folder / "q.onnx").read_bytes()
    assert report.details["check"] == said["check"]
    assert decibels(report.model) > 20


@pytest.mark.parametrize("job", ["optimize", "quantize", "calibrate", "compress", "compile", "compare"])
def test_the_keywords_are_the_commands_options(command, job):
    listed = set(re.findall(r"^  --(?:no-)?([a-z0-9-]+)", command(job, "--help").stdout, re.M))
    elsewhere = {"data", "stats", "report", "quiet", "json", "external-data"}
    elsewhere |= {"input-shape", "set", "keep-overridable", "trust-axis-names"}
    typed = set(getattr(_options, job.capitalize()).__annotations__) - {"progress"}
    assert {name.replace("-", "_") for name in listed - elsewhere} == typed


class Reader:
    def __init__(self):
        self.rows = iter(X)

    def get_next(self):
        row = next(self.rows, None)
        return None if row is None else {"x": row[None]}


def reusing_one_buffer():
    buffer = np.empty((1, 64), np.float32)
    for row in X:
        buffer[:] = row
        yield {"x": buffer}


@pytest.mark.filterwarnings("ignore:.*not used")
def test_every_form_of_samples_gives_the_same_statistics(saved):
    forms = [
        [{"x": row[None]} for row in X],
        UserDict(x=X.tolist()),
        X,
        np.asfortranarray(X).astype(">f8"),
        list(X),
        reusing_one_buffer(),
        Reader(),
        ([batch, np.zeros(8, int)] for batch in np.split(X, 6)),
        ({"x": batch, "caption": ["text"] * 8} for batch in np.split(X, 6)),
        saved.parent / "x.npz",
    ]
    wanted = graft.calibrate(saved, {"x": X})
    assert 32 < wanted.samples < 48  # Some are held out, for the check.
    assert [graft.calibrate(saved, form).to_bytes() == wanted.to_bytes() for form in forms] == [True] * len(
        forms
    )


def test_a_batch_that_was_not_padded_is_a_sample_for_each_row():
    rows = [[5, 6, 7], [8], [9, 10]]
    batch = {
        name: rows if name == "input_ids" else [[1] * len(row) for row in rows]
        for name in ("input_ids", "attention_mask", "token_type_ids")
    }
    apart = [{name: [column[i]] for name, column in batch.items()} for i in range(3)]
    assert graft.calibrate(encoder(), batch).to_bytes() == graft.calibrate(encoder(), apart).to_bytes()


def test_memory_does_not_grow_with_a_generator(saved):
    script = f"""
import numpy as np, graft
def peak(count):
    graft.calibrate({str(saved)!r}, (np.ones((4096, 64), np.float32) for _ in range(count)), batch=4096)
    return int(next(line for line in open("/proc/self/status") if "VmHWM" in line).split()[1])
print(-peak(4) + peak(200))"""
    assert int(subprocess.check_output([sys.executable, "-c", script])) < 20_000  # kB, of 200,000


def test_statistics_pickle_and_merge(saved, tmp_path):
    parts = [pickle.loads(pickle.dumps(graft.calibrate(saved, X, shard=(i, 3)))) for i in range(3)]
    whole = graft.calibrate(saved, X)
    assert parts[2].merge(*parts[:2]).to_bytes() == whole.to_bytes()
    assert sum(part.samples for part in parts) == whole.samples > 0
    whole.save(tmp_path / "all.stats")
    models = [graft.quantize(saved, stats=stats).model for stats in (parts, tmp_path / "all.stats")]
    assert models[0].to_bytes() == models[1].to_bytes()
    assert decibels(models[0]) > 30


def test_programs_are_made_saved_and_compared(command, saved):
    for program in (graft.compile(saved), graft.compress(saved, X, min_sqnr=30)):
        assert program.report.status == "passed"
        size = program.save(command.folder / "p.graft")
        assert size == len(pickle.loads(pickle.dumps(program)).to_bytes())
        assert decibels(program.export()) > 29
        said = command.json("compare", "m.onnx", "p.graft", "--data", "x.npz")
        for form in (program, program.to_bytes(), command.folder / "p.graft"):
            assert graft.compare(saved, form, X).sqnr == float(said["worst_sqnr"])


def test_a_report_shows_its_page_in_a_frame(saved):
    report = graft.quantize(saved, iter(X))
    page = report.to_html()
    assert "Error by layer" in page
    assert str(saved.parent) not in page
    assert html.escape(page) in report._repr_html_()
    marked = built("g (float[2] x) => (float[2] y) { y = Relu(x) }", {})
    marked.graph.output[0].name = marked.graph.node[0].output[0] = "<b>\x1b[2J"
    plain = graft.optimize(marked)
    assert "<b>" not in plain._repr_html_()
    assert "\x1b" not in str(plain)


def test_errors_tell_their_kind(saved):
    model = graft.load(saved)
    before = model.to_bytes()
    for kind, words, attempt in [
        (graft.FileError, "absent.onnx", lambda: graft.load("absent.onnx")),
        (graft.FileError, "reading ONNX", lambda: graft.load(before[:100])),
        (graft.FileError, "empty", lambda: graft.load(b"")),
        (graft.FileError, "", lambda: graft.Program.load(graft.compile(model).to_bytes()[:-9])),
        (graft.FileError, "", lambda: graft.Statistics.load(b"nonsense")),
        (
            graft.SamplesError,
            r"sample 1.*must be float32\[n, 64\]",
            lambda: graft.quantize(model, [X, X[:, :5]]),
        ),
        (graft.SamplesError, "NaN", lambda: graft.quantize(model, X * np.nan)),
        (graft.SamplesError, "no samples", lambda: graft.quantize(model, iter([]))),
        (graft.SamplesError, "tokenizer", lambda: graft.quantize(model, ["raw text"])),
        (graft.SamplesError, "absent.npz", lambda: graft.optimize(model, "absent.npz")),
        (graft.CheckError, "dB", lambda: graft.quantize(model, X, min_sqnr=150)),
        (graft.CheckError, "dB", lambda: graft.compress(model, X, error=0.3, min_sqnr=60)),
        (graft.CheckError, "dB", lambda: graft.compare(model, graft.compress(model), X, min_sqnr=90)),
        (graft.OptionError, "'bitz'.*bits", lambda: graft.quantize(model, bitz=4)),
        (graft.OptionError, "^bits takes a whole number", lambda: graft.quantize(model, bits=9)),
        (graft.OptionError, "^min_sqnr needs samples", lambda: graft.quantize(model, min_sqnr=9)),
        (graft.OptionError, "True or False", lambda: graft.optimize(model, check="no")),
    ]:
        with pytest.raises(graft.Error, match=words or None) as raised:
            attempt()
        assert type(pickle.loads(pickle.dumps(raised.value))) is kind, raised.value
    assert model.to_bytes() == before


def test_a_doubt_is_a_warning_at_the_callers_line(saved):
    with pytest.warns(graft.GraftWarning, match="degraded") as seen:
        assert graft.quantize(saved, X, bits=3, mode="weights").status == "degraded"
    assert seen[-1].filename == __file__


def test_long_work_shows_progress_lets_threads_run_and_stops_on_an_interrupt(saved):
    script = f"""
import os, signal, threading, numpy as np, graft
model = graft.load({str(saved)!r})
before, started = model.to_bytes(), threading.Event()
threading.Thread(target=lambda: (started.wait(), os.kill(os.getpid(), signal.SIGINT))).start()
try:
    graft.quantize(model, [np.random.rand(10_000, 64)] * 10_000, progress=lambda stage, done: started.set())
except KeyboardInterrupt:
    print(model.to_bytes() == before)"""
    assert subprocess.check_output([sys.executable, "-c", script], timeout=60) == b"True\n"


def test_the_stub_lists_what_the_module_has():
    stub = Path(graft.__file__).with_name("_native.pyi").read_text()
    declared = set(re.findall(r"^ *(?:def|class) (\w+)|^([a-z_]+): \w+$", stub, re.M))
    found = {name for name in vars(graft._native) if not name.startswith("__")}
    found |= {member for name in found if name[0].isupper() for member in vars(getattr(graft._native, name))}
    assert {name for name in found if not name.startswith("__")} == {a or b for a, b in declared} - {
        "__init__"
    }


@pytest.mark.parametrize("options", [{}, {"mode": "dynamic"}, {"bits": 4, "block": 32}])
def test_the_page_has_each_weights_error_and_options_that_work(command, saved, options):
    page = graft.quantize(saved, X, **options).to_html()
    (command.folder / "page.html").write_text(page)
    rows = read_page(command.folder / "page.html")["tensors"].rows()
    assert len(rows) == 2
    assert all(18 < float(row["SQNR"].removesuffix(" dB")) < 50 for row in rows)

    offered = [shlex.split(html.unescape(words)) for words in re.findall("<code>(--.*?)</code>", page)]
    assert {words[0] for words in offered} == {"--exclude"} | ({"--bits-for"} if "bits" in options else set())
    given = [f"--{name}={value}" for name, value in options.items()]
    usual = command.json("quantize", "m.onnx", "-o", "q.onnx", "--data", "x.npz", *given)["bytes_after"]
    for words in offered:
        spared = command.json("quantize", "m.onnx", "-o", "q.onnx", "--data", "x.npz", *given, *words)
        assert spared["bytes_after"] > usual or words[0] == "--bits-for"
