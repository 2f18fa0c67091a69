// Continues a prompt with the likeliest tokens. A tokenizer turns text into their numbers, and back.
//
//   generate decoder.onnx COUNT TOKEN...
#include <graft/lower/compile.hpp>
#include <graft/onnx/load.hpp>
#include <graft/runtime/decoder.hpp>

#include <algorithm>
#include <cstdint>
#include <exception>
#include <iostream>
#include <string>
#include <vector>

int main(int argc, char** argv) try {
  graft::require(argc > 3, "usage: generate decoder.onnx COUNT TOKEN...");
  const int count = std::stoi(argv[2]);
  std::vector<std::int64_t> tokens;
  for (int i = 3; i < argc; ++i) tokens.push_back(std::stoll(argv[i]));

  // [generate]
  graft::thread_pool pool{2};
  graft::decoder_session decoder{graft::compile(graft::load(argv[1])), {.pool = &pool}};
  for (int i = 0; i < count; ++i) {
    const auto logits = decoder.feed(tokens).values<float>();
    tokens = {std::ranges::max_element(logits) - logits.begin()};
    std::cout << tokens[0] << '\n';
  }
  // [generate]
  return 0;
} catch (const std::exception& e) {
  std::cerr << e.what() << '\n';
  return 1;
}
