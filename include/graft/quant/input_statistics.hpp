#pragma once

#include <graft/core/seeds.hpp>
#include <graft/ir/graph.hpp>
#include <graft/ops/convolution.hpp>
#include <graft/ops/indexing.hpp>
#include <graft/ops/matrix.hpp>
#include <graft/quant/moment_sums.hpp>
#include <graft/weights/input_model.hpp>
#include <graft/weights/survey.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <optional>
#include <span>
#include <vector>

namespace graft::quant {

/// Gathers what one weight is multiplied with: the vectors that Conv, MatMul and Gemm feed it, or else the
/// rows that Gather picks. The groups of a convolution are pooled.
class input_statistics {
 public:
  /// Of each of about `runs` runs it takes an equal share.
  input_statistics(const weights::stored_tensor& stored, std::size_t runs)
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
    const std::size_t wanted = std::clamp(vectors_per_input * matrix_.inputs(), least_vectors, most_vectors);
    vectors_per_run_ = simd::detail::piece_count(wanted, std::max<std::size_t>(runs, 1));
    if (lookups_.size() == stored.readings.size()) picks_.resize(rows);
  }

  /// Any node may be shown; only the weight's readers count.
  void add(const ir::node& reader, std::span<const tensor> operands, thread_pool& pool) {
    for (const feed& known : feeds_) {
      if (known.reader != &reader) continue;
      if (!sums_) sums_.emplace(matrix_.inputs());
      reader.is<ops::conv>() ? add_patches(reader, operands[0], pool)
                             : add_lines(known, operands[known.operand], pool);
    }
    if (picks_.empty() || std::count(lookups_.begin(), lookups_.end(), &reader) == 0) return;
    for (const std::int64_t index : operands[1].values<std::int64_t>())
      ++picks_[to_size(ops::detail::checked_index(index, to_int(picks_.size())))];
  }

  [[nodiscard]] weights::input_model finish(thread_pool& pool) && {
    if (sums_) {
      detail::moment_sums sums = *std::exchange(sums_, std::nullopt);
      return weights::model_inputs(matrix_, {sums.finish(pool), sums.count(), has_other_readers_}, pool);
    }
    const double total = std::accumulate(picks_.begin(), picks_.end(), 0.0);
    if (total == 0) return weights::input_model::uniform(weight_);
    // Half of all future lookups are taken to go to any row alike, so that no row is given up.
    weights::input_model model{matrix_, {}};
    for (const double picked : picks_)
      model.importance.push_back(static_cast<float>(1 + picked / total * static_cast<double>(picks_.size())));
    return model;
  }

 private:
  /// Moments take the square of this in memory, and its cube in time.
  static constexpr std::size_t most_inputs = 16384;
  static constexpr std::size_t vectors_per_input = 4;
  static constexpr std::size_t least_vectors = 4096;
  static constexpr std::size_t most_vectors = 32768;

  /// The operand that a product multiplies the weight with, and its axis that is summed over.
  struct feed {
    const ir::node* reader;
    std::size_t operand;
    std::int64_t axis;
  };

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

  /// Visits this run's share of `count` places: one drawn from each of so many equal parts.
  void draw(std::size_t count, function_ref<void(std::size_t)> visit) const {
    const std::size_t parts = std::min(count, vectors_per_run_);
    for (std::size_t part = 0; part < parts; ++part) {
      const std::size_t begin = part * count / parts;
      visit(begin + graft::detail::mix_seeds(sums_->count(), part) % ((part + 1) * count / parts - begin));
    }
  }

  void add_lines(const feed& from, const tensor& operand, thread_pool& pool) {
    if (operand.rank() == 0) return;
    const axis_split split =
        split_at(operand.shape(), operand.rank() == 1 ? 0 : normalize_axis(from.axis, operand.rank()));
    if (split.extent != matrix_.inputs()) return;
    const elements<float> x = operand.values<float>();
    draw(split.outer * split.inner, [&](std::size_t place) {
      const float* first = &x[place / split.inner * split.extent * split.inner + place % split.inner];
      const std::span<float> vector = sums_->next_vector(pool);
      for (std::size_t i = 0; i < split.extent; ++i) vector[i] = first[i * split.inner];
    });
  }

  void add_patches(const ir::node& conv, const tensor& image, thread_pool& pool) {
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
    draw(image.size() / (channels * plane) * window.positions(), [&](std::size_t place) {
      const float* group = &x[place / window.positions() * channels * plane];
      const std::span<float> vector = sums_->next_vector(pool);
      std::fill(vector.begin(), vector.end(), 0.0F);
      for (const ops::detail::window_run& run : window.runs(place % window.positions(), 1)) {
        for (std::size_t c = 0; c < channels; ++c)
          vector[c * taps + run.tap] = group[c * plane + run.element];
      }
    });
  }

  tensor weight_;
  std::optional<std::size_t> axis_;
  weights::weight_matrix matrix_;
  std::vector<feed> feeds_;
  std::vector<const ir::node*> lookups_;
  bool has_other_readers_ = false;
  std::size_t vectors_per_run_ = 0;
  std::optional<detail::moment_sums> sums_;
  std::vector<double> picks_;  ///< For each row, if there are only lookups.
};

}  // namespace graft::quant
