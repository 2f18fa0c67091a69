#pragma once

#include <graft/core/progress.hpp>
#include <graft/core/samples.hpp>
#include <graft/ir/interface.hpp>
#include <graft/lower/compile.hpp>
#include <graft/measure/compare_options.hpp>
#include <graft/ops/carry.hpp>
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

  [[nodiscard]] bool has(const sample& given) const { return has_(detail::fingerprint(given.inputs)); }

  /// The members alone, for `compare`. Carried state goes from each to the next one of its stream.
  [[nodiscard]] compare_options members() const {
    compare_options fewer = all_;
    fewer.samples = sample_source{[set = *this]() -> sample_source::reader {
      return [set, read = set.all_.samples.read(), started = false]() mutable {
        std::optional<sample> next;
        while ((next = read())) {
          started = started && next->continues;
          if (set.has(*next)) break;
        }
        if (next) next->continues = std::exchange(started, true);
        return next;
      };
    }};
    return fewer;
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
        throw error{{}, e.node(), text(e.cause(), " (", next->origin, ')')}.of_kind(fault::samples);
      }
    }
  }

  compare_options all_;
  std::function<bool(std::uint64_t)> has_ = [](std::uint64_t) { return true; };
  shard part_;
};

}  // namespace graft::quant
