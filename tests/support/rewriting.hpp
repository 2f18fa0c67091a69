#pragma once

#include <graft/ir/builder.hpp>
#include <graft/ir/traverse.hpp>
#include <graft/measure/compare.hpp>
#include <graft/measure/verdict.hpp>
#include <graft/pattern.hpp>

#include <doctest/doctest.h>

#include <string>
#include <vector>

namespace graft::test {

/// A model to build and then to rewrite.
struct rewriting {
  model m{17};
  ir::builder g{m.graph()};
  ir::value* in = g.input("in", element_type::float32, {"n", 3});
  std::vector<std::string> misses;

  ir::value* number(float v) { return g.constant(tensor::scalar(v)); }
  ir::value* filled(extents shape, float v) {
    return g.constant(tensor::of(shape, floats(element_count(shape), v)));
  }

  rewrite_report apply(const pattern::rule_table& table, rewrite_options options = {}) {
    options.verify = true;
    options.on_miss = [&](const rule_miss& miss) { misses.push_back(miss.reason); };
    return rewrite(m, table, options);
  }

  /// Like `apply`, and the answers must not move. Returns the number of rewrites.
  std::size_t apply_checked(const pattern::rule_table& table) {
    const model before = m;
    const std::size_t rewrites = apply(table).rewrites;
    const verdict found = judge_lossless(compare(before, m, {.lossless = true}));
    CHECK_MESSAGE(found.passed(), found.explained());
    return rewrites;
  }

  [[nodiscard]] std::string operators() const {
    std::string names;
    ir::for_each_node(m.graph(),
                      [&](const ir::node& n) { names += text(names.empty() ? "" : " ", n.op().name); });
    return names;
  }

  [[nodiscard]] bool missed(std::string_view fragment) const {
    return text(misses).find(fragment) != std::string::npos;
  }
};

}  // namespace graft::test
