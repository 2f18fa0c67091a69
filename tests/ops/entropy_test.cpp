#include <graft/ops/internal.hpp>
#include <graft/ops/internal/compressed.hpp>
#include <graft/ops/invoke.hpp>

#include <doctest/doctest.h>

#include <cmath>
#include <cstring>
#include <random>
#include <unordered_map>
#include <vector>

namespace graft::entropy::tests {

using codes = std::vector<std::int32_t>;

codes normal_codes(std::size_t count, double deviation, double density, std::mt19937& random) {
  std::normal_distribution<double> normal{0, deviation};
  std::bernoulli_distribution kept{density};
  codes drawn(count);
  for (std::int32_t& code : drawn) {
    if (kept(random)) code = static_cast<std::int32_t>(std::lround(normal(random)));
  }
  return drawn;
}

tensor encoded(const codes& all, std::size_t rows, thread_pool& pool = thread_pool::serial()) {
  return encode_weight(all, {rows, all.size() / rows}, pool);
}

std::vector<float> decoded(std::span<const std::byte> stream, std::size_t count,
                           thread_pool& pool = thread_pool::serial()) {
  std::vector<float> values(count);
  decode_weight(stream, values, pool);
  return values;
}

bool survives(const codes& all, const tensor& stream) {
  return decoded(stream.bytes(), all.size()) == std::vector<float>(all.begin(), all.end());
}

double entropy_bytes(const codes& all) {
  std::unordered_map<std::int32_t, double> counts;
  for (const std::int32_t code : all) ++counts[code];
  double bits = 0;
  for (const auto& [code, count] : counts) bits -= count * std::log2(count / static_cast<double>(all.size()));
  return bits / 8;
}

TEST_CASE("codes of any shape and spread come back") {
  std::mt19937 random{1};
  for (int trial = 0; trial < 200; ++trial) {
    const std::size_t rows = 1 + random() % 70;
    const std::size_t columns = 1 + random() % 70;
    const double deviation = std::ldexp(0.1, static_cast<int>(random() % 18));
    codes all = normal_codes(rows * columns, deviation, trial % 3 == 0 ? 0.05 : 1, random);
    for (std::size_t i = 0; trial % 2 == 0 && i < all.size(); ++i)
      all[i] *= (i / columns % 3 == 0 ? 9 : 1) * (i % columns % 2 == 0 ? 9 : 1);
    CAPTURE(trial);
    CHECK(survives(all, encoded(all, rows)));
  }
}

TEST_CASE("the edges of every token come back") {
  codes all{0};
  for (std::int32_t power = 1; power <= largest_code; power *= 2) {
    for (const std::int32_t code : {power, power + 1, power + power / 8, 2 * power - 1})
      all.insert(all.end(), {code, -code});
  }
  CHECK(survives(all, encoded(all, 1)));
  CHECK_THROWS_AS(encoded({largest_code + 1}, 1), error);
  CHECK_THROWS_AS(encoded({}, 1), error);
}

TEST_CASE("a constant tensor takes next to nothing") {
  const codes all(100'000, -7);
  const tensor stream = encoded(all, 100);
  CHECK(survives(all, stream));
  CHECK(stream.size() < 100);
}

TEST_CASE("a large tensor is within 1% of its entropy, on any number of threads") {
  std::mt19937 random{2};
  thread_pool pool{3};
  for (const auto& [deviation, density] : {std::pair{0.3, 1.0}, {14.0, 1.0}, {40.0, 0.05}, {900.0, 1.0}}) {
    const codes all = normal_codes(701 * 803, deviation, density, random);
    const tensor stream = encoded(all, 701);
    CAPTURE(deviation);
    CHECK(static_cast<double>(stream.size()) < 1.01 * entropy_bytes(all));
    CHECK(stream == encoded(all, 701, pool));
    CHECK(decoded(stream.bytes(), all.size(), pool) == std::vector<float>(all.begin(), all.end()));
  }
}

TEST_CASE("rows and columns of their own size go below the entropy of the whole") {
  std::mt19937 random{3};
  constexpr std::size_t side = 601;  // Rows straddle the chunks.
  codes all = normal_codes(side * side, 64, 1, random);
  for (std::size_t i = 0; i < all.size(); ++i)
    all[i] /= (i / side % 2 == 0 ? 8 : 1) * (i % side % 2 == 0 ? 8 : 1);
  const tensor stream = encoded(all, side);
  CHECK(survives(all, stream));
  CHECK(static_cast<double>(stream.size()) < 0.92 * entropy_bytes(all));
}

TEST_CASE("the operator applies step, offset and stretches, and keeps zeros") {
  const tensor stream =
      encode_weight(codes{0, 1, -2, 300}, {2, 2, {0.5, 0.25}, {0, 4}, {8, 0}}, thread_pool::serial());
  const auto as = [&](ints shape) {
    return evaluate<ops::decode_weight>({stream}, attr<"shape"> = std::move(shape),
                                        attr<"to"> = element_type::float32);
  };
  CHECK(as({2, 1, 2}) == tensor::of<float>({2, 1, 2}, {0, 0.75F, -6, 300.5F}));
  CHECK_THROWS_AS(as({2, 3}), error);
}

TEST_CASE("on a trellis the parities pick the grid, and a transposed matrix is turned back") {
  const weight_grid grid{
      .rows = 2, .columns = 5, .row_stretches = {0, 4}, .on_trellis = true, .transposed = true};
  const tensor stream = encode_weight(codes{1, 0, 2, -2, 3, 2, 2, -2, 2, 0}, grid, thread_pool::serial());
  CHECK(decoded(stream.bytes(), 10) == std::vector<float>{2, 8, 0, 8, 4, -8, -3, 8, 6, 0});
}

TEST_CASE("a thin product is added, but may not have one of its own") {
  const auto with = [](const thin_product& added) {
    return encode_weight(codes{1, 0, 0, 2}, {.rows = 2, .columns = 2, .added = added}, thread_pool::serial());
  };
  const tensor stream = with({1, encoded({10, 20}, 2), encoded({1, -3}, 1)});
  CHECK(decoded(stream.bytes(), 4) == std::vector<float>{11, -30, 20, -58});
  CHECK_THROWS_AS(decoded(with({2, stream, stream}).bytes(), 4), error);
}

TEST_CASE("a damaged stream is an error") {
  std::mt19937 random{4};
  codes all = normal_codes(1024, 2, 1, random);
  for (std::size_t i = 0; i < all.size(); i += 2) all[i] *= 50;
  bool on_trellis = false;
  SUBCASE("of plain codes") {}
  SUBCASE("on a trellis") { on_trellis = true; }
  const tensor stream =
      encode_weight(all, {.rows = 64, .columns = 16, .on_trellis = on_trellis}, thread_pool::serial());
  const std::vector<std::byte> intact{stream.bytes().begin(), stream.bytes().end()};
  const auto is_refused = [&](std::span<const std::byte> bytes) {
    try {
      decoded(bytes, all.size());
      return false;
    } catch (const error&) {
      return true;
    }
  };

  std::size_t accepted = 0;
  for (std::size_t at = 0; at < intact.size(); ++at) {
    accepted += is_refused(std::span{intact}.first(at)) ? 0U : 1U;
    std::vector<std::byte> flipped = intact;
    flipped[at] ^= std::byte{1} << (at % 8);
    accepted += is_refused(flipped) ? 0U : 1U;
  }
  CHECK(accepted == 0);

  // With its checksum mended, it is still read within bounds.
  std::size_t refused = 0;
  for (std::size_t at = sizeof(std::uint64_t); at < intact.size(); ++at) {
    std::vector<std::byte> forged = intact;
    forged[at] ^= static_cast<std::byte>(1 + random() % 255);
    const std::uint64_t sum = detail::checksum(std::span{forged}.subspan(sizeof sum));
    std::memcpy(forged.data(), &sum, sizeof sum);
    refused += is_refused(forged) ? 1U : 0U;
  }
  CHECK(refused > intact.size() / 2);
}

}  // namespace graft::entropy::tests
