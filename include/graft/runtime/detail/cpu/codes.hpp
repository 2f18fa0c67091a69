#pragma once

#include <graft/ops/internal/quantized_add.hpp>
#include <graft/ops/quantization.hpp>
#include <graft/runtime/detail/cpu/support/elementwise_table.hpp>
#include <graft/runtime/detail/cpu/support/operands.hpp>
#include <graft/runtime/detail/cpu/support/ranges.hpp>
#include <graft/runtime/detail/cpu/support/reduction_table.hpp>
#include <graft/runtime/device.hpp>

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace graft::cpu::detail {

class quantized_add_kernel {
 public:
  using op = ops::quantized_add;
  static constexpr std::string_view name = "int8_add";
  static constexpr aliasing aliases = aliasing::in_place;

  static bool accepts(request<op> /*node*/) { return true; }
  explicit quantized_add_kernel(request<op> node) : relu_{node[attr<"relu">]} {}

  static std::size_t prepare(const kernel_call& call) { return call.output().size(); }

  void run(std::size_t count, const kernel_call& call) const {
    const auto grid = [&](std::size_t scale) {
      const tensor_view zero_point = call.input(scale + 1);
      return simd::detail::byte_grid{*call.input(scale).as<float>(),
                                     static_cast<float>(only_code(zero_point)),
                                     zero_point.type == element_type::int8};
    };
    const auto codes = [&](std::size_t input) {
      return reinterpret_cast<const std::uint8_t*>(call.input(input).data);
    };
    for_each_range(*call.pool, count, 3, [&](std::size_t begin, std::size_t end) {
      simd::detail::active<simd::detail::elementwise_kernels>().add_codes(
          {codes(op::a) + begin, grid(op::a_scale), codes(op::b) + begin, grid(op::b_scale),
           reinterpret_cast<std::uint8_t*>(call.output().data) + begin, grid(op::y_scale), end - begin,
           relu_});
    });
  }

 private:
  bool relu_;
};

struct dynamic_quantize_kernel {
  using op = ops::dynamic_quantize_linear;
  static constexpr std::string_view name = "dynamic_quantize";

  static bool accepts(request<op> node) { return node.outputs.size() == 3; }
  explicit dynamic_quantize_kernel(request<op> /*node*/) {}

  static std::size_t prepare(const kernel_call& call) { return call.input(0).size(); }

  static void run(std::size_t count, const kernel_call& call) {
    const float* x = call.input(0).as<float>();
    float low = 0;
    float high = 0;
    vector_reductions().widen_range(x, count, low, high);
    const ops::detail::code_range range{element_type::uint8};
    const float scale = high == low ? 1 : (high - low) / static_cast<float>(range.highest);
    *call.output(1).as<float>() = scale;
    *call.output(2).as<std::uint8_t>() = static_cast<std::uint8_t>(range.code_of(-low / scale, 0));
    const byte_writer write{{element_type::float32, {}, call.output(1).data},
                            {element_type::uint8, {}, call.output(2).data}};
    for_each_range(*call.pool, count, sizeof(float), [&](std::size_t begin, std::size_t end) {
      write(x + begin, call.output().data + begin, end - begin);
    });
  }
};

template <class = void>
kernel_set codes_kernels() {
  return kernels<quantized_add_kernel, dynamic_quantize_kernel>();
}

}  // namespace graft::cpu::detail
