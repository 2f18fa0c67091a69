// Gives files to a target without libFuzzer, in any build: fuzz_replay TARGET MUTANTS FILE...
// Prints how many of the files it took, and how many of the mutants that it made of each.
#include <graft/core/text.hpp>

#include <cstdio>
#include <random>
#include <string>
#include <vector>

#include "support/scratch_folder.hpp"
#include "target.hpp"

int main(int argc, char** argv) {
  using namespace graft;
  const std::vector<std::string> words(argv + 1, argv + argc);
  fuzz::insist(words.size() > 2, "the arguments are TARGET MUTANTS FILE...");
  const fuzz::target& chosen = fuzz::target_named(words[0]);
  fuzz::mutator change{[random = std::minstd_rand{}](std::string& part) mutable {
    if (!part.empty()) part[random() % part.size()] = static_cast<char>(random());
  }};

  std::size_t files = 0;
  std::size_t mutants = 0;
  for (std::size_t i = 2; i < words.size(); ++i) {
    const std::string file = test::read_file(words[i]);
    files += chosen.accepts(file) ? 1U : 0U;
    for (std::size_t left = std::stoul(words[1]); left > 0; --left) {
      std::string mutant = file;
      chosen.mutate(mutant, change);
      mutants += mutant != file && chosen.accepts(mutant) ? 1U : 0U;
    }
  }
  std::puts(text(files, ' ', mutants).c_str());
  return 0;
}
