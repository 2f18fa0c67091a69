#pragma once

#include <graft/runtime/detail/cpu/support/fused_node.hpp>
#include <graft/runtime/detail/cpu/support/operands.hpp>
#include <graft/simd/detail/dense/integer_weights.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

// The scales and zero points of integer products. All but the weights' zero points may change from run to
// run.
namespace graft::cpu::detail {

inline simd::detail::code_format format_of(element_type type, const tensor_view& zero) {
  return {type == element_type::int8, zero ? only_code(zero) : 0};
}

/// One for each filter.
inline std::vector<std::int32_t> weight_zeros(const tensor& given, std::size_t filters) {
  std::vector<std::int32_t> zeros = given ? given.to_vector<std::int32_t>() : std::vector<std::int32_t>{0};
  require(zeros.size() == 1 || zeros.size() == filters, "there are ", zeros.size(), " zero points for ",
          filters, " output channels");
  zeros.resize(filters, std::int32_t{zeros.empty() ? 0 : zeros[0]});
  return zeros;
}

/// Room for a list with an entry for each column, and for a vector to reach beyond it.
constexpr std::size_t column_list_size(std::size_t columns) {
  return (simd::detail::piece_count(columns * sizeof(float), simd::detail::cache_line_size) + 1) *
         simd::detail::cache_line_size;
}

inline simd::detail::integer_weights pack_weights(const simd::detail::stored_weights& stored,
                                                  const node_request& node, std::size_t zero_points) {
  return {stored, node.input(fused_input::weights).type == element_type::int8,
          weight_zeros(node.input(zero_points).value, stored.filters), *node.pool};
}

/// The epilogue of one run of a quantized operator. Its lists are at the start of the shared scratch.
class requantizer {
 public:
  static std::size_t scratch_size(std::size_t columns) { return 2 * column_list_size(columns); }

  requantizer(const kernel_call& call, const simd::detail::activation& applied, const std::int32_t* offsets)
      : steps_{.offsets = offsets}, finish_{epilogue_of(call, applied)} {
    const float unit = call.input(fused_input::output_scale) ? lead_to_codes(call) : 1;
    steps_.residual_scale = 1 / unit;
    if (const tensor_view scale = call.input(fused_input::residual_scale)) {
      steps_.residual = simd::detail::stored_as::codes;
      steps_.residual_codes =
          format_of(call.input(fused_input::residual).type, call.input(fused_input::residual_zero));
      steps_.residual_scale = *scale.as<float>() / unit;
    }

    const std::size_t columns = finish_.stride;
    const tensor_view data_scale = call.input(fused_input::data_scale);
    steps_.scales = scaled(call.input(fused_input::weight_scale),
                           (data_scale ? *data_scale.as<float>() : 1) / unit, columns, call.shared_scratch);
    finish_.bias = scaled(call.input(fused_input::bias), 1 / unit, columns,
                          call.shared_scratch + column_list_size(columns));
    finish_.integer = &steps_;
  }
  requantizer(const requantizer&) = delete;
  requantizer& operator=(const requantizer&) = delete;

  [[nodiscard]] const simd::detail::epilogue& finish() const { return finish_; }

 private:
  /// Returns the unit in which the sums are to be counted: the output's scale, unless a curve comes between.
  float lead_to_codes(const kernel_call& call) {
    const float scale = *call.input(fused_input::output_scale).as<float>();
    require(scale > 0, "the output's scale is ", scale, ", but must be positive");
    const simd::detail::code_format codes =
        format_of(call.output().type, call.input(fused_input::output_zero));
    const auto lowest = static_cast<float>((codes.is_signed ? -128 : 0) - codes.zero);
    steps_.output = simd::detail::stored_as::codes;
    steps_.zero = codes.zero;
    steps_.lowest = std::clamp(finish_.applied.low / scale, lowest, lowest + 255);
    steps_.highest = std::clamp(finish_.applied.high / scale, lowest, lowest + 255);
    steps_.scale_after_curve = 1 / scale;
    return finish_.applied.shape == simd::detail::curve::none ? scale : 1;
  }

  /// An omitted list is of zeros, and a single number stands for all.
  static const float* scaled(const tensor_view& list, float factor, std::size_t columns, std::byte* room) {
    auto* result = reinterpret_cast<float*>(room);
    std::size_t done = 0;
    if (list && list.size() > 1) {
      std::transform(list.as<float>(), list.as<float>() + columns, result,
                     [factor](float x) { return x * factor; });
      done = columns;
    }
    std::fill(result + done, result + column_list_size(columns) / sizeof(float),
              list ? *list.as<float>() * factor : 0);
    return result;
  }

  simd::detail::requantization steps_;
  simd::detail::epilogue finish_;
};

}  // namespace graft::cpu::detail
