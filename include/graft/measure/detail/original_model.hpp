#pragma once

#include <graft/ir/evaluator.hpp>
#include <graft/ir/infer.hpp>
#include <graft/measure/compare_options.hpp>
#include <graft/measure/detail/check_limits.hpp>
#include <graft/measure/detail/decisions.hpp>
#include <graft/measure/detail/work_meter.hpp>
#include <graft/measure/runnable.hpp>

#include <cstddef>
#include <map>
#include <string>
#include <utility>
#include <vector>

namespace graft::detail {

/// A copy that knows its shapes, which a loop of no trips needs for its outputs.
inline runnable ready_to_run(runnable r) {
  ir::infer_shapes(r.source.graph());
  return r;
}

inline decision_set followed_decisions(const runnable& r, const compare_options& options) {
  return options.lossless ? decision_set::all(r.source.graph()) : decision_set::shifting(r.source.graph());
}

/// Whether a Reshape of an empty tensor takes a computed 0 to copy another size, as no exporter means it to.
inline bool copies_by_accident(const ir::node& n, std::span<const tensor> operands) {
  if (!is_one_of(n, {"Reshape"}) || operands[0].size() > 0 || n.input(1)->constant()) return false;
  const auto* literal = std::get_if<std::int64_t>(&n.attributes[n.op().attribute_index("allowzero")]);
  if (literal != nullptr && *literal != 0) return false;
  const elements<std::int64_t> target = operands[1].values<std::int64_t>();
  for (std::size_t axis = 0; axis < std::min(target.size(), operands[0].rank()); ++axis) {
    if (target[axis] == 0 && operands[0].shape()[axis] != 0) return true;
  }
  return false;
}

/// The model that others are compared with. It remembers its results up to a budget.
class original_model {
 public:
  struct result {
    named_tensors outputs = {};
    std::vector<decision_operand> decisions = {};
    double work = 0;           ///< See `work_meter`. 0 on the executor.
    std::string refusal = {};  ///< Why it did not run, if it did not.
    bool is_past_limit = false;
    bool copied_by_accident = false;
  };

  explicit original_model(runnable r) : runnable_{ready_to_run(std::move(r))} {}
  original_model(const original_model&) = delete;
  original_model& operator=(const original_model&) = delete;
  ~original_model() = default;

  [[nodiscard]] const runnable& get() const { return runnable_; }

  /// Fails if the model cannot run at all.
  void start(const compare_options& options) {
    if (run_) return;
    evaluator_options how{.pool = options.pool, .seed = options.seed};
    how.on_operands = [this, decisions = followed_decisions(runnable_, options)](const ir::node& n,
                                                                                 std::span<tensor> operands) {
      work_.add_node(n, operands);
      if (decisions.contains(n)) record_decision(n, operands, present_.decisions);
      present_.copied_by_accident = present_.copied_by_accident || copies_by_accident(n, operands);
    };
    how.on_value = [this](const ir::value& /*v*/, const tensor& contents) { work_.add_result(contents); };
    run_ = options.samples ? runnable_.start(std::move(how)) : start_within_limits(runnable_, std::move(how));
  }

  result evaluate(const named_tensors& inputs, std::size_t number, double most_work = work_meter::unlimited) {
    work_.start_run(most_work);
    try {
      present_.outputs = run_(inputs, number);
    } catch (const error& e) {
      present_ = {.refusal = e.what(), .is_past_limit = e.is_past_limit()};
    }
    present_.work = work_.total();
    return std::exchange(present_, {});
  }

  /// Like `evaluate`, for inputs that are always the same for one `number`.
  result recall(const named_tensors& inputs, std::size_t number, double most_work) {
    if (const auto known = remembered_.find(number); known != remembered_.end()) return known->second;
    result found = evaluate(inputs, number, most_work);
    remember(number, found);
    return found;
  }

  void remember(std::size_t number, const result& found) {
    constexpr std::size_t budget = std::size_t{64} << 20U;
    constexpr std::size_t overhead = 256;
    std::size_t bytes = overhead;
    for (const named_tensor& output : found.outputs) bytes += output.value.bytes().size() + overhead;
    for (const decision_operand& operand : found.decisions) bytes += operand.value.bytes().size() + overhead;
    if (remembered_bytes_ + bytes > budget) return;
    remembered_bytes_ += bytes;
    remembered_[number] = found;
  }

 private:
  runnable runnable_;
  run_function run_;
  work_meter work_;
  result present_;
  std::map<std::size_t, result> remembered_;  ///< By run number.
  std::size_t remembered_bytes_ = 0;
};

}  // namespace graft::detail
