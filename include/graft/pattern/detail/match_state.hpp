#pragma once

#include <graft/core/function_ref.hpp>
#include <graft/ir/graph.hpp>
#include <graft/pattern/outline.hpp>

#include <span>

namespace graft::pattern::detail {

/// The rest of a match, down to applying the rule. If it returns false, the matcher backtracks.
using continuation = function_ref<bool()>;

class match_state;

struct operand_matcher {
  const outline* form;
  bool (*match)(match_state&, ir::value*, continuation);
};

/// The steps that matchers are made of. Each calls the rest of the match and then undoes itself, so that
/// backtracking is returning. They are virtual so that a file of rules does not compile them again.
class match_state {
 public:
  virtual ~match_state() = default;

  /// Matches the producer of `v`, if `v` is its output `index`.
  virtual bool operation(const outline& form, std::span<const operand_matcher> parts, ir::value* v,
                         std::size_t index, continuation next) = 0;
  virtual bool capture(const outline& form, ir::value* v, continuation next) = 0;
  /// Matches an omitted input, after which the capture can stand for no value.
  virtual bool omission(const outline& capture, continuation next) = 0;
  virtual bool whole_node(const outline& form, ir::node& n, continuation next) = 0;
  virtual bool literal(const outline& form, const ir::value* v) = 0;
  virtual bool shared(const operand_matcher& inner, ir::value* v, continuation next) = 0;
  /// Matches the first root at one of the outputs of `n`, and the others near what that captured.
  virtual bool roots(std::span<const operand_matcher> patterns, ir::node& n, continuation next) = 0;
};

}  // namespace graft::pattern::detail
