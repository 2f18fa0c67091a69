"""The manual quotes code that compiles, and its links lead somewhere."""

import re
import textwrap
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *(ROOT / "docs").rglob("*.md")]


def test_the_pages_quote_the_examples():
    marked = {
        name: textwrap.dedent(code)
        for example in (ROOT / "examples").rglob("*.cpp")
        for name, code in re.findall(r"// \[(\w+)\]\n(.*?) *// \[\1\]", example.read_text(), re.S)
    }
    quoted = set(re.findall(r"@snippet \S+ (\w+)", (ROOT / "tools/reference/api.md").read_text()))
    for page in PAGES:
        for name, code in re.findall(r"(?:<!-- (\w+) -->\n)?```cpp\n(.*?)```", page.read_text(), re.S):
            assert marked.get(name) == code, f"no example has this code of {page.name}:\n{code}"
            quoted.add(name)
    assert quoted == set(marked)


def anchors_in(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    broken = []
    for page in PAGES:
        prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.S)
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([\w-]*)\)", prose):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors_in(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert not broken, "\n".join(broken)
