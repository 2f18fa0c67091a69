"""The fuzzers' targets take their seeds, and their mutants get past the checksums."""

import re
import subprocess

import fuzz_seeds


def test_seeds_and_mutants(graft, program, tmp_path):
    maker = fuzz_seeds.Seeds(graft)
    files = maker.all(list(maker.models(random_models=3)))
    fuzz_seeds.write(files, tmp_path)
    for target, contents in files.items():
        tries = 5 if target == "statistics" else 40
        command = [program("fuzz_replay"), target, str(tries), *sorted((tmp_path / target).iterdir())]
        taken, mutants = map(int, subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.split())
        assert taken == len(contents), target
        assert 0 < mutants < tries * taken, target


def test_the_entropy_seeds_have_each_kind_of_stream(graft):
    # A checksum, the rows, two flags, the step and the offset, and the rank of the thin product.
    header = re.compile(rb".{8}[\x80-\xff]*.(.)(.).{16}(.)", re.S)
    streams = (fuzz_seeds.largest_constant(program) for _, program in fuzz_seeds.Seeds(graft).compressed())
    kinds = {tuple(part != b"\0" for part in header.match(stream).groups()) for stream in streams}
    # On the trellis, transposed, with a product.
    assert kinds >= {(False, False, False), (True, False, False), (True, False, True), (True, True, True)}
