#pragma once

#include <graft/ir/graph.hpp>
#include <graft/ops/convolution.hpp>
#include <graft/ops/indexing.hpp>
#include <graft/ops/matrix.hpp>
#include <graft/quant/detail/output_statistics.hpp>
#include <graft/quant/detail/second_moments.hpp>
#include <graft/weights/detail/hessian.hpp>
#include <graft/weights/survey.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <numeric>
#include <optional>
#include <span>
#include <vector>

namespace graft::quant::detail {

/// Gathers what one weight is multiplied with: the vectors that Conv, MatMul and Gemm feed it, or else the
/// rows that Gather picks. The groups of a convolution are pooled. Given gradients, it also gathers which of
/// the results matter, and counts most the places that the outputs feel most, as in Kim et al., "GuidedQuant"
/// (2025).
class input_statistics {
 public:
  /// `is_two_sided` asks for the second moments of the gradients too.
  input_statistics(const weights::stored_tensor& stored, std::size_t fitted_runs, std::size_t tuning_runs,
                   bool is_two_sided)
      : weight_{stored.contents()}, axis_{stored.leading().axis} {
    for (const weights::reading& use : stored.readings) {
      const std::optional<feed> found = use.axis == axis_ ? feed_of(use, *stored.value) : std::nullopt;
      if (found) feeds_.push_back(*found);
      if (!found && use.rule->is_lookup && use.reader->is<ops::gather>() && use.axis == 0U)
        lookups_.push_back(use.reader);
    }
    has_other_readers_ = feeds_.size() < stored.readings.size();
    const std::size_t rows = to_size(weight_.shape()[0]);
    matrix_ = {rows, weight_.size() / rows, feeds_.empty() || axis_ == 1U};
    if (matrix_.inputs() > most_inputs) feeds_.clear();
    inputs_ = {matrix_.inputs(), fitted_runs, tuning_runs};
    if (is_two_sided && !has_other_readers_ && matrix_.outputs() <= most_outputs)
      gradients_.emplace(matrix_.outputs(), fitted_runs, tuning_runs);
    if (lookups_.size() == stored.readings.size()) picks_.resize(rows);
    outputs_ = output_statistics{matrix_.outputs()};
  }

  struct reader_run {
    const ir::node& node;
    std::span<const tensor> operands;
    const tensor& gradient;  ///< Of its result, or empty.
    bool is_for_tuning;
  };

  /// For each run of one of the weight's readers.
  void add(const reader_run& run, thread_pool& pool) {
    has_all_gradients_ = has_all_gradients_ && run.gradient;
    for (const feed& known : feeds_) {
      if (known.reader != &run.node) continue;
      const bool is_conv = run.node.is<ops::conv>();
      const std::int64_t output_axis = is_conv ? 1 : known.operand == 0 ? -1 : -2;
      const std::vector<double> energies = outputs_.add(run.gradient, output_axis);
      const auto take_inputs = [&](std::size_t places, vector_source copy) {
        run.is_for_tuning ? inputs_.keep_unseen(places, copy, energies)
                          : inputs_.fit(places, copy, energies, 0.6, pool);
      };
      const auto take_gradients = [&](std::size_t places, vector_source copy) {
        run.is_for_tuning ? gradients_->keep_unseen(places, copy, {})
                          : gradients_->fit(places, copy, energies, -0.5, pool);
      };
      is_conv ? patches_of(run.node, run.operands[0], take_inputs)
              : lines_of(run.operands[known.operand], known.axis, matrix_.inputs(), take_inputs);
      if (gradients_ && !energies.empty())
        lines_of(run.gradient, output_axis, matrix_.outputs(), take_gradients);
    }
    if (picks_.empty() || std::count(lookups_.begin(), lookups_.end(), &run.node) == 0) return;
    if (weight_.rank() == 2) outputs_.add(run.gradient, -1);
    if (run.is_for_tuning) return;
    for (const std::int64_t index : run.operands[1].values<std::int64_t>())
      ++picks_[to_size(ops::detail::checked_index(index, to_int(picks_.size())))];
  }

  [[nodiscard]] weights::detail::hessian finish(thread_pool& pool) && {
    const bool has_products = !inputs_.is_empty();
    const bool knows_readers = has_products ? !has_other_readers_ : !picks_.empty();
    // A reader that is not counted needs every element.
    weights::detail::hessian model =
        has_products ? inputs_.finish(matrix_, {.floor = has_other_readers_ ? 1 : 0.02F}, pool)
                     : model_lookups();
    if (!knows_readers || !has_all_gradients_ || model.matrix.outputs() != matrix_.outputs()) return model;
    model.output_importance = outputs_.importance();
    if (gradients_ && !gradients_->is_empty()) {
      // Gradients have heavier tails than inputs, so a sample of them says less.
      auto outputs = std::make_shared<const weights::detail::hessian>(
          gradients_->finish({matrix_.outputs(), matrix_.inputs()}, {.ridge = 2}, pool));
      if (outputs->factor) model.outputs = std::move(outputs);
    }
    return model;
  }

