#pragma once

#include <graft/simd/detail/kernels/code_addition.hpp>
#include <graft/simd/detail/kernels/code_writer.hpp>
#include <graft/simd/detail/kernels/math.hpp>
#include <graft/simd/detail/kernels/quantizer.hpp>
#include <graft/simd/detail/kernels/vectors.hpp>
#include <graft/simd/detail/tables/elementwise.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

// g++ 12 warns about the deliberately undefined operand inside its own AVX-512 intrinsics.
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

namespace graft::simd::detail {

template <class Set>
class elementwise_steps {
  using v = vectors<Set>;
  using m = math<Set>;
  using floats = typename v::floats;
  using int32s = typename v::int32s;
  using flag = std::uint8_t;

 public:
  static constexpr elementwise_kernels table() {
    elementwise_kernels all{{}, code_addition<Set>::run, map<v::multiply_add, float, float, float>};
    const auto set = [&](opcode code, step_function f) { all.steps[static_cast<std::size_t>(code)] = f; };
    set(opcode::add, map<add, float, float>);
    set(opcode::subtract, map<subtract, float, float>);
    set(opcode::multiply, map<multiply, float, float>);
    set(opcode::divide, map<m::divide, float, float>);
    set(opcode::minimum, map<v::least, float, float>);
    set(opcode::maximum, map<v::greatest, float, float>);
    set(opcode::negate, map<negate, float>);
    set(opcode::absolute, map<absolute, float>);
    set(opcode::sqrt, map<m::sqrt, float>);
    set(opcode::exp, map<m::exp, float>);
    set(opcode::log, map<log, float>);
    set(opcode::erf, map<m::erf, float>);
    set(opcode::tanh, map<m::tanh, float>);
    set(opcode::floor, map<floor, float>);
    set(opcode::ceil, map<ceil, float>);
    set(opcode::round, map<round, float>);
    set(opcode::relu, map<m::relu, float>);
    set(opcode::leaky_relu, map<leaky_relu, float, float>);
    set(opcode::clip, map<m::clip, float, float, float>);
    set(opcode::sigmoid, map<m::sigmoid, float>);
    set(opcode::hard_sigmoid, map<hard_sigmoid, float, float, float>);
    set(opcode::hard_swish, map<hard_swish, float>);
    set(opcode::gelu, map<m::gelu, float>);
    set(opcode::gelu_tanh, map<m::gelu_tanh, float>);
    set(opcode::sin, map<m::sin, float>);
    set(opcode::cos, map<m::cos, float>);
    set(opcode::atan, map<m::atan, float>);
    set(opcode::softplus, map<m::softplus, float>);
    set(opcode::mish, map<m::mish, float>);
    set(opcode::elu, map<m::elu, float, float>);
    set(opcode::is_nan, map<is_nan, float>);
    set(opcode::equal, map<equal, float, float>);
    set(opcode::less, map<less, float, float>);
    set(opcode::less_or_equal, map<less_or_equal, float, float>);
    set(opcode::logical_and, map<logical_and, flag, flag>);
    set(opcode::logical_or, map<logical_or, flag, flag>);
    set(opcode::logical_xor, map<logical_xor, flag, flag>);
    set(opcode::logical_not, map<logical_not, flag>);
    set(opcode::select, map<select, flag, float, float>);
    set(opcode::to_bool, map<to_bool, float>);
    set(opcode::from_bool, map<from_bool, flag>);
    set(opcode::quantize_uint8, quantize<std::uint8_t>);
    set(opcode::quantize_int8, quantize<std::int8_t>);
    set(opcode::dequantize_uint8, dequantize<std::uint8_t>);
    set(opcode::dequantize_int8, dequantize<std::int8_t>);
    return all;
  }

 private:
  // Operands arrive as floats, whatever their type. A result of integers is stored as bytes.
  static floats add(floats a, floats b) { return a + b; }
  static floats subtract(floats a, floats b) { return a - b; }
  static floats multiply(floats a, floats b) { return a * b; }
  static floats negate(floats x) { return x ^ floats(-0.0F); }
  static floats absolute(floats x) { return xsimd::abs(x); }
  static floats log(floats x) { return xsimd::select(v::is_nan(x), x, xsimd::log(x)); }
  static floats floor(floats x) { return round(x) - xsimd::select(round(x) > x, floats(1.0F), floats(0.0F)); }
  static floats ceil(floats x) { return negate(floor(negate(x))); }
  static floats round(floats x) {
    const floats whole = xsimd::to_float(xsimd::nearbyint_as_int(x)) | (x & floats(-0.0F));
    return xsimd::select(xsimd::abs(x) < floats(0x1p23F), whole, x);
  }
  static floats leaky_relu(floats x, floats slope) { return xsimd::select(x < floats(0.0F), x * slope, x); }
  static floats hard_sigmoid(floats x, floats alpha, floats beta) {
    return m::clip(v::multiply_add(x, alpha, beta), floats(0.0F), floats(1.0F));
  }
  static floats hard_swish(floats x) { return x * hard_sigmoid(x, floats(1.0F / 6), floats(0.5F)); }
  static int32s flags(typename floats::batch_bool_type holds) {
    return xsimd::nearbyint_as_int(xsimd::select(holds, floats(1.0F), floats(0.0F)));
  }
  static int32s is_nan(floats x) { return flags(v::is_nan(x)); }
  static int32s equal(floats a, floats b) { return flags(a == b); }
  static int32s less(floats a, floats b) { return flags(a < b); }
  static int32s less_or_equal(floats a, floats b) { return flags(a <= b); }
  static int32s logical_not(floats x) { return equal(x, floats(0.0F)); }
  static int32s to_bool(floats x) { return int32s(1) - logical_not(x); }
  static int32s logical_and(floats a, floats b) { return to_bool(a * b); }
  static int32s logical_or(floats a, floats b) { return to_bool(a + b); }
  static int32s logical_xor(floats a, floats b) { return logical_not(a) ^ logical_not(b); }
  static floats select(floats which, floats a, floats b) {
    return xsimd::select(which == floats(0.0F), b, a);
  }
  static floats from_bool(floats x) { return select(x, floats(1.0F), floats(0.0F)); }

