#pragma once

#include <graft/core/tensor.hpp>
#include <graft/measure/task_figures.hpp>

#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace graft {

/// The SQNR of one channel of an output.
struct channel_error {
  std::int64_t axis = 1;  ///< 1, or -1 for the last.
  std::size_t index = 0;
  double sqnr = 0;
};

/// How far one output moved from its reference, pooled over runs.
struct output_error {
  std::string name;
  element_type type = element_type::unknown;
  /// 10·log10(Σ reference² / Σ difference²) in dB, over the elements that are finite in both. Infinite if
  /// they are equal. Only for floats and rounded floats, and only if there was such an element.
  std::optional<double> sqnr = std::nullopt;
  /// The worst along axis 1 and the last axis, of those whose length was the same in every run.
  std::optional<channel_error> worst_channel = std::nullopt;
  std::size_t elements = 0;  ///< Compared, over all runs.
  std::size_t equal = 0;
  std::size_t moved_non_finite = 0;  ///< A NaN or an infinity that the other does not have in the same place.
  std::size_t new_non_finite = 0;    ///< Of those, where the reference is finite.
  std::size_t reshaped_runs = 0;     ///< Runs that could not be compared, because the shapes differ.
  std::string mismatch = {};         ///< The first difference in type or shape, if any.
  bool varied = false;  ///< The reference changed between runs or, in a lone run, between elements.
  /// The SQNR of the original against itself, disturbed at the last bit. Only where a lossless check had to
  /// ask, and the original turned out to amplify rounding.
  std::optional<double> noise_floor = std::nullopt;
  task_figures task = {};  ///< Only from the samples of a lossy step.
  /// A decoder's cache. Its errors show in the logits, so a lossy step is judged by those.
  bool is_cache = false;

  [[nodiscard]] bool holds_labels() const { return !is_float(type) && !sqnr; }

  [[nodiscard]] double equal_fraction() const {
    return elements == 0 ? 1 : static_cast<double>(equal) / static_cast<double>(elements);
  }
};

namespace detail {

/// Under this many dB, two tensors are not the same value differently rounded.
inline constexpr double recognizable_sqnr = 30;

/// Wide enough for the square of any double.
struct signal_and_noise {
  long double signal = 0;
  long double noise = 0;

  void add(long double reference, long double difference) {
    signal += reference * reference;
    noise += difference * difference;
  }

  [[nodiscard]] double decibels() const {
    constexpr double infinity = std::numeric_limits<double>::infinity();
    if (noise == 0) return infinity;
    return signal == 0 ? -infinity : static_cast<double>(10 * std::log10(signal / noise));
  }
};

}  // namespace detail

/// Accumulates an `output_error`, in memory that does not grow with the runs.
class error_meter {
 public:
  /// Integers that are a quantity, such as pixels, get an SQNR too.
  explicit error_meter(std::string name = {}, bool is_quantity = false)
      : found_{std::move(name)}, is_quantity_{is_quantity} {}

  void add(const tensor& reference, const tensor& candidate) {
    note_variation(reference);
    const bool same_shape = reference.shape() == candidate.shape();
    if (found_.mismatch.empty() && (!same_shape || reference.type() != candidate.type()))
      found_.mismatch = text(reference, " became ", candidate);
    if (!same_shape) {
      ++found_.reshaped_runs;
      note_non_finite_anywhere(reference, candidate);
      return;
    }
    found_.elements += reference.size();
    if (!types::all.contains(reference.type()) || !types::all.contains(candidate.type())) {
      found_.equal += reference == candidate ? reference.size() : 0;
    } else if (is_float(reference.type()) || is_float(candidate.type()) || is_quantity_) {
      add_floats(reference, candidate);
    } else {
      const elements<std::int64_t> a = reference.values<std::int64_t>();
      const elements<std::int64_t> b = candidate.values<std::int64_t>();
      for (std::size_t i = 0; i < a.size(); ++i) found_.equal += a[i] == b[i] ? 1U : 0U;
    }
  }

