#pragma once

#include <graft/core/progress.hpp>
#include <graft/core/samples.hpp>
#include <graft/lower/compile.hpp>
#include <graft/measure/carry.hpp>
#include <graft/measure/compare_options.hpp>
#include <graft/quant/detail/fingerprint.hpp>
#include <graft/quant/statistics.hpp>
#include <graft/runtime/session.hpp>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <iterator>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string_view>
#include <utility>

namespace graft::quant {

namespace detail {

inline void require_usable(const sample& given) {
  const auto is_empty = [](const named_tensor& input) { return input.value.size() == 0; };
  require(given.inputs.empty() || !std::all_of(given.inputs.begin(), given.inputs.end(), is_empty),
          "the sample has no elements");
  for (const auto& [name, value] : given.inputs) {
    if (!is_float(value.type())) continue;
    const elements<float> all = value.values<float>();
    require(std::all_of(all.begin(), all.end(), [](float x) { return is_finite(x); }), "the input '", name,
            "' has NaN or infinite elements");
  }
}

}  // namespace detail

/// Some of the user's samples, and how to run a model on them. Members are chosen by a hash of their
/// contents, so that neither their order nor the files that they are in matter.
class sample_set {
 public:
  using visitor = function_ref<void(const named_tensors& inputs, const named_tensors& outputs)>;

  explicit sample_set(compare_options all) : all_{std::move(all)} {}

  [[nodiscard]] const compare_options& options() const { return all_; }
  [[nodiscard]] thread_pool& pool() const {
    return all_.pool != nullptr ? *all_.pool : thread_pool::serial();
  }

  [[nodiscard]] sample_set where(std::function<bool(std::uint64_t hash)> wanted) const {
    sample_set fewer = *this;
    fewer.has_ = [before = has_, also = std::move(wanted)](std::uint64_t hash) {
      return before(hash) && also(hash);
    };
    return fewer;
  }

  [[nodiscard]] sample_set only(shard part) const {
    require(part.index < part.count, "there is no shard ", part.index, " among ", part.count);
    sample_set fewer = *this;
    fewer.part_ = part;
    return fewer;
  }

  /// The `count` with the lowest hashes. Unless state is carried, they come in that order from then on.
  [[nodiscard]] sample_set at_most(std::size_t count) const {
    std::multimap<std::uint64_t, sample> lowest;
    walk("reading samples", [&](const sample& next, std::uint64_t hash) {
      if (has_(hash)) lowest.emplace(hash, next);
      if (lowest.size() > count) lowest.erase(std::prev(lowest.end()));
    });
    if (lowest.empty()) return *this;
    if (!all_.carries.empty())
      return where([last = lowest.rbegin()->first](std::uint64_t hash) { return hash <= last; });

    std::size_t place = 0;
    for (auto& [hash, each] : lowest)
      each.position = static_cast<double>(place++) / static_cast<double>(lowest.size());
    sample_set kept{all_};
    kept.all_.samples = sample_source{[held = std::make_shared<const decltype(lowest)>(std::move(lowest))] {
      return sample_source::reader{[held, next = held->begin()]() mutable {
        return next == held->end() ? std::nullopt : std::optional{next++->second};
      }};
    }};
    return kept;
  }

  /// A third of the members, and the rest. If they are all one sample, both parts have it.
  [[nodiscard]] std::pair<sample_set, sample_set> third_and_rest() const {
    std::set<std::uint64_t> hashes;
    walk("reading samples", [&](const sample& /*next*/, std::uint64_t hash) {
      if (has_(hash)) hashes.insert(hash);
    });
    if (hashes.size() < 2) return {*this, *this};
    const std::uint64_t border = *std::next(hashes.begin(), to_int(hashes.size() + 2) / 3);
    return {where([border](std::uint64_t hash) { return hash < border; }),
            where([border](std::uint64_t hash) { return hash >= border; })};
  }

  /// Compiles the model and shows `visit` each member's run. Carried state passes through the others too.
  void run(std::string_view stage, model m, visitor visit) const {
    carried_state state{interface_of(m), all_.carries};
    compile_options how{.keep = debug_info::names};
    how.passes.rules.pool = all_.pool;
    session running{compile(std::move(m), how), {.pool = all_.pool, .seed = all_.seed}};
    walk(stage, [&](const sample& next, std::uint64_t hash) {
      detail::require_usable(next);
      const named_tensors inputs = state.inputs_for(next);
      if (!has_(hash) && all_.carries.empty())
        return static_cast<void>(check_inputs(running.ports().inputs, inputs));
      const named_tensors outputs = running.run(inputs, hash);
      state.keep(outputs);
      if (has_(hash)) visit(inputs, outputs);
    });
  }

 private:
  template <class Visit>
  void walk(std::string_view stage, const Visit& visit) const {
    const progress_stage progress{stage};
    const sample_source::reader read = all_.samples.read();
    std::size_t units = 0;
    while (const std::optional<sample> next = read()) {
      progress.reach(next->position);
      if (units == 0 || all_.carries.empty() || !next->continues) ++units;
      if ((units - 1) % part_.count != part_.index) continue;
      try {
        visit(*next, detail::fingerprint(next->inputs));
      } catch (const error& e) {
        throw error{{}, e.node(), text(e.cause(), " (", next->origin, ')')};
      }
    }
  }

  compare_options all_;
  std::function<bool(std::uint64_t)> has_ = [](std::uint64_t) { return true; };
  shard part_;
};

struct sample_split {
  sample_set calibration;
  /// Nothing if all the samples are the same one.
  std::optional<sample_set> held_out;
};

/// Holds out the samples whose hash is a multiple of 8. If that is none or all, it holds out the lowest.
inline sample_split split_samples(const compare_options& given) {
  const auto is_eighth = [](std::uint64_t hash) { return hash % 8 == 0; };
  const sample_set all{given};
  const auto split_by = [&](const auto& is_held) {
    return sample_split{all.where(std::not_fn(is_held)), all.where(is_held)};
  };

  const sample_source::reader read = given.samples.read();
  std::optional<sample> next = read();
  require(next.has_value(), "there are no samples");
  const std::uint64_t first = detail::fingerprint(next->inputs);
  std::uint64_t lowest = first;
  bool varied = false;
  while ((next = read())) {
    const std::uint64_t hash = detail::fingerprint(next->inputs);
    if (is_eighth(hash) != is_eighth(first)) return split_by(is_eighth);
    lowest = std::min(lowest, hash);
    varied = varied || hash != first;
  }
  if (!varied) return {all, std::nullopt};
  return split_by([lowest](std::uint64_t hash) { return hash == lowest; });
}

}  // namespace graft::quant
