"""Runs Doxygen, and fails if a public name has no comment: make.py FOLDER [PAGE...]

That goes for every type, and for every name in a namespace. A type's comment may speak for its members.
"""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

# The table of operators, and that of the catalogue, say more of these than a comment would.
IN_TABLES = ("graft::ops", "graft::catalogue")


def uncommented(index: Path) -> Iterator[str]:
    for compound in ElementTree.parse(index).iter("compounddef"):
        scope, kind = compound.findtext("compoundname", ""), compound.get("kind")
        if not scope.startswith("graft") or scope.startswith(IN_TABLES):
            continue
        is_type = kind in ("class", "struct", "union", "concept") and compound.get("prot") != "private"
        for entry in [compound] if is_type else compound.iter("memberdef") if kind == "namespace" else []:
            words = (part for tag in ("brief", "detailed") for part in entry.iterfind(f"{tag}description"))
            if not any("".join(part.itertext()).strip() for part in words):
                place = (
                    next(entry.iter("location")) if entry is not compound else compound.findall("location")[0]
                )
                name = entry.findtext("name") or scope
                yield f"include/{place.get('file')}:{place.get('line')}: {name} has no comment"


def main(folder: Path, *pages: Path) -> int:
    for part in ("html", "xml"):
        shutil.rmtree(folder / part, ignore_errors=True)
    folder.mkdir(parents=True, exist_ok=True)
    settings = Path(__file__).with_name("Doxyfile").read_text() + f'OUTPUT_DIRECTORY = "{folder}"\n'
    settings += "".join(f'INPUT += "{page}"\n' for page in pages)
    subprocess.run(["doxygen", "-"], input=settings, text=True, check=True)
    faults = sorted({fault for index in (folder / "xml").glob("*.xml") for fault in uncommented(index)})
    print(*faults, f"The reference is {folder}/html/index.html", sep="\n")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(*map(Path, sys.argv[1:])))
