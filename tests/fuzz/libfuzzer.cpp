// What libFuzzer calls. The first argument is --target=NAME, which libFuzzer passes over.
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "target.hpp"

extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t room);

namespace graft::fuzz {
namespace {

const target* chosen_target = nullptr;

void scramble_with_libfuzzer(std::string& part) {
  const std::size_t size = part.size();
  part.resize(size + 32);
  part.resize(LLVMFuzzerMutate(reinterpret_cast<std::uint8_t*>(part.data()), size, part.size()));
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(const int* argc, char*** argv) {
  const std::string_view option = *argc > 1 ? (*argv)[1] : "";
  chosen_target = &target_named(option.substr(option.find('=') + 1));
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static_cast<void>(chosen_target->accepts({reinterpret_cast<const char*>(data), size}));
  return 0;
}

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t room,
                                               unsigned seed) {
  static mutator change{scramble_with_libfuzzer};
  change.seed(seed);
  std::string file{reinterpret_cast<const char*>(data), size};
  chosen_target->mutate(file, change);
  return file.copy(reinterpret_cast<char*>(data), room);
}

}  // namespace graft::fuzz
