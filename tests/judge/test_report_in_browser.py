"""How the pages of --report look in headless Chromium. `./run browser` runs these."""

import re
from pathlib import Path

import numpy as np
import pytest
from browser import Browser
from command import Command
from pages import chain, rotations, save_samples, with_noise

pytestmark = pytest.mark.browser

ROOT = Path(__file__).resolve().parents[2]
MARKUP = "</code><script>document.title = 'ran'</script><img src=x.png onerror=alert(1)>\"'&amp;"


def fashion(graft):
    np.save(graft.folder / "x.npy", np.random.default_rng(0).random((32, 1, 1, 28, 28), np.float32))
    return "quantize", ROOT / "examples" / "fashion_mnist" / "model.onnx", "-o", "q.onnx"


def thousands(graft):
    save_samples(graft.folder, 4, runs=2)
    exact = rotations(3000, 4)
    rounded = [
        with_noise(weight, 0.03 if i == 2000 else 1e-4 * (1 + i % 7)) for i, weight in enumerate(exact)
    ]
    return "compare", graft.model(chain(exact), "a.onnx"), graft.model(chain(rounded), "b.onnx")


def awkward(graft):
    """Its layers go from exact through zero, huge and infinite to NaN."""
    save_samples(graft.folder)
    names = [MARKUP, "long" * 20_000, "\u202eright to left", "名前" * 100, "\x1b[2J\n", "y" * 500]
    exact = rotations(6)
    exact[4] = exact[4] * 0
    factors = [1, 0.9, 1e37, 1e37, 1, 1]
    broken = [weight * factor for weight, factor in zip(rotations(6), factors, strict=True)]
    return (
        "compare",
        graft.model(chain(exact, names), "a" * 200),
        graft.model(chain(broken, names), "<b>.onnx"),
    )


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    running = Browser(tmp_path_factory.mktemp("profile"))
    yield running
    running.close()


@pytest.fixture(scope="module", params=[fashion, thousands, awkward])
def page(request, program, tmp_path_factory):
    graft = Command(program("graft"), tmp_path_factory.mktemp("report"))
    path = graft.folder / f"{request.param.__name__}.html"
    graft(*request.param(graft), "--data", "x.npy", "--report", path, status=int(request.param is awkward))
    return path


def luminance(colour):
    channels = np.float64(re.findall(r"[\d.]+", colour)[:3]) / 255
    linear = np.where(channels <= 0.04045, channels / 12.92, ((channels + 0.055) / 1.055) ** 2.4)
    return linear @ [0.2126, 0.7152, 0.0722]


# The colours of each piece of text and of what lies behind it.
COLOURS = """[...new Set([...document.querySelectorAll('body *:not(svg *)')]
    .filter(e => [...e.childNodes].some(child => child.nodeType == Node.TEXT_NODE))
    .map(e => {
        let behind = e;
        while (getComputedStyle(behind).backgroundColor == 'rgba(0, 0, 0, 0)') behind = behind.parentElement;
        return getComputedStyle(e).color + '|' + getComputedStyle(behind).backgroundColor;
    }))]"""

OUT_OF_SIGHT = """[...document.querySelectorAll('table, code, pre, svg text, circle, .number')]
    .filter(e => { const box = e.getBoundingClientRect(); return box.left < 0 || box.right > innerWidth; })
    .map(e => e.outerHTML.slice(0, 100))"""


@pytest.mark.parametrize(("width", "scheme"), [(1200, "light"), (360, "dark")])
def test_a_page_is_readable_and_inert(browser, page, width, scheme):
    browser.open(page, width, scheme)
    (ROOT / "build" / "screenshots").mkdir(parents=True, exist_ok=True)
    browser.screenshot(ROOT / "build" / "screenshots" / f"{page.stem}-{width}-{scheme}.png")
    assert [each["request"]["url"] for each in browser.seen("Network.requestWillBeSent")] == [page.as_uri()]
    assert browser.seen("Log.entryAdded") == []
    assert browser.evaluate("document.querySelectorAll('script, img').length") == 0
    assert (MARKUP in browser.evaluate("document.body.textContent")) == (page.stem == "awkward")

    assert browser.evaluate("document.documentElement.scrollHeight") < 8 * 800
    assert (
        browser.evaluate("document.querySelector('path.accumulated').getBoundingClientRect().width")
        > width / 2
    )
    assert browser.evaluate(
        "[...document.querySelectorAll('path.counts')].every(e => e.getBBox().height > 500)"
    )

    browser.evaluate("document.querySelectorAll('details').forEach(each => { each.open = true; })")
    assert browser.evaluate("document.documentElement.scrollWidth") == width
    assert browser.evaluate(OUT_OF_SIGHT) == []
    for pair in browser.evaluate(COLOURS):
        darker, lighter = sorted(map(luminance, pair.split("|")))
        assert (lighter + 0.05) / (darker + 0.05) >= 4.5, pair
    background = luminance(browser.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert (background < 0.5) == (scheme == "dark")
