"""The fuzzers' targets take their seeds, and their mutants get past the checksums."""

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
