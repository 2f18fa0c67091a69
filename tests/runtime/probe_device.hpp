#pragma once

#include <graft/ops/arithmetic.hpp>
#include <graft/ops/conversion.hpp>
#include <graft/ops/reshaping.hpp>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <memory>
#include <vector>

#include "support/assembler.hpp"

// A device whose small kernels each use one feature of the executor, and count what it asks of them.
namespace graft::test {

inline std::atomic<int> preparations = 0;

/// Works in place, on operands of one shape.
struct add_kernel {
  using op = ops::add;
  static constexpr std::string_view name = "probe_add";
  static constexpr aliasing aliases = aliasing::in_place;
  static bool accepts(request<op> node) { return node.input(0).type == element_type::float32; }
  explicit add_kernel(request<op> /*node*/) {}

  static std::size_t prepare(const kernel_call& call) {
    ++preparations;
    return call.output().size();
  }

  static void run(std::size_t size, const kernel_call& call) {
    for (std::size_t i = 0; i < size; ++i)
      call.output().as<float>()[i] = call.input(0).as<float>()[i] + call.input(1).as<float>()[i];
  }
};

/// Goes through both kinds of scratch, and would be wrong in place.
struct sub_kernel {
  using op = ops::sub;
  static constexpr std::string_view name = "probe_sub";
  static bool accepts(request<op> /*node*/) { return true; }
  explicit sub_kernel(request<op> /*node*/) {}
  static std::size_t prepare(const kernel_call& call) { return call.output().size(); }
  static scratch_size scratch(std::size_t size) { return {size * sizeof(float), sizeof(float)}; }

  static void run(std::size_t size, const kernel_call& call) {
    auto* const staged = reinterpret_cast<float*>(call.shared_scratch);
    std::fill_n(call.output().as<float>(), size, 0.0F);
    call.pool->for_each(size, [&](std::size_t i) {
      auto* const own = reinterpret_cast<float*>(call.thread_scratch());
      *own = call.input(1).as<float>()[i];
      staged[i] = call.input(0).as<float>()[i] - *own;
    });
    std::copy_n(staged, size, call.output().as<float>());
  }
};

inline std::vector<std::weak_ptr<const void>> weights_seen;
inline std::size_t most_weights_alive = 0;

/// Absorbs its second operand, and watches how long those live.
struct mul_kernel {
  using op = ops::mul;
  static constexpr std::string_view name = "probe_mul";
  static bool accepts(request<op> node) { return node.input(1).invariant; }

  explicit mul_kernel(request<op> node) : factors{node.input(1).value.to_vector<float>()} {
    std::erase_if(weights_seen, [](const auto& weight) { return weight.expired(); });
    weights_seen.emplace_back(node.input(1).value.storage().owner);
    most_weights_alive = std::max(most_weights_alive, weights_seen.size());
  }

  static bool absorbs(std::size_t input) { return input == 1; }
  static std::size_t prepare(const kernel_call& call) { return call.output().size(); }

  void run(std::size_t size, const kernel_call& call) const {
    for (std::size_t i = 0; i < size; ++i)
      call.output().as<float>()[i] = call.input(0).as<float>()[i] * factors[i];
  }

  std::vector<float> factors;
};

/// Reads its exponent only while it prepares.
struct pow_kernel {
  using op = ops::pow;
  static constexpr std::string_view name = "probe_pow";
  static constexpr std::size_t first_parameter = 1;
  static bool accepts(request<op> /*node*/) { return true; }
  explicit pow_kernel(request<op> /*node*/) {}
  static float prepare(const kernel_call& call) { return *call.input(1).as<float>(); }

  static void run(float exponent, const kernel_call& call) {
    *call.output().as<float>() = std::pow(*call.input(0).as<float>(), exponent);
  }
};

template <class Op>
struct view_kernel {
  using op = Op;
  static constexpr std::string_view name = "probe_view";
  static constexpr aliasing aliases = aliasing::view;
  static bool accepts(request<op> /*node*/) { return true; }
};

struct probing : assembler {
  probing() { device = "probe"; }

  [[nodiscard]] program link() const {
    const kernel_set all = kernels<add_kernel, sub_kernel, mul_kernel, pow_kernel, view_kernel<ops::identity>,
                                   view_kernel<ops::reshape>>();
    return program{listing, {.devices = {{"probe", {all}}}}};
  }
};

inline std::vector<float> first_output(session& s, const named_tensors& inputs) {
  return s.run(inputs)[0].value.to_vector<float>();
}

}  // namespace graft::test
