#pragma once

#include <graft/ir/detail/ties.hpp>
#include <graft/ops/indexing.hpp>
#include <graft/ops/movement.hpp>
#include <graft/ops/quantization.hpp>
#include <graft/weights/detail/exclusions.hpp>
#include <graft/weights/encode.hpp>
#include <graft/weights/report.hpp>
#include <graft/weights/standard_rules.hpp>
#include <graft/weights/survey.hpp>

#include <algorithm>
#include <optional>
#include <span>
#include <vector>

// Which stored tensors get rounded, and why the others do not.
namespace graft::weights::detail {

inline bool feeds_quantized_operator(const ir::value& v) {
  return std::any_of(v.uses().begin(), v.uses().end(), [](const ir::use& use) {
    const ir::node& n = *use.user;
    if (n.is<ops::transpose>() || n.is<ops::gather>())
      return use.index == 0 && feeds_quantized_operator(n.output());
    if (n.is<ops::dequantize_linear>() || n.is<ops::quantize_linear>() || n.is<ops::fake_quantize>())
      return use.index == 0;
    return n.op().name.starts_with("QLinear") || n.op().name.ends_with("Integer");
  });
}

/// Nothing for a tensor that nobody would take for a weight, such as a bias or a shape.
inline std::optional<outcome> outcome_without_readings(const stored_tensor& stored) {
  const tensor& t = stored.contents();
  const auto long_axes = std::count_if(t.shape().begin(), t.shape().end(), [](auto n) { return n > 1; });
  if (t.size() < least_elements || long_axes < 2 || stored.value->uses().empty()) return std::nullopt;
  if (feeds_quantized_operator(*stored.value)) return outcome::already_quantized;
  return is_float(t.type()) ? std::optional{outcome::not_a_weight} : std::nullopt;
}

inline std::optional<outcome> outcome_for(const stored_tensor& stored, exclusions& excluded) {
  const tensor& t = stored.contents();
  const bool named = is_float(t.type()) && excluded.cover(*stored.value);
  if (stored.readings.empty() || !is_float(t.type())) return outcome_without_readings(stored);
  if (named) return outcome::excluded;
  if (t.size() < least_elements) return outcome::too_small;
  if (t.type() == element_type::float64) return outcome::double_precision;
  if (stored.value->is_input()) return outcome::overridable;
  if (stored.value->is_output()) return outcome::output;
  const std::optional<std::size_t> axis = stored.leading().axis;
  const std::size_t channels = axis ? to_size(t.shape()[*axis]) : 1;
  const std::size_t encoded_bytes = t.size() + byte_size(t.type(), channels) + channels;
  return encoded_bytes < t.bytes().size() ? outcome::quantized : outcome::short_channels;
}

inline tensor_report describe(const stored_tensor& stored, outcome what) {
  const tensor& t = stored.contents();
  const ir::node& reader = stored.readings.empty() ? *stored.value->uses()[0].user : *stored.leading().reader;
  return {.name = stored.value->name,
          .reader = reader.is_sink() ? "an output" : to_string(reader),
          .type = t.type(),
          .shape = t.shape(),
          .what = what,
          .bytes_before = t.bytes().size(),
          .bytes_after = t.bytes().size(),
          .rule = stored.readings.empty() ? "" : stored.leading().rule->name};
}

struct planned_tensor {
  stored_tensor stored;
  tensor_report report;

  [[nodiscard]] bool is_due() const { return report.what == outcome::quantized; }
};

inline void tie_transposed_copies(std::span<planned_tensor> plan) {
  for (planned_tensor& table : plan) {
    if (!table.is_due() || !table.stored.leading().rule->is_lookup) continue;
    for (planned_tensor& copy : plan) {
      if (!copy.is_due() || copy.stored.leading().rule->is_lookup ||
          !table.stored.value->owner().encloses(copy.stored.value->owner()) ||
          !ir::is_transpose_of(table.stored.contents(), copy.stored.contents()))
        continue;
      ir::tie(*copy.stored.value, *table.stored.value);
      for (reading moved : copy.stored.readings) {
        if (moved.axis) moved.axis = 1 - *moved.axis;
        table.stored.readings.push_back(moved);
      }
      copy.report.what = outcome::tied;
      copy.report.tied_to = table.report.name;
      copy.report.bytes_after = 0;
    }
  }
}

/// The weights that `mine` or the standard rules find, with tied ones made one again.
class weight_plan {
 public:
  weight_plan(ir::graph& main, std::span<const weight_rule> mine, exclusions& excluded)
      : rules_{mine.begin(), mine.end()} {
    rules_.insert(rules_.end(), standard_rules.begin(), standard_rules.end());
    for (const stored_tensor& stored : survey(main, rules_)) {
      if (const std::optional<outcome> what = outcome_for(stored, excluded))
        tensors_.push_back({stored, describe(stored, *what)});
    }
    excluded.require_all_matched();
    tie_transposed_copies(tensors_);
  }

  [[nodiscard]] std::vector<planned_tensor*> due() {
    std::vector<planned_tensor*> found;
    for (planned_tensor& next : tensors_) {
      if (next.is_due()) found.push_back(&next);
    }
    return found;
  }

  [[nodiscard]] std::vector<tensor_report> reports() const {
    std::vector<tensor_report> all;
    all.reserve(tensors_.size());
    for (const planned_tensor& next : tensors_) all.push_back(next.report);
    return all;
  }

 private:
  std::vector<weight_rule> rules_;  ///< Readings point into them.
  std::vector<planned_tensor> tensors_;
};

[[noreturn]] inline void refuse_non_finite(const tensor_report& report) {
  throw error{{},
              report.reader,
              text("its weight '", report.name,
                   "' has NaN or infinite elements. If it is meant to, exclude it by name")};
}

inline void require_finite(const planned_tensor& weight, thread_pool& pool) {
  const tensor floats = as_floats(weight.stored.contents());
  if (!simd::min_max(floats.bytes(), {1, 1, floats.size()}, pool).finite) refuse_non_finite(weight.report);
}

}  // namespace graft::weights::detail
