#pragma once

#include <cstddef>
#include <cstring>
#include <span>
#include <vector>

namespace graft::simd {

/// Floats at any alignment, such as `tensor::bytes()` of weights in a mapped file.
class float_view {
 public:
  float_view(std::span<const std::byte> bytes) noexcept : bytes_{bytes} {}
  float_view(std::span<const float> values) noexcept : bytes_{std::as_bytes(values)} {}
  float_view(const std::vector<float>& values) noexcept : float_view{std::span<const float>{values}} {}

  [[nodiscard]] const std::byte* data() const noexcept { return bytes_.data(); }
  [[nodiscard]] std::size_t size() const noexcept { return bytes_.size() / sizeof(float); }

  float operator[](std::size_t index) const noexcept {
    float value = 0;
    std::memcpy(&value, data() + index * sizeof value, sizeof value);
    return value;
  }

 private:
  std::span<const std::byte> bytes_;
};

}  // namespace graft::simd
