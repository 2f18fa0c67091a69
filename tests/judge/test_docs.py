"""The pages that show generated text or compiled code show what is there today."""

import re
import textwrap
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]


def test_the_catalogue_page_lists_the_rules(graft):
    page = (ROOT / "docs" / "catalogue.md").read_text()
    assert f"```\n{graft('rules').stdout}```\n" in page, "paste the output of `graft rules` into the page"


def test_the_pages_quote_the_examples():
    marked = {
        (name, textwrap.dedent(code))
        for example in (ROOT / "examples").rglob("*.cpp")
        for name, code in re.findall(r"// \[(\w+)\]\n(.*?) *// \[\1\]", example.read_text(), re.S)
    }
    quoted = set()
    for page in PAGES:
        for name, code in re.findall(r"(?:<!-- (\w+) -->\n)?```cpp\n(.*?)```", page.read_text(), re.S):
            assert (name, code) in marked, f"no example has this code of {page.name}:\n{code}"
            quoted.add((name, code))
    assert quoted == marked


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\((?!https?:)([^)#\s]+\.\w+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
