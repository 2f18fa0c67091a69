#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <random>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

namespace graft::fuzz {

/// Makes small changes to the parts of a file.
class mutator {
 public:
  /// `scramble` changes bytes without regard to their meaning, and may change how many there are.
  explicit mutator(std::function<void(std::string&)> scramble) : scramble_{std::move(scramble)} {}

  void seed(unsigned number) { random_.seed(number); }
  std::size_t below(std::size_t end) { return random_() % end; }
  bool one_in(std::size_t count) { return below(count) == 0; }

  void bytes(std::string& part) const { scramble_(part); }

  /// Changes one aligned number of 4 or 8 bytes.
  void word(std::string& part);

  /// Changes one field of a protobuf message, at any depth, and keeps the lengths around it right. `place`
  /// stands for the numbers of the fields that lead to the message.
  void message(std::string& proto, std::size_t place = 0);

 private:
  std::uint64_t awkward_number(std::uint64_t old);
  void leaf(std::string& part);
  std::string swap_for_spare(std::string_view field, std::size_t place);

  std::function<void(std::string&)> scramble_;
  std::minstd_rand random_;
  /// Fields of earlier files, by their place, so that one model gets the operators and attributes of another.
  std::unordered_map<std::size_t, std::vector<std::string>> spares_;
};

}  // namespace graft::fuzz
