#pragma once

#include <graft/core/spelling.hpp>
#include <graft/ir/graph.hpp>
#include <graft/ops/conversion.hpp>
#include <graft/ops/movement.hpp>
#include <graft/weights/detail/glob.hpp>
#include <graft/weights/encoding.hpp>
#include <graft/weights/survey.hpp>

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

namespace graft::weights::detail {

/// The float constants that are large enough to be weights, also those of Constant nodes.
inline std::vector<ir::value*> large_floats(ir::graph& main) {
  std::vector<ir::value*> found;
  const auto consider = [&](ir::value& v) {
    if (v.constant().size() >= least_elements && is_float(v.info.type)) found.push_back(&v);
  };
  ir::for_each_written_graph(main, [&](ir::graph& g) {
    for (ir::value& source : g.sources()) consider(source);
    for (const ir::node& n : g.nodes()) {
      if (n.is<ops::constant>()) consider(n.output());
    }
  });
  return found;
}

/// The weights that the user names, by their own names or by those of their readers.
class exclusions {
 public:
  explicit exclusions(const std::vector<std::string>& globs) {
    for (const std::string& glob : globs) globs_.push_back({glob});
  }

  /// Rewrite rules merge weights and nodes, and their names with them. So while `rewrite` runs, the excluded
  /// weights are inputs, which no rule changes.
  void shield_during(ir::graph& main, function_ref<void()> rewrite) {
    std::vector<ir::value*> inputs;
    for (ir::value* v : large_floats(main)) {
      if (!names(*v) || v->is_output()) continue;
      shielded_.push_back(v->constant());
      inputs.push_back(&main.add_input(v->name, {v->info.type, v->info.shape, v->constant()}));
      v->replace_uses_with(*inputs.back());
      v->is_initializer() ? v->owner().erase(*v) : v->owner().erase(*v->producer());
    }
    rewrite();
    for (ir::value* v : inputs) {
      main.freeze_input(*v, v->declared->default_value);
      if (v->uses().empty()) main.erase(*v);
    }
  }

  void add(const std::vector<tensor>& weights) {
    shielded_.insert(shielded_.end(), weights.begin(), weights.end());
  }

  /// Shielded weights are known by their storage, so this holds in copies of the model too.
  bool cover(const ir::value& v) {
    return names(v) || std::ranges::any_of(shielded_, [&](const tensor& shielded) {
             return v.constant() && v.constant().bytes().data() == shielded.bytes().data();
           });
  }

  void require_all_matched() const {
    for (const entry& e : globs_) {
      if (!e.matched)
        fail("the exclusion '", e.glob, "' matches no weight, and no node that reads one",
             did_you_mean(e.glob, tried_));
    }
  }

 private:
  struct entry {
    std::string glob;
    bool matched = false;
  };

  bool names(std::string_view name) {
    tried_.emplace_back(name);
    bool any = false;
    for (entry& e : globs_) {
      if (matches_glob(e.glob, name)) any = e.matched = true;
    }
    return any;
  }

  /// Tries every name, as each glob has to learn that it matched.
  bool names(const ir::value& v) {
    if (globs_.empty()) return false;
    bool any = names(v.name);
    for (const ir::use& use : v.uses()) {
      any = (!use.user->is_sink() && names(use.user->name)) || any;
      any = (use.user->is<ops::transpose>() && names(use.user->output())) || any;
    }
    return any;
  }

  std::vector<entry> globs_;
  std::vector<std::string> tried_;
  std::vector<tensor> shielded_;
};

}  // namespace graft::weights::detail
