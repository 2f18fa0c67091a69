#pragma once

#include <graft/ops/attribute.hpp>
#include <graft/simd/detail/tables/elementwise.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

/// The small programs that elementwise clusters hold.
namespace graft::ops::detail {

using simd::detail::opcode;

struct opcode_facts {
  std::string_view name;  ///< What a file stores.
  element_type result;
  std::array<element_type, 3> operands;  ///< `unknown` past the last.
};

/// In the order of `opcode`.
inline constexpr auto opcode_table = [] {
  using enum element_type;
  const auto unary = [](std::string_view name) { return opcode_facts{name, float32, {float32}}; };
  const auto binary = [](std::string_view name) { return opcode_facts{name, float32, {float32, float32}}; };
  return std::array<opcode_facts, simd::detail::opcode_count>{{
      binary("add"),
      binary("subtract"),
      binary("multiply"),
      binary("divide"),
      binary("minimum"),
      binary("maximum"),
      unary("negate"),
      unary("absolute"),
      unary("sqrt"),
      unary("exp"),
      unary("log"),
      unary("erf"),
      unary("tanh"),
      unary("floor"),
      unary("ceil"),
      unary("round"),
      unary("relu"),
      binary("leaky_relu"),
      {"clip", float32, {float32, float32, float32}},
      unary("sigmoid"),
      {"hard_sigmoid", float32, {float32, float32, float32}},
      unary("hard_swish"),
      unary("gelu"),
      unary("gelu_tanh"),
      unary("sin"),
      unary("cos"),
      unary("atan"),
      unary("softplus"),
      unary("mish"),
      binary("elu"),
      {"is_nan", boolean, {float32}},
      {"equal", boolean, {float32, float32}},
      {"less", boolean, {float32, float32}},
      {"less_or_equal", boolean, {float32, float32}},
      {"and", boolean, {boolean, boolean}},
      {"or", boolean, {boolean, boolean}},
      {"xor", boolean, {boolean, boolean}},
      {"not", boolean, {boolean}},
      {"select", float32, {boolean, float32, float32}},
      {"to_bool", boolean, {float32}},
      {"from_bool", float32, {boolean}},
      {"quantize_uint8", uint8, {float32, float32, uint8}},
      {"quantize_int8", int8, {float32, float32, int8}},
      {"dequantize_uint8", float32, {uint8, float32, uint8}},
      {"dequantize_int8", float32, {int8, float32, int8}},
  }};
}();

constexpr const opcode_facts& facts_of(opcode code) { return opcode_table[static_cast<std::size_t>(code)]; }

struct cluster_operand {
  static constexpr std::int64_t none = -1;
  /// Values are numbered through the inputs and then the results of the steps.
  std::int64_t value = none;
  /// Stands in if there is no value. Where the operand is no float, it must be 0.
  float immediate = 0;
};

struct cluster_step {
  opcode code;
  std::array<cluster_operand, 3> operands = {};
};

/// The last step gives the result.
using cluster_program = std::vector<cluster_step>;

/// A program as attributes: a name for each step, and three operands and three immediates.
struct spelled_program {
  strings steps;
  ints operands;
  floats immediates;
};

[[gnu::noinline]] inline spelled_program spell(const cluster_program& program) {
  spelled_program spelled;
  for (const cluster_step& step : program) {
    spelled.steps.emplace_back(facts_of(step.code).name);
    for (const cluster_operand& operand : step.operands) {
      spelled.operands.push_back(operand.value);
      spelled.immediates.push_back(operand.immediate);
    }
  }
  return spelled;
}

/// Fails unless each step reads only earlier values, of the right types. `types` are those of the inputs.
[[gnu::noinline]] inline cluster_program parse(const spelled_program& spelled,
                                               std::vector<element_type> types) {
  const std::size_t count = spelled.steps.size();
  require(count > 0 && spelled.operands.size() == 3 * count && spelled.immediates.size() == 3 * count,
          "expected at least one step, each with three operands and three immediates");
  cluster_program program;
  for (std::size_t i = 0; i < count; ++i) {
    const auto* facts = std::find_if(opcode_table.begin(), opcode_table.end(),
                                     [&](const opcode_facts& f) { return f.name == spelled.steps[i]; });
    require(facts != opcode_table.end(), "the step '", spelled.steps[i], "' is unknown");
    cluster_step step{static_cast<opcode>(facts - opcode_table.begin())};
    for (std::size_t k = 0; k < 3; ++k) {
      const auto [value, immediate] =
          step.operands[k] = {spelled.operands[3 * i + k], spelled.immediates[3 * i + k]};
      const element_type wanted = facts->operands[k];
      const bool fits = value == cluster_operand::none
                            ? wanted == element_type::float32 || immediate == 0
                            : to_size(value) < types.size() && types[to_size(value)] == wanted;
      require(fits, "operand ", k, " of step ", i, " is not an earlier value of type ", wanted);
    }
    types.push_back(facts->result);
    program.push_back(step);
  }
  return program;
}

}  // namespace graft::ops::detail
