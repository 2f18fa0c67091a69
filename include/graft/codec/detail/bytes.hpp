#pragma once

#include <graft/core/error.hpp>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

namespace graft::entropy::detail {

static_assert(std::endian::native == std::endian::little, "streams hold numbers as they lie in memory");

inline void require_intact(bool condition, const char* fault) {
  require(condition, "the compressed weight is damaged: ", fault);
}

template <class T>
T load(const std::byte* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

/// Each step is invertible, so damage within one word always changes the result.
inline std::uint64_t checksum(std::span<const std::byte> bytes) {
  std::uint64_t sum = bytes.size();
  const auto absorb = [&](std::uint64_t word) { sum = std::rotl((sum ^ word) * 0x9e3779b97f4a7c15U, 29); };
  for (; bytes.size() >= sizeof sum; bytes = bytes.subspan(sizeof sum))
    absorb(load<std::uint64_t>(bytes.data()));
  for (const std::byte last : bytes) absorb(std::to_integer<std::uint64_t>(last));
  return sum;
}

/// Bytes in several pieces, which are joined only once they are all there.
class byte_writer {
 public:
  /// Seven bits to the byte, lowest first.
  void number(std::uint64_t n) {
    for (; n >= 0x80; n >>= 7U) pieces_.back().push_back(static_cast<std::byte>(n | 0x80U));
    pieces_.back().push_back(static_cast<std::byte>(n));
  }

  void real(double x) {
    for (const std::byte part : std::as_bytes(std::span{&x, 1})) pieces_.back().push_back(part);
  }

  void append(std::vector<std::byte> piece) {
    pieces_.push_back(std::move(piece));
    pieces_.emplace_back();
  }

  [[nodiscard]] std::size_t size() const {
    std::size_t total = 0;
    for (const std::vector<std::byte>& piece : pieces_) total += piece.size();
    return total;
  }

  void copy_to(std::byte* to) const {
    for (const std::vector<std::byte>& piece : pieces_) to = std::copy(piece.begin(), piece.end(), to);
  }

 private:
  std::vector<std::vector<std::byte>> pieces_{1};
};

class byte_reader {
 public:
  explicit byte_reader(std::span<const std::byte> bytes) : rest_{bytes} {}

  [[nodiscard]] bool at_end() const { return rest_.empty(); }

  std::span<const std::byte> take(std::size_t count) {
    require_intact(count <= rest_.size(), "it ends too early");
    const std::span<const std::byte> taken = rest_.first(count);
    rest_ = rest_.subspan(count);
    return taken;
  }

  std::size_t number(std::size_t most) {
    std::size_t n = 0;
    for (unsigned shift = 0;; shift += 7) {
      const auto part = std::to_integer<std::size_t>(take(1)[0]);
      n |= (part & 0x7fU) << shift;
      require_intact(n <= most && shift < 56, "a number is out of range");
      if (part < 0x80) return n;
    }
  }

  double real() { return load<double>(take(sizeof(double)).data()); }

 private:
  std::span<const std::byte> rest_;
};

}  // namespace graft::entropy::detail
