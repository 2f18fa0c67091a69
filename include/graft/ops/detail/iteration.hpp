#pragma once

#include <graft/core/progress.hpp>
#include <graft/ops/detail/copying.hpp>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

// What If, Loop and Scan share.
namespace graft::ops::detail {

inline bool is_true(const tensor& condition) { return condition.item<std::uint8_t>() != 0; }

inline void check_result_count(std::size_t found, std::size_t needed) {
  require(found >= needed, "the subgraph has ", found, " outputs, but the node needs ", needed);
}

/// An entry of a list that is all zeros when it is left out.
inline std::int64_t entry_or_zero(const ints& list, std::size_t index) {
  require(list.empty() || index < list.size(), "the list ", list, " is too short");
  return list.empty() ? 0 : list[index];
}

[[gnu::noinline]] inline std::optional<std::vector<dim>> common_dims(
    std::optional<std::vector<dim>> a, const std::optional<std::vector<dim>>& b) {
  if (!a || !b || a->size() != b->size()) return std::nullopt;
  for (std::size_t i = 0; i < a->size(); ++i) {
    if (!same((*a)[i], (*b)[i])) (*a)[i] = {};
  }
  return a;
}

/// What holds of a value that is either `a` or `b`.
[[gnu::noinline]] inline value_info common_facts(const value_info& a, const value_info& b) {
  require(a.type == b.type || a.type == element_type::unknown || b.type == element_type::unknown,
          "one value is both ", a.type, " and ", b.type);
  value_info both{a.type == element_type::unknown ? b.type : a.type, common_dims(a.shape, b.shape)};
  if (both.fixed_shape()) both.contents = common_dims(a.contents, b.contents);
  return both;
}

/// Where a body has the values that it carries from trip to trip. Its arguments line up with the node's
/// inputs.
struct carried_values {
  std::size_t first_argument;
  std::size_t first_result;
  std::size_t count;
};

/// How much is known of a shape. It only falls as a loop is settled.
inline std::size_t known_parts(const std::optional<symbolic_shape>& shape) {
  return shape ? 1 + to_size(std::count_if(shape->begin(), shape->end(),
                                           [](const dim& d) { return !d.is_unknown(); }))
               : 0;
}

/// Forgets of the carried `arguments` whatever a trip may change, until the rest holds on every trip.
/// Returns what is then known of the body's results.
[[gnu::noinline]] inline std::vector<value_info> settle_carried(const node_inference& op, body which,
                                                                std::vector<value_info>& arguments,
                                                                carried_values carried) {
  // Each level of nesting multiplies the passes, so deep loops assume nothing and take one.
  constexpr int deepest_settled = 3;
  constexpr int most_passes = 4;
  static thread_local int depth = 0;
  struct nesting {
    nesting() { ++depth; }
    ~nesting() { --depth; }
  } const inside;

  const std::span<value_info> assumed = std::span{arguments}.subspan(carried.first_argument, carried.count);
  for (int pass = 1;; ++pass) {
    if (depth > deepest_settled || pass == most_passes) {
      for (value_info& value : assumed) value.shape.reset();
    }
    std::vector<value_info> results = op.infer_body(which, arguments);
    check_result_count(results.size(), carried.first_result + carried.count);
    bool settled = true;
    for (std::size_t i = 0; i < assumed.size(); ++i) {
      value_info both = common_facts(assumed[i], results[carried.first_result + i]);
      settled = settled && known_parts(both.shape) == known_parts(assumed[i].shape);
      assumed[i] = std::move(both);
    }
    if (settled) return results;
  }
}

/// What is known of `trips` slices stacked along a new axis. A symbol survives only if it also sizes an
/// input, and so is not the body's own, and only if some trip is sure to give it a value.
[[gnu::noinline]] inline value_info stacked_info(const node_inference& op, const value_info& slice,
                                                 const dim& trips, std::int64_t axis) {
  if (!slice.shape) return {slice.type};
  symbolic_shape shape = *slice.shape;
  for (dim& d : shape) {
    bool outer = false;
    for (std::size_t i = 0; i < op.input_count(); ++i) {
      if (!op.has_input(i) || !op.input(i).shape) continue;
      for (const dim& other : op.shape(i)) outer = outer || same(d, other);
    }
    if (!d.is_number() && !(outer && at_least(trips, 1))) d = {};
  }
  shape.insert(shape.begin() + to_int(normalize_axis(axis, shape.size() + 1)), trips);
  return {slice.type, std::move(shape)};
}

/// A running Loop or Scan: the values that it carries, and the slices that it has made.
class iteration {
 public:
  iteration(const node_call& op, body which, carried_values carried)
      : op_{op}, body_{which}, first_result_{carried.first_result} {
    for (std::size_t i = 0; i < carried.count; ++i) carried_.push_back(op.input(carried.first_argument + i));
    slices_.resize(op.output_count() - std::min(carried.count, op.output_count()));
  }

