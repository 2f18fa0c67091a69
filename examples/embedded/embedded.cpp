// Carries a compiled model inside the executable, and runs it on its own buffers. It needs no part of the
// compiler.
#include <graft/runtime/session.hpp>

#include <algorithm>
#include <array>
#include <cstdio>
#include <span>

namespace {

alignas(64) constexpr unsigned char model_file[] = {
#ifdef MODEL_BYTES  // The build makes this file from what `graft compile` wrote.
#include MODEL_BYTES
#else
    0
#endif
};

constexpr std::size_t side = 28;
constexpr std::size_t area = side * side;
constexpr std::array garments{"T-shirt", "trousers", "pullover", "dress", "coat",
                              "sandal",  "shirt",    "sneaker",  "bag",   "ankle boot"};

/// Two legs that are joined at the top.
std::array<float, area> drawing() {
  std::array<float, area> pixels{};
  for (std::size_t row = 0; row < side; ++row) {
    for (std::size_t column = 9; column < 19; ++column) {
      if (row < 9 || column < 13 || column > 14) pixels[row * side + column] = 0.8F;
    }
  }
  return pixels;
}

}  // namespace

int main() try {
  const std::array<float, area> image = drawing();
  std::array<float, garments.size()> logits{};

  // [embedded]
  graft::session session{graft::program::from_bytes(std::as_bytes(std::span{model_file}))};

  const graft::extents image_shape{1, 1, side, side};
  const graft::extents logits_shape{1, garments.size()};
  session.run(std::array{graft::input_view(image.data(), image_shape)},
              std::array{graft::output_view(logits.data(), logits_shape)});
  // [embedded]

  std::puts(garments[graft::to_size(std::max_element(logits.begin(), logits.end()) - logits.begin())]);
  return 0;
} catch (const std::exception& e) {
  std::fprintf(stderr, "%s\n", e.what());
  return 1;
}