  template <class Code>
  static int32s code_of(floats x, floats scale, floats zero_point) {
    return quantizer<Set>{scale, zero_point, std::is_signed_v<Code>}(x);
  }
  static floats value_of(floats code, floats scale, floats zero_point) { return (code - zero_point) * scale; }

  /// Reads an operand without asking whether it repeats: if so, every index leads to one vector of copies.
  template <class T>
  class reader {
   public:
    reader(step_operand operand, T* copies)
        : data_{static_cast<const T*>(operand.data)}, mask_{operand.repeats ? 0 : ~std::size_t{0}} {
      if (!operand.repeats) return;
      const T only = *data_;
      for (std::size_t i = 0; i < v::width; ++i) copies[i] = only;
      data_ = copies;
    }
    floats operator()(std::size_t index, auto count) const { return v::read(data_ + (index & mask_), count); }

   private:
    const T* data_;
    std::size_t mask_;
  };

  static void store(void* to, std::size_t index, floats x, auto count) {
    v::write(static_cast<float*>(to) + index, x, count);
  }
  static void store(void* to, std::size_t index, int32s x, auto count) {
    v::write(static_cast<std::uint8_t*>(to) + index, x, count);
  }

  template <auto Function, class... Operands>
  [[gnu::flatten]] static void map(const step_operands& operands, void* result, std::size_t size) {
    std::array<floats, sizeof...(Operands)> copies;
    const auto loop = [=](const auto... read) {
      v::for_each(size,
                  [&](std::size_t i, auto count) { store(result, i, Function(read(i, count)...), count); });
    };
    [&]<std::size_t... I>(std::index_sequence<I...>) {
      loop(reader<Operands>{operands[I], reinterpret_cast<Operands*>(&copies[I])}...);
    }(std::index_sequence_for<Operands...>{});
  }

  template <class T>
  static floats only(step_operand operand) {
    return floats(static_cast<float>(*static_cast<const T*>(operand.data)));
  }

  static bool is_per_tensor(const step_operands& operands) {
    return !operands[0].repeats && operands[1].repeats && operands[2].repeats;
  }

  template <class Code>
  [[gnu::flatten]] static void quantize(const step_operands& operands, void* result, std::size_t size) {
    if (!is_per_tensor(operands)) return map<code_of<Code>, float, float, Code>(operands, result, size);
    const auto* x = static_cast<const float*>(operands[0].data);
    const floats scale = only<float>(operands[1]);
    const floats zero_point = only<Code>(operands[2]);
    const floats inverse = m::divide(floats(1.0F), scale);
    const floats origin = zero_point + floats(std::is_signed_v<Code> ? 128.0F : 0.0F);
    const code_writer<Set> writer{std::is_signed_v<Code>, quantizer<Set>::can_estimate(v::first(scale))
                                                              ? quantizer<Set>::estimate_error
                                                              : 1};
    writer.write(
        static_cast<std::uint8_t*>(result), size,
        [&](std::size_t i) {
          return m::at_most(v::multiply_add(v::load(x + i), inverse, origin), floats(256.0F));
        },
        [&](std::size_t i, std::size_t count) {
          return code_of<Code>(v::read(x + i, count), scale, zero_point);
        });
  }

  template <class Code>
  [[gnu::flatten]] static void dequantize(const step_operands& operands, void* result, std::size_t size) {
    if (!is_per_tensor(operands)) return map<value_of, Code, float, Code>(operands, result, size);
    const auto* x = static_cast<const Code*>(operands[0].data);
    const floats scale = only<float>(operands[1]);
    const floats zero_point = only<Code>(operands[2]);
    v::for_each(size, [&](std::size_t i, auto count) {
      store(result, i, value_of(v::read(x + i, count), scale, zero_point), count);
    });
  }
};

template <class Set>
const elementwise_kernels& elementwise_kernels::of() {
  static constexpr elementwise_kernels table = elementwise_steps<Set>::table();
  return table;
}

}  // namespace graft::simd::detail

#pragma GCC diagnostic pop