  [[nodiscard]] output_error result() const {
    output_error all = found_;
    if (runs_ == 1) all.varied = has_two_values(first_);
    if (!any_finite_) return all;
    all.sqnr = total_.decibels();
    for (const channels& along : channels_) {
      for (std::size_t i = 0; along.steady && along.sums.size() > 1 && i < along.sums.size(); ++i) {
        const double figure = along.sums[i].decibels();
        if (!all.worst_channel || figure < all.worst_channel->sqnr)
          all.worst_channel = {along.axis, i, figure};
      }
    }
    return all;
  }

 private:
  struct channels {
    std::int64_t axis;
    bool steady = true;
    std::vector<detail::signal_and_noise> sums = {};
    std::size_t inner = 1;

    void fit(const extents& shape) {
      steady = steady && shape.size() >= (axis == 1 ? 2U : 3U);
      if (!steady) return;
      const axis_split split = split_at(shape, normalize_axis(axis, shape.size()));
      if (sums.empty()) sums.resize(split.extent);
      steady = sums.size() == split.extent;
      inner = split.inner;
    }
  };

  static bool has_two_values(const tensor& t) {
    if (!types::all.contains(t.type()) || t.size() == 1) return true;
    const elements<double> all = t.values<double>();
    for (const double x : all) {
      if (x != all[0]) return true;
    }
    return false;
  }

  static std::size_t count_non_finite(const tensor& t) {
    std::size_t count = 0;
    if (!is_float(t.type())) return count;
    for (const double x : t.values<double>()) count += is_finite(x) ? 0U : 1U;
    return count;
  }

  [[nodiscard]] bool differs_from_first(const tensor& t) const {
    return t.shape() == first_.shape() ? t != first_ : t.size() > 1 && has_two_values(t);
  }

  void note_variation(const tensor& reference) {
    found_.type = reference.type();
    if (runs_ > 0 && reference.size() == 0) return;
    if (runs_++ == 0) {
      first_ = reference;
    } else if (!found_.varied && differs_from_first(reference)) {
      found_.varied = true;
      first_ = {};
    }
  }

  void note_non_finite_anywhere(const tensor& reference, const tensor& candidate) {
    const std::size_t added = count_non_finite(reference) == 0 ? count_non_finite(candidate) : 0;
    found_.moved_non_finite += added;
    found_.new_non_finite += added;
  }

  void add_floats(const tensor& reference, const tensor& candidate) {
    if (reference.size() == 0) return;
    for (channels& along : channels_) along.fit(reference.shape());
    const elements<double> a = reference.values<double>();
    const elements<double> b = candidate.values<double>();
    for (std::size_t i = 0; i < a.size(); ++i) {
      const bool equal = is_nan(a[i]) || is_nan(b[i]) ? is_nan(a[i]) && is_nan(b[i]) : a[i] == b[i];
      found_.equal += equal ? 1U : 0U;
      if (is_finite(a[i]) && is_finite(b[i])) {
        const long double difference = static_cast<long double>(b[i]) - a[i];
        any_finite_ = true;
        total_.add(a[i], difference);
        for (channels& along : channels_) {
          if (along.steady) along.sums[i / along.inner % along.sums.size()].add(a[i], difference);
        }
      } else if (!equal) {
        ++found_.moved_non_finite;
        found_.new_non_finite += is_finite(a[i]) ? 1U : 0U;
      }
    }
  }

  output_error found_;
  bool is_quantity_;
  std::size_t runs_ = 0;
  tensor first_;
  bool any_finite_ = false;
  detail::signal_and_noise total_;
  std::array<channels, 2> channels_{{{1}, {-1}}};
};

/// The error of one tensor against its reference.
inline output_error error_between(const tensor& reference, const tensor& candidate) {
  error_meter meter;
  meter.add(reference, candidate);
  return meter.result();
}

}  // namespace graft
