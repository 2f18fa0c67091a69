#pragma once

#include <graft/ops/detail/elementwise.hpp>
#include <graft/ops/detail/shape_arithmetic.hpp>
#include <graft/ops/signature.hpp>

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

namespace graft::ops {
namespace detail {

constexpr auto predicate(std::string_view name, type_variable type) {
  return standard(name)
      .inputs(port("A", "T"), port("B", "T"))
      .outputs(port("C", types::boolean))
      .types(type)
      .traits(trait::elementwise);
}

constexpr auto connective(std::string_view name) {
  return predicate(name, type_variable("T", types::boolean)).traits(trait::commutative);
}

constexpr auto bitwise(std::string_view name) {
  return predicate(name, type_variable("T", types::integers))
      .outputs(port("C", "T"))
      .since(18)
      .traits(trait::commutative);
}

/// A truth value as shape arithmetic carries it: 1, 0 or unknown.
inline dim verdict(bool certainly_true, bool certainly_false) {
  return certainly_true ? dim{1} : certainly_false ? dim{0} : dim{};
}

/// Base of an operator that reads both operands as `T`, whatever their own type.
template <class Op, class T>
struct binary_as : binary<Op> {
  static void compute(const node_call& op) { binary<Op>::template compute<T>(op); }
};

}  // namespace detail

struct equal : detail::binary<equal> {
  static constexpr auto signature =
      detail::predicate("Equal", type_variable("T", types::boolean | types::indices)
                                     .since(11, detail::classic_numbers)
                                     .since(13, types::bfloat16))
          .traits(trait::commutative);
  static bool apply(auto a, auto b) { return a == b; }
  static dim follow(const dim& a, const dim& b) {
    return detail::verdict(same(a, b), detail::below(a, b) || detail::below(b, a));
  }
};

struct less : detail::binary<less> {
  static constexpr auto signature =
      detail::predicate("Less", detail::any_float(13).since(9, types::integers));
  static bool apply(auto a, auto b) { return a < b; }
  static dim follow(const dim& a, const dim& b) {
    return detail::verdict(detail::below(a, b), detail::at_least(a, b));
  }
};

struct greater : detail::binary<greater> {
  static constexpr auto signature =
      detail::predicate("Greater", detail::any_float(13).since(9, types::integers));
  static bool apply(auto a, auto b) { return a > b; }
  static dim follow(const dim& a, const dim& b) { return less::follow(b, a); }
};

struct less_or_equal : detail::binary<less_or_equal> {
  static constexpr auto signature = detail::predicate("LessOrEqual", detail::any_number(16)).since(12);
  static bool apply(auto a, auto b) { return a <= b; }
  static dim follow(const dim& a, const dim& b) { return 1 - less::follow(b, a); }
};

struct greater_or_equal : detail::binary<greater_or_equal> {
  static constexpr auto signature = detail::predicate("GreaterOrEqual", detail::any_number(16)).since(12);
  static bool apply(auto a, auto b) { return a >= b; }
  static dim follow(const dim& a, const dim& b) { return 1 - less::follow(a, b); }
};

struct logical_and : detail::binary_as<logical_and, std::uint8_t> {
  static constexpr auto signature = detail::connective("And");
  static bool apply(std::uint8_t a, std::uint8_t b) { return (a & b) != 0; }
  static dim follow(const dim& a, const dim& b) {
    return detail::verdict(same(a, 1) && same(b, 1), same(a, 0) || same(b, 0));
  }
};

struct logical_or : detail::binary_as<logical_or, std::uint8_t> {
  static constexpr auto signature = detail::connective("Or");
  static bool apply(std::uint8_t a, std::uint8_t b) { return (a | b) != 0; }
  static dim follow(const dim& a, const dim& b) {
    return detail::verdict(same(a, 1) || same(b, 1), same(a, 0) && same(b, 0));
  }
};

struct logical_xor : detail::binary_as<logical_xor, std::uint8_t> {
  static constexpr auto signature = detail::connective("Xor");
  static bool apply(std::uint8_t a, std::uint8_t b) { return a != b; }
  static dim follow(const dim& a, const dim& b) { return detail::verdict(differ(a, b), same(a, b)); }
};

struct logical_not : detail::unary<logical_not> {
  static constexpr auto signature = detail::function_of("Not", type_variable("T", types::boolean));
  static bool apply(std::uint8_t x) { return x == 0; }
  static dim follow(const dim& x) { return 1 - x; }
  static void compute(const node_call& op) { unary::compute<std::uint8_t>(op); }
};

struct where {
  static constexpr auto signature =
      standard("Where")
          .since(9)
          .inputs(port("condition", types::boolean), port("X", "T"), port("Y", "T"))
          .outputs(port("output", "T"))
          .types(detail::any_unpacked(16))
          .traits(trait::elementwise);

