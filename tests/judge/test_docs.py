"""The pages that show generated text or compiled code show what is there today."""

import re
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def test_the_catalogue_page_lists_the_rules(graft):
    page = (ROOT / "docs" / "catalogue.md").read_text()
    assert f"```\n{graft('rules').stdout}```\n" in page, "paste the output of `graft rules` into the page"


@pytest.mark.parametrize(
    ("page_name", "examples"),
    [
        ("../README.md", ["tour.cpp"]),
        ("passes.md", ["custom_pass.cpp"]),
        ("runtime.md", ["custom_device.cpp", "embedded/embedded.cpp"]),
        ("writing-rules.md", ["custom_rules.cpp"]),
    ],
)
def test_a_page_quotes_its_examples(page_name, examples):
    source = "".join((ROOT / "examples" / example).read_text() for example in examples)
    marked = {
        name: textwrap.dedent(code)
        for name, code in re.findall(r"// \[(\w+)\]\n(.*?) *// \[\1\]", source, re.S)
    }
    page = (ROOT / "docs" / page_name).read_text()
    assert len(marked) == page.count("```cpp") > 0
    assert dict(re.findall(r"<!-- (\w+) -->\n```cpp\n(.*?)```", page, re.S)) == marked


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for target in re.findall(r"\]\((?!https?:)([^)#\s]+\.\w+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