 private:
  using vector_taker = function_ref<void(std::size_t places, vector_source)>;

  /// Moments take the square of this in memory, and its cube in time.
  static constexpr std::size_t most_inputs = 16384;
  static constexpr std::size_t most_outputs = 2048;

  /// The operand that a product multiplies the weight with, and its axis that is summed over.
  struct feed {
    const ir::node* reader;
    std::size_t operand;
    std::int64_t axis;
  };

  [[nodiscard]] weights::detail::hessian model_lookups() const {
    const double total = std::accumulate(picks_.begin(), picks_.end(), 0.0);
    if (total == 0) return weights::detail::hessian::uniform(weight_);
    // Half of all future lookups are taken to go to any row alike, so that no row is given up.
    weights::detail::hessian model{matrix_, {}};
    for (const double picked : picks_)
      model.importance.push_back(static_cast<float>(1 + picked / total * static_cast<double>(picks_.size())));
    return model;
  }

  static bool comes_from(const ir::value* v, const ir::value& weight) {
    while (v->producer() != nullptr && v->producer()->is<ops::transpose>()) v = v->producer()->input(0);
    return v == &weight;
  }

  [[nodiscard]] std::optional<feed> feed_of(const weights::reading& use, const ir::value& weight) const {
    const ir::node& n = *use.reader;
    if (n.is<ops::conv>())
      return n.input(1) == &weight && axis_ == 0U ? std::optional{feed{&n, 0, 1}} : std::nullopt;
    if (weight_.rank() != 2 || !(n.is<ops::matmul>() || n.is<ops::gemm>())) return std::nullopt;
    const bool on_the_right = comes_from(n.input(1), weight);
    if (on_the_right == comes_from(n.input(0), weight)) return std::nullopt;
    const bool is_gemm = n.is<ops::gemm>();
    const bool transposed =
        is_gemm && (on_the_right ? n.attribute<ops::gemm, "transA">() : n.attribute<ops::gemm, "transB">());
    return feed{&n, on_the_right ? 0U : 1U, on_the_right != transposed ? -1 : -2};
  }

  static void lines_of(const tensor& t, std::int64_t axis, std::size_t length, vector_taker take) {
    if (t.rank() == 0) return;
    const axis_split split = split_at(t.shape(), t.rank() == 1 ? 0 : normalize_axis(axis, t.rank()));
    if (split.extent != length) return;
    const elements<float> x = t.values<float>();
    take(split.outer * split.inner, [&](std::size_t place, std::span<float> vector) {
      const float* first = &x[place / split.inner * split.extent * split.inner + place % split.inner];
      for (std::size_t i = 0; i < split.extent; ++i) vector[i] = first[i * split.inner];
    });
  }

  /// One column of im2col for each place.
  void patches_of(const ir::node& conv, const tensor& image, vector_taker take) const {
    const extents& filters = weight_.shape();
    const std::size_t channels = to_size(filters[1]);
    if (image.size() == 0 || image.rank() != filters.size() || image.shape()[1] % filters[1] != 0) return;
    const std::span<const std::int64_t> kernel = std::span{filters}.subspan(2);
    const auto sliding = ops::detail::window_of<ops::conv>(conv.attributes);
    const symbolic_shape output =
        sliding.output_shape({image.shape().begin(), image.shape().end()}, filters[0], kernel);
    const ops::detail::placed_window window =
        sliding.place(kernel, image.shape(), to_extents(output).value());
    const std::size_t plane = window.image_size();
    const std::size_t taps = window.taps();
    const elements<float> x = image.values<float>();
    take(image.size() / (channels * plane) * window.positions(),
         [&](std::size_t place, std::span<float> vector) {
           const float* group = &x[place / window.positions() * channels * plane];
           std::fill(vector.begin(), vector.end(), 0.0F);
           for (const ops::detail::window_run& run : window.runs(place % window.positions(), 1)) {
             for (std::size_t c = 0; c < channels; ++c)
               vector[c * taps + run.tap] = group[c * plane + run.element];
           }
         });
  }

  tensor weight_;
  std::optional<std::size_t> axis_;
  weights::detail::weight_matrix matrix_;
  std::vector<feed> feeds_;
  std::vector<const ir::node*> lookups_;
  bool has_other_readers_ = false;
  second_moments inputs_{0, 0, 0};
  std::optional<second_moments> gradients_;
  output_statistics outputs_{0};
  bool has_all_gradients_ = true;
  std::vector<double> picks_;  ///< For each row, if there are only lookups.
};

}  // namespace graft::quant::detail