  static void infer(const node_inference& op) {
    detail::infer_broadcast(op);
    detail::follow_elementwise(op, [](std::span<const dim> d) {
      return same(d[0], 1) || same(d[1], d[2]) ? d[1] : same(d[0], 0) ? d[2] : dim{};
    });
  }

  static void compute(const node_call& op) {
    switch (bit_width(op.output_type())) {
      case 8: return choose<1>(op);
      case 16: return choose<2>(op);
      case 32: return choose<4>(op);
      default: return choose<8>(op);
    }
  }

 private:
  template <std::size_t Width>
  static void choose(const node_call& op) {
    const std::byte* condition = op.input(0).bytes().data();
    const std::byte* x = op.input(1).bytes().data();
    const std::byte* y = op.input(2).bytes().data();
    std::byte* out = op.write_as(0, op.output_type()).data();
    detail::for_each_broadcast_row(op, 3, [=](const detail::row r) {
      for (std::size_t i = 0; i < r.size; ++i) {
        const bool first = condition[r.at(0, i)] != std::byte{0};
        std::memcpy(out + (r.first + i) * Width, first ? x + r.at(1, i) * Width : y + r.at(2, i) * Width,
                    Width);
      }
    });
  }
};

struct is_not_a_number : detail::unary<is_not_a_number> {
  static constexpr auto signature =
      detail::function_of("IsNaN", detail::any_float(13)).since(9).outputs(port("Y", types::boolean));
  static bool apply(auto x) { return is_nan(x); }
};

struct is_infinite : detail::shape_preserving {
  static constexpr auto signature =
      detail::function_of("IsInf",
                          type_variable("T", types::float32 | types::float64).since(20, types::floats))
          .since(10)
          .outputs(port("Y", types::boolean))
          .attributes(attribute<bool>("detect_negative", true), attribute<bool>("detect_positive", true));

  static void compute(call<is_infinite> op) {
    const bool negative = op[attr<"detect_negative">];
    const bool positive = op[attr<"detect_positive">];
    detail::map_each<double>(
        op, [=](double x) { return !is_finite(x) && !is_nan(x) && (x < 0 ? negative : positive); });
  }
};

// Widening to 64 bits and narrowing again keeps the low bits, so one loop serves every integer type.
struct bitwise_and : detail::binary_as<bitwise_and, std::uint64_t> {
  static constexpr auto signature = detail::bitwise("BitwiseAnd");
  static std::uint64_t apply(std::uint64_t a, std::uint64_t b) { return a & b; }
};

struct bitwise_or : detail::binary_as<bitwise_or, std::uint64_t> {
  static constexpr auto signature = detail::bitwise("BitwiseOr");
  static std::uint64_t apply(std::uint64_t a, std::uint64_t b) { return a | b; }
};

struct bitwise_xor : detail::binary_as<bitwise_xor, std::uint64_t> {
  static constexpr auto signature = detail::bitwise("BitwiseXor");
  static std::uint64_t apply(std::uint64_t a, std::uint64_t b) { return a ^ b; }
};

struct bitwise_not : detail::shape_preserving {
  static constexpr auto signature =
      detail::function_of("BitwiseNot", type_variable("T", types::integers)).since(18);
  static void compute(const node_call& op) {
    detail::map_each<std::uint64_t>(op, [](std::uint64_t x) { return ~x; });
  }
};

struct bit_shift {
  static constexpr auto signature =
      standard("BitShift")
          .since(11)
          .inputs(port("X", "T"), port("Y", "T"))
          .outputs(port("Z", "T"))
          .types(type_variable("T", types::unsigned_integers).since(28, types::integers))
          .attributes(required_attribute<std::string>("direction").among("LEFT|RIGHT"))
          .traits(trait::elementwise);

  static void infer(inference<bit_shift> op) { detail::infer_broadcast(op); }

  static void compute(call<bit_shift> op) {
    const bool left = op[attr<"direction">] == "LEFT";
    if (!left && types::signed_integers.contains(op.output_type())) {
      return detail::map_pairs<std::int64_t, std::uint64_t>(
          op, [](std::int64_t x, std::uint64_t n) { return x >> (n < 63 ? n : 63); });
    }
    detail::map_pairs<std::uint64_t, std::uint64_t>(op, [=](std::uint64_t x, std::uint64_t n) {
      return n >= 64 ? 0 : left ? x << n : x >> n;
    });
  }
};

using logic_family = family<equal, less, greater, less_or_equal, greater_or_equal, logical_and, logical_or,
                            logical_xor, logical_not, where, is_not_a_number, is_infinite, bitwise_and,
                            bitwise_or, bitwise_xor, bitwise_not, bit_shift>;

}  // namespace graft::ops
