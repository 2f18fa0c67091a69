#pragma once

#include <graft/ops/descriptor.hpp>
#include <graft/ops/interface.hpp>

#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

/// A program as plain data: what lowering makes, and what a .graft file holds.
namespace graft::code {

/// What a .graft file starts with.
inline constexpr std::string_view file_magic = "\x89GRAFT\r\n";

/// An index into `listing::values`.
using value_id = std::uint32_t;

/// Stands for an omitted input.
inline constexpr value_id no_value = std::numeric_limits<value_id>::max();

inline constexpr std::size_t max_streams = 256;  ///< In one function.

/// What a planned offset is a multiple of.
inline constexpr std::size_t alignment = 64;

/// Where the result of a step lives.
enum class storage : std::uint8_t {
  own,  ///< In memory that it shares with nothing. Best for a function's results, which then need no copy.
  planned,  ///< At `offset` in one of its function's buffers.
  view,     ///< It is its step's first output, and is the bytes of that step's first input.
};

/// A constant, a parameter of one function, or an output of one step.
struct value {
  element_type type = element_type::unknown;           ///< If known, it must hold on every run,
  std::optional<symbolic_shape> shape = std::nullopt;  ///< and so must the rank.
  tensor constant = {};                                ///< A constant needs no other member.
  storage home = storage::own;
  std::uint32_t buffer = 0;
  std::size_t offset = 0;
  std::string name = {};  ///< For observers. May be empty.
};

/// Memory that the planned values of one function share. Two of them may overlap only if the one is written
/// after every reader of the other, and of its views, has run. A step's first output may also lie exactly on
/// an input that nothing else has yet to read.
struct buffer {
  /// Without a size it grows to fit, and holds values of any shape at offset 0. With one, it holds values of
  /// fixed shape.
  std::optional<std::size_t> size = std::nullopt;
};

/// One use of an operator. It runs after the steps whose outputs it or its bodies read, and after the earlier
/// steps of its stream.
struct step {
  const op_descriptor* op = nullptr;
  std::vector<attribute_value> attributes = {};  ///< One for each of the operator's, as in a node.
  std::vector<value_id> inputs = {};
  std::vector<value_id> outputs = {};
  std::vector<std::uint32_t> bodies = {};  ///< Indices into `listing::bodies`, which `body` attributes index.
  std::string device = "cpu";              ///< If it declines the step at load, `reference` takes it.
  std::uint32_t stream = 0;
  std::string name = {};  ///< The node's, for errors and observers. May be empty.
};

/// Steps, in an order in which they can run. Besides its own values it may read constants, the values of
/// `listing::load`, and those that the functions around it have by then. Any of these may be a result.
struct function {
  std::vector<value_id> parameters = {};
  std::vector<step> steps = {};
  std::vector<value_id> results = {};
  std::vector<buffer> buffers = {};
};

/// The graph that a program was made from. The runtime only carries it.
struct source_graph {
  std::string graph = {};            ///< Empty if there is none. It names its weights by their index below.
  std::vector<tensor> weights = {};  ///< Those that equal a constant are stored once.
};

/// A whole program as plain data: what `compile` makes and a .graft file holds.
struct listing {
  model_interface ports = {};   ///< In the order of `main`'s parameters and results.
  named_tensors defaults = {};  ///< For the inputs that have one.
  std::vector<value> values = {};
  /// Pure steps on constants, which run once for all sessions. It has no parameters, results, buffers or
  /// bodies, and its streams do not matter.
  function load = {};
  function main = {};
  std::vector<function> bodies = {};  ///< Each belongs to exactly one step.
  source_graph source = {};
  /// An `os::file_claim`, which keeps outputs from replacing the files that it came from.
  std::shared_ptr<const void> source_claim = {};

  /// Drops what running does not need: the source graph, and the names of values and steps.
  void strip() {
    source = {};
    for (value& v : values) v.name.clear();
    for (step& s : load.steps) s.name.clear();
    for (step& s : main.steps) s.name.clear();
    for (function& inner : bodies) {
      for (step& s : inner.steps) s.name.clear();
    }
  }
};

/// By value: whether it is the same on every run, as a constant or a result of the load function.
inline std::vector<bool> invariant_values(const listing& whole) {
  std::vector<bool> invariant(whole.values.size());
  for (std::size_t id = 0; id < invariant.size(); ++id)
    invariant[id] = static_cast<bool>(whole.values[id].constant);
  for (const step& s : whole.load.steps) {
    for (const value_id output : s.outputs) invariant[output] = true;
  }
  return invariant;
}

/// "Conv 'stem'", for messages.
inline std::string to_string(const step& s) {
  return s.name.empty() ? std::string{s.op->name} : text(s.op->name, " '", s.name, '\'');
}

}  // namespace graft::code
