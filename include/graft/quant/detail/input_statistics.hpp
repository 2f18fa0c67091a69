#pragma once

#include <graft/core/detail/seeds.hpp>
#include <graft/ir/graph.hpp>
#include <graft/ops/convolution.hpp>
#include <graft/ops/indexing.hpp>
#include <graft/ops/matrix.hpp>
#include <graft/quant/detail/hessian_sums.hpp>
#include <graft/quant/detail/output_statistics.hpp>
#include <graft/weights/detail/hessian.hpp>
#include <graft/weights/survey.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <optional>
#include <span>
#include <vector>

namespace graft::quant::detail {

/// Gathers what one weight is multiplied with: the vectors that Conv, MatMul and Gemm feed it, or else the
/// rows that Gather picks. The groups of a convolution are pooled. Given gradients, it also gathers which of
/// the results matter.
class input_statistics {
 public:
  /// Of each of about so many runs it takes an equal share.
  input_statistics(const weights::stored_tensor& stored, std::size_t fitted_runs, std::size_t tuning_runs)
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
    vectors_per_run_ = simd::detail::piece_count(wanted, std::max<std::size_t>(fitted_runs, 1));
    unseen_per_run_ = simd::detail::piece_count(most_unseen, std::max<std::size_t>(tuning_runs, 1));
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
      const std::int64_t product_axis = known.operand == 0 ? -1 : -2;
      const std::vector<double> energies = outputs_.add(run.gradient, is_conv ? 1 : product_axis);
      const auto take = [&](std::size_t places, vector_source copy) {
        run.is_for_tuning ? keep_unseen(places, energies, copy) : sum_up(places, copy, pool);
      };
      is_conv ? patches_of(run.node, run.operands[0], take)
              : lines_of(known, run.operands[known.operand], take);
    }
    if (picks_.empty() || std::count(lookups_.begin(), lookups_.end(), &run.node) == 0) return;
    if (weight_.rank() == 2) outputs_.add(run.gradient, -1);
    if (run.is_for_tuning) return;
    for (const std::int64_t index : run.operands[1].values<std::int64_t>())
      ++picks_[to_size(ops::detail::checked_index(index, to_int(picks_.size())))];
  }

  [[nodiscard]] weights::detail::hessian finish(thread_pool& pool) && {
    const bool knows_readers = sums_ ? !has_other_readers_ : !picks_.empty();
    weights::detail::hessian model = sums_ ? model_products(pool) : model_lookups();
    if (knows_readers && has_all_gradients_ && model.matrix.outputs() == matrix_.outputs())
      model.output_importance = outputs_.importance();
    return model;
  }

 private:
  /// Writes the vector of one place, such as a token or a pixel.
  using vector_source = function_ref<void(std::size_t place, std::span<float> vector)>;
  using vector_taker = function_ref<void(std::size_t places, vector_source)>;

  /// Moments take the square of this in memory, and its cube in time.
  static constexpr std::size_t most_inputs = 16384;
  static constexpr std::size_t vectors_per_input = 12;
  static constexpr std::size_t least_vectors = 4096;
  static constexpr std::size_t most_vectors = 32768;
  static constexpr std::size_t most_unseen = 256;

  /// The operand that a product multiplies the weight with, and its axis that is summed over.
  struct feed {
    const ir::node* reader;
    std::size_t operand;
    std::int64_t axis;
  };

  weights::detail::hessian model_products(thread_pool& pool) {
    hessian_sums sums = *std::exchange(sums_, std::nullopt);
    const std::optional<tensor_buffer> kept = std::exchange(unseen_, std::nullopt);
    const std::span<const float> unseen =
        kept ? kept->values<float>().first(unseen_count_ * matrix_.inputs()) : std::span<float>{};
    return weights::detail::damped_hessian(
        matrix_, {sums.finish(pool), sums.count(), has_other_readers_, unseen}, pool);
  }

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

  /// A place from the `part`th of so many equal parts of `count`.
  static std::size_t draw(std::size_t count, std::size_t part, std::size_t parts, std::size_t seed) {
    const std::size_t begin = part * count / parts;
    return begin + graft::detail::mix_seeds(seed, part) % ((part + 1) * count / parts - begin);
  }

  void sum_up(std::size_t places, vector_source copy, thread_pool& pool) {
    if (!sums_) sums_.emplace(matrix_.inputs());
    const std::size_t parts = std::min(places, vectors_per_run_);
    for (std::size_t part = 0; part < parts; ++part) {
      const std::size_t place = draw(places, part, parts, sums_->count());
      copy(place, sums_->next_vector(pool));
    }
  }

  /// Draws places as often as the outputs feel them. In a classifier that can be one token alone.
  void keep_unseen(std::size_t places, std::vector<double> energies, vector_source copy) {
    const std::size_t n = matrix_.inputs();
    if (!unseen_)
      unseen_.emplace(element_type::float32, extents{most_unseen, to_int(n)}, os::allocate_spilled);
    std::partial_sum(energies.begin(), energies.end(), energies.begin());
    const std::size_t parts = std::min({places, unseen_per_run_, most_unseen - unseen_count_});
    for (std::size_t part = 0; part < parts; ++part) {
      std::size_t place = draw(places, part, parts, unseen_count_);
      if (energies.size() == places) {
        const double below =
            energies.back() * (static_cast<double>(place) + 0.5) / static_cast<double>(places);
        place = to_size(std::lower_bound(energies.begin(), energies.end(), below) - energies.begin());
      }
      copy(place, unseen_->values<float>().subspan(unseen_count_++ * n, n));
    }
  }

  void lines_of(const feed& from, const tensor& operand, vector_taker take) const {
    if (operand.rank() == 0) return;
    const axis_split split =
        split_at(operand.shape(), operand.rank() == 1 ? 0 : normalize_axis(from.axis, operand.rank()));
    if (split.extent != matrix_.inputs()) return;
    const elements<float> x = operand.values<float>();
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
  std::size_t vectors_per_run_ = 0;
  std::optional<hessian_sums> sums_;
  std::size_t unseen_per_run_ = 0;
  std::optional<tensor_buffer> unseen_;  ///< Vectors of the runs for tuning.
  std::size_t unseen_count_ = 0;
  output_statistics outputs_{0};
  bool has_all_gradients_ = true;
  std::vector<double> picks_;  ///< For each row, if there are only lookups.
};

}  // namespace graft::quant::detail
