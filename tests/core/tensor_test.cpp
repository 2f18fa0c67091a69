#include <graft/core/tensor.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "support/errors.hpp"

using namespace graft;

TEST_CASE("a tensor checks its shape against its bytes") {
  CHECK_FAILS(tensor::of<float>({2, 2}, {1, 2, 3}), "takes 16 bytes, but has 12");
  CHECK_FAILS(tensor::of<float>({-1}, {1}), "negative extent");
  CHECK_FAILS((tensor_buffer{element_type::float32, {1LL << 40, 1LL << 40}}), "overflows");
  CHECK_FAILS((tensor_buffer{element_type::float32, {0, 1LL << 40, 1LL << 40}}), "overflows");
  CHECK_FAILS((tensor_buffer{element_type::float32, {1LL << 50}}), "not enough memory");
}

TEST_CASE("values are shared when aligned and copied when not") {
  const tensor aligned = tensor::of<float>({2}, {1.5F, -2});
  CHECK(static_cast<const void*>(aligned.values<float>().data()) == aligned.bytes().data());

  const writable_bytes block = allocate_bytes(9);
  std::memcpy(block.bytes.data() + 1, aligned.bytes().data(), 8);
  const tensor unaligned{element_type::float32, {2}, {block.owner, block.bytes.subspan(1)}};
  CHECK(reinterpret_cast<std::uintptr_t>(unaligned.values<float>().data()) % 4 == 0);
  CHECK(unaligned.to_vector<float>() == std::vector{1.5F, -2.0F});
}

TEST_CASE("any byte but 0 is read as true") {
  const tensor bytes = tensor::list<std::uint8_t>({0, 1, 2, 255});
  const tensor flags{element_type::boolean, bytes.shape(), bytes.storage()};
  const tensor valid = flags.converted(element_type::boolean);
  CHECK(
      std::ranges::equal(valid.bytes(), std::array{std::byte{0}, std::byte{1}, std::byte{1}, std::byte{1}}));
}

TEST_CASE("4-bit elements pack two to a byte, low nibble first") {
  const tensor packed = tensor::of<int>({3}, {-8, 7, -1}).converted(element_type::int4);
  REQUIRE(packed.bytes().size() == 2);
  CHECK(packed.bytes()[0] == std::byte{0x78});
  CHECK(packed.to_vector<int>() == std::vector{-8, 7, -1});
}

TEST_CASE("floats convert to integers without undefined behaviour") {
  const tensor x = tensor::of<double>({4}, {-2.9, std::nan(""), 1e30, -1e30});
  using limits = std::numeric_limits<std::int64_t>;
  CHECK(x.to_vector<std::int64_t>() == ints{-2, 0, limits::max(), limits::min()});
  CHECK(tensor::scalar(0.25F).item<bool>());
}

TEST_CASE("every float16 survives a trip through float, and ties go to even") {
  int changed = 0;
  for (unsigned bits = 0; bits < 0x10000; ++bits) {
    const float wide = float16{static_cast<std::uint16_t>(bits)}.widen();
    changed += is_nan(wide) || float16::from(wide).bits == bits ? 0 : 1;
  }
  CHECK(changed == 0);
  CHECK(float16::from(2049).widen() == 2048);
  CHECK(float16::from(2051).widen() == 2052);
  CHECK(float16::from(65519).widen() == 65504);
  CHECK_FALSE(is_finite(float16::from(65520).widen()));
  CHECK(float16::from(0x1p-25F).widen() == 0);
  CHECK(float16::from(0x1.1p-25F).widen() == 0x1p-24F);
  CHECK(bfloat16::from(257).widen() == 256);
  CHECK(bfloat16::from(259).widen() == 260);
}

TEST_CASE("equality compares bits") {
  CHECK(tensor::scalar(std::nanf("")) == tensor::scalar(std::nanf("")));
  CHECK(tensor::scalar(0.0F) != tensor::scalar(-0.0F));
}
