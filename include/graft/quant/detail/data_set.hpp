#pragma once

#include <graft/quant/detail/stand_in_samples.hpp>
#include <graft/quant/sample_set.hpp>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <utility>

namespace graft::quant::detail {

struct sample_split {
  sample_set calibration;
  /// Nothing if all the samples are the same one.
  std::optional<sample_set> held_out;
  /// How many different samples there are, or 32 if there are more.
  std::size_t distinct;
};

/// Holds out the samples whose hash is a multiple of 8. Of few samples that would be too few or too many, so
/// it then holds out a quarter, up to 8. At `depth` 1 it splits a calibration part again, by other bits.
inline sample_split split_samples(const sample_set& all, unsigned depth = 0) {
  constexpr std::size_t enough_held = 8;
  constexpr std::size_t enough = 4 * enough_held;
  // The bits that decide come first, so the multiples have the lowest ranks.
  const auto rank = [depth](std::uint64_t hash) { return std::rotr(hash, 3 * static_cast<int>(depth + 1)); };
  constexpr std::uint64_t first_other = std::uint64_t{1} << 61U;

  std::set<std::uint64_t> ranks;
  std::size_t multiples = 0;
  const auto is_plenty = [&] {
    return multiples >= enough_held && ranks.size() >= multiples + enough - enough_held;
  };
  const sample_source::reader read = all.options().samples.read();
  for (std::optional<sample> next; !is_plenty() && (next = read());) {
    if (!all.has(*next)) continue;
    const auto [place, is_new] = ranks.insert(rank(fingerprint(next->inputs)));
    if (is_new && *place < first_other) ++multiples;
  }
  require(!ranks.empty(), "there are no samples");
  if (ranks.size() == 1) return {all, std::nullopt, 1};

  const std::size_t few = std::clamp<std::size_t>(ranks.size() / 4, 1, enough_held);
  const std::uint64_t border = is_plenty() ? first_other : *std::next(ranks.begin(), to_int(few));
  const auto is_held = [rank, border](std::uint64_t hash) { return rank(hash) < border; };
  return {all.where(std::not_fn(is_held)), all.where(is_held), std::min(ranks.size(), enough)};
}

/// The user's samples in three parts. Ranges and Hessians come from the *fitting* part, and the *tuning* part
/// picks among what was fitted; together they are the calibration. A model does far better on those than on
/// new inputs, so the figures that the user sees come from the *held-out* part alone.
class data_set {
 public:
  /// GPTQ needs so many different samples, and ranges two.
  static constexpr std::size_t least_for_hessians = 8;
  static constexpr std::size_t least_for_ranges = 2;

  struct folds {
    sample_set fitting;
    sample_set tuning;
  };

  /// `pool` serves unless `given` has its own, and may be null.
  data_set(compare_options given, thread_pool* pool) : all_{std::move(given)} {
    if (all_.pool == nullptr) all_.pool = pool != nullptr ? pool : &thread_pool::serial();
    all_.lossless = false;
  }

  /// Does nothing with fewer than `least` different samples.
  void hold_out(std::size_t least) {
    if (!all_.samples) return;
    if (sample_split parts = split_samples(sample_set{all_}); parts.distinct >= least)
      split_ = std::move(parts);
  }

  /// What Hessians are fitted to: these samples if some are held out, or else so many that the model implies.
  [[nodiscard]] std::optional<data_set> for_fitting(const model& m, std::int64_t stand_ins) const {
    if (has_held_out()) return *this;
    std::optional<compare_options> implied = with_stand_in_samples(m, all_, stand_ins);
    return implied ? std::optional{data_set{*std::move(implied), nullptr}} : std::nullopt;
  }

  [[nodiscard]] const compare_options& all() const { return all_; }
  [[nodiscard]] thread_pool& pool() const { return *all_.pool; }
  [[nodiscard]] bool has_samples() const { return static_cast<bool>(all_.samples); }
  [[nodiscard]] bool has_held_out() const { return split_.has_value(); }

  /// Each of these is all the samples if none are held out.
  [[nodiscard]] sample_set calibration() const { return split_ ? split_->calibration : sample_set{all_}; }
  [[nodiscard]] sample_set held_out() const { return split_ ? split_->held_out.value() : sample_set{all_}; }
  [[nodiscard]] compare_options judging() const { return split_ ? held_out().members() : all_; }

  /// For one pass over the whole calibration, of which most is fitted.
  [[nodiscard]] folds split_calibration() const {
    const sample_split parts = split_samples(calibration(), 1);
    return {parts.calibration, parts.held_out.value_or(parts.calibration)};
  }

  /// For many passes over a few samples, of which two thirds are fitted.
  [[nodiscard]] folds split_calibration(std::size_t most) const {
    auto [third, rest] = calibration().at_most(most).third_and_rest();
    return {std::move(rest), std::move(third)};
  }

 private:
  compare_options all_;
  std::optional<sample_split> split_;
};

}  // namespace graft::quant::detail