  /// Makes one trip, with these arguments around the carried ones. Returns the results in front of those.
  [[gnu::noinline]] std::vector<tensor> run(std::vector<tensor> before, const std::vector<tensor>& after) {
    for (tensor& value : carried_) before.push_back(std::move(value));
    for (const tensor& value : after) before.push_back(value);
    allow_cancelling();
    std::vector<tensor> results = op_.host().run_body(body_, std::move(before));
    check_result_count(results.size(), first_result_ + carried_.size() + slices_.size());
    std::size_t next = first_result_;
    for (tensor& value : carried_) value = std::move(results[next++]);
    for (std::vector<tensor>& made : slices_) made.push_back(std::move(results[next++]));
    results.resize(first_result_);
    return results;
  }

  /// Sets the node's outputs.
  [[gnu::noinline]] void finish(const ints& axes, const ints& directions) {
    for (std::size_t i = 0; i < carried_.size() && i < op_.output_count(); ++i)
      op_.set_output(i, carried_[i]);
    for (std::size_t i = 0; i < slices_.size(); ++i) {
      if (entry_or_zero(directions, i) != 0) std::reverse(slices_[i].begin(), slices_[i].end());
      const std::size_t output = carried_.size() + i;
      const std::int64_t axis = entry_or_zero(axes, i);
      op_.set_output(
          output, slices_[i].empty() ? no_slices(first_result_ + output, axis) : stacked(slices_[i], axis));
    }
  }

 private:
  /// Without a trip, an extent that inference did not fix is 0.
  [[nodiscard]] tensor no_slices(std::size_t result, std::int64_t axis) const {
    const std::vector<value_info> results = op_.host().body_outputs(body_);
    check_result_count(results.size(), result + 1);
    const value_info& slice = results[result];
    require(slice.type != element_type::unknown, "the body never ran, and the type of its output ", result,
            " is unknown");
    extents shape;
    for (const dim& d : slice.shape.value_or(symbolic_shape{}))
      shape.push_back(d.is_number() ? d.number() : 0);
    shape.insert(shape.begin() + (slice.shape ? to_int(normalize_axis(axis, shape.size() + 1)) : 0), 0);
    return tensor_buffer{slice.type, std::move(shape)}.share();
  }

  static tensor stacked(const std::vector<tensor>& slices, std::int64_t axis) {
    const tensor& first = slices[0];
    const std::size_t position = normalize_axis(axis, first.rank() + 1);
    extents shape = first.shape();
    shape.insert(shape.begin() + to_int(position), to_int(slices.size()));
    const tensor_buffer result{unpacked(first).type(), shape};
    const std::size_t rows = result.bytes().empty() ? 0 : split_at(shape, position).outer;
    for (std::size_t i = 0; i < slices.size(); ++i) {
      require(slices[i].type() == first.type() && slices[i].shape() == first.shape(), "one trip made ", first,
              " and another ", slices[i]);
      const tensor slice = unpacked(slices[i]);
      for (std::size_t r = 0; r < rows; ++r) {
        const std::size_t size = slice.bytes().size() / rows;
        std::copy_n(slice.bytes().data() + r * size, size,
                    result.bytes().data() + (r * slices.size() + i) * size);
      }
    }
    return result.share().converted(first.type());
  }

  node_call op_;
  body body_;
  std::size_t first_result_;
  std::vector<tensor> carried_;
  std::vector<std::vector<tensor>> slices_;
};

}  // namespace graft::ops::detail
