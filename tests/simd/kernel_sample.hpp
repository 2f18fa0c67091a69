#pragma once

#include <graft/ops/invoke.hpp>
#include <graft/runtime/cpu.hpp>

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <random>
#include <vector>

// One kernel of the cpu device against its operator's reference kernel, without the compiler.
namespace graft::test {

/// What a node is made of. The weights and their zero points are invariant.
struct sample {
  const op_descriptor* op;
  std::vector<attribute_value> attributes = std::vector<attribute_value>(op->attributes.size());
  std::vector<tensor> inputs = {};

  template <class T>
  void set(std::string_view name, T value) {
    attributes.at(op->attribute_index(name)) = to_attribute(std::move(value));
  }

  [[nodiscard]] tensor reference() const {
    graft::detail::lone_host host{thread_pool::serial()};
    return invoke(*op, attributes, inputs, 1, host)[0];
  }

  [[nodiscard]] tensor on_cpu(const tensor& like, thread_pool& pool) const {
    std::vector<operand> operands;
    std::vector<tensor_view> views;
    for (const tensor& t : inputs) {
      operands.push_back({t.type(), t.rank(), true, t});
      views.push_back({t.type(), t.shape(), t.bytes().data()});
    }
    const node_request node{op, attributes, operands, {}, &pool};
    const kernel_descriptor* found = cpu_device().find(node);
    REQUIRE(found != nullptr);
    const auto loaded = found->load(node);

    const auto soiled = [](std::span<std::byte> bytes) {
      std::ranges::fill(bytes, std::byte{0xFF});
      return bytes.data();
    };
    const tensor_buffer result{like.type(), like.shape()};
    const mutable_view output{like.type(), like.shape(), soiled(result.bytes())};
    kernel_call call{views, {&output, 1}, &pool};
    const auto prepared = loaded->prepare(call);
    std::vector<writable_bytes> memory{allocate_bytes(prepared->scratch().shared)};
    call.shared_scratch = soiled(memory[0].bytes);
    std::vector<std::byte*> seats(pool.size());
    for (std::byte*& seat : seats)
      seat = soiled(memory.emplace_back(allocate_bytes(prepared->scratch().per_thread)).bytes);
    call.scratch_by_seat = seats;
    prepared->run(call);
    return result.share();
  }

  /// No element is further from the reference than `budget` times the largest, or `codes` if it is a code.
  void check(double budget, double codes = 0) const {
    static thread_pool three{3};
    const tensor expected = reference();
    const tensor actual = on_cpu(expected, thread_pool::serial());
    CHECK((actual == on_cpu(expected, three)));
    const elements<double> wanted = expected.values<double>();
    const elements<double> got = actual.values<double>();
    double largest = 1;
    for (const double x : wanted) largest = std::max(largest, std::abs(x));
    const double allowed = is_float(expected.type()) ? budget * largest : codes;
    std::size_t wrong = 0;
    for (std::size_t i = 0; i < wanted.size(); ++i)
      wrong +=
          std::abs(wanted[i] - got[i]) <= allowed || (std::isnan(wanted[i]) && std::isnan(got[i])) ? 0U : 1U;
    CHECK_MESSAGE(wrong == 0, text(op->name, " of ", inputs[0], " and ", inputs[1], " to ", expected));
  }
};

inline constexpr double summing_budget = 2e-5;

class dice {
 public:
  explicit dice(unsigned seed) : engine_{seed} {}

  std::int64_t between(std::int64_t low, std::int64_t high) {
    return low + to_int(engine_() % to_size(high - low + 1));
  }
  bool flip() { return between(0, 1) == 1; }

  template <class T = std::int64_t>
  T among(std::initializer_list<T> options) {
    return options.begin()[between(0, to_int(options.size()) - 1)];
  }

  /// Whole numbers from `low` to `high`, times `unit`.
  tensor numbers(element_type type, const extents& shape, std::int64_t low, std::int64_t high,
                 float unit = 1) {
    std::vector<float> values(element_count(shape));
    for (float& x : values) x = static_cast<float>(between(low, high)) * unit;
    return tensor::of(shape, values).converted(type);
  }
  tensor floats(const extents& shape) { return numbers(element_type::float32, shape, -999, 999, 1e-3F); }
  tensor codes(element_type type, const extents& shape) {
    return type == element_type::int8 ? numbers(type, shape, -128, 127) : numbers(type, shape, 0, 255);
  }
  element_type code_type() { return among({element_type::uint8, element_type::int8}); }

 private:
  std::mt19937 engine_;
};

}  // namespace graft::test
