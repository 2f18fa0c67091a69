#include <graft/core/symbolic_shape.hpp>

#include <limits>

#include "support/errors.hpp"

using namespace graft;

TEST_CASE("polynomials are equal however they were built") {
  const dim batch = "batch";
  const dim length = "length";
  CHECK(same((batch + 2) * length - length * 2, length * batch));
  CHECK(same(batch - batch, 0));
  CHECK(to_string(length * 12 + batch - 1) == "batch+12*length-1");
  CHECK_FALSE(same(dim{"a+b"}, dim{"a"} + "b"));
}

TEST_CASE("two unknown dims are not equal") {
  CHECK_FALSE(same(dim{}, dim{}));
  CHECK((dim{} + 1).is_unknown());
  CHECK((dim{std::numeric_limits<std::int64_t>::max()} + 1).is_unknown());
}

TEST_CASE("arithmetic that overflows on the way gives an unknown") {
  constexpr std::int64_t least = std::numeric_limits<std::int64_t>::min();
  const dim n = "n";
  for (const dim& extreme : {dim{least}, n * least, n + least}) {
    const dim m = "m";
    CHECK((m - extreme).is_unknown());
    CHECK((m * 2 * extreme).is_unknown());
    CHECK_FALSE(same(smaller(m, extreme), m));
    CHECK_FALSE(same(larger(m, extreme), extreme));
  }
}

TEST_CASE("division is exact where it can be and rounds down elsewhere") {
  const dim n = "n";
  const dim total = dim{"past"} + n;
  CHECK(same(n * total * 768 / (n * 64), total * 12));
  CHECK(same(dim{"batch"} * total * 768 / (total * 64), dim{"batch"} * 12));
  CHECK_FALSE(same(n / 2 * 2, n));
  CHECK(same(n / 2, n / 2));
  CHECK(same(dim{-7} / 2, -4));
  CHECK_FAILS(n / 0, "division by zero");
}

TEST_CASE("extremes use the fact that sizes are not negative") {
  const dim n = "n";
  CHECK(same(smaller(n, n + 1), n));
  CHECK(same(larger(n, 0), n));
  CHECK(same(smaller(n, 5), smaller(5, n)));
  CHECK_FALSE((n - 1).is_non_negative());
  CHECK(larger(n - 1, 0).is_non_negative());
}

TEST_CASE("broadcasting") {
  const dim a = "a";
  const dim b = "b";
  CHECK(same(broadcast(broadcast(a, b), a), broadcast(b, a)));
  CHECK_FALSE(same(broadcast(a, b), a));
  CHECK(same(broadcast(a, smaller(a, 512)), a));
  CHECK(same(broadcast(symbolic_shape{a, 1, 4}, symbolic_shape{3, b}), symbolic_shape{a, 3, 4}));
  CHECK_FAILS(broadcast(symbolic_shape{2, 3}, symbolic_shape{4}), "[2, 3] and [4] do not broadcast");
}

TEST_CASE("a formula that keeps growing becomes unknown") {
  dim d = "n";
  for (int i = 0; i < 100; ++i) d = d / 2 + d / 3;
  CHECK(d.is_unknown());
}
