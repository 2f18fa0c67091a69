#pragma once

#include <graft/core/progress.hpp>
#include <graft/ops/control_flow.hpp>
#include <graft/runtime/detail/slot.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace graft::detail {

/// What a step with subgraphs asks of the executor.
class subgraph_host {
 public:
  virtual ~subgraph_host() = default;
  [[nodiscard]] virtual const code::function& function(body which) const = 0;
  [[nodiscard]] virtual slot& value(code::value_id id) const = 0;
  /// Runs a subgraph whose parameters are set.
  virtual void enter(body which) = 0;
  /// Moves its results from `first` on into these slots.
  virtual void move_results(body which, std::size_t first, std::span<slot* const> into) = 0;
};

/// One tensor that a loop cuts into slices, or stacks from them, a slice on each trip.
class sliced_axis {
 public:
  sliced_axis(std::int64_t axis, bool backwards) : axis_{axis}, backwards_{backwards} {}

  [[nodiscard]] std::int64_t length(const slot& whole) const {
    return whole.view().shape[normalize_axis(axis_, whole.view().rank())];
  }

  void cut(const slot& whole, std::size_t trip, slot& slice) {
    const tensor_view from = whole.view();
    const std::size_t axis = normalize_axis(axis_, from.rank());
    shape_.assign(from.shape.begin(), from.shape.end());
    shape_.erase(shape_.begin() + to_int(axis));
    slice.set_form(from.type, shape_);
    std::byte* to = slice.reserve();
    for_each_run(from, axis, trip, [&](std::size_t in_whole, std::size_t in_slice, std::size_t size) {
      copy_bytes({from.data + in_whole, size}, to + in_slice);
    });
  }

  void push(const slot& slice, std::size_t trip) {
    const tensor_view made = slice.view();
    if (trip == 0) {
      type_ = made.type;
      shape_.assign(made.shape.begin(), made.shape.end());
    }
    require(slice.has_form(type_, shape_), "one trip made ", type_, shape_, " and another ", made.type,
            made.shape);
    const std::size_t size = slice.bytes().size();
    if (stack_.bytes.size() < (trip + 1) * size) {
      const writable_bytes before = std::exchange(stack_, allocate_bytes(2 * (trip + 1) * size));
      copy_bytes(before.bytes.first(trip * size), stack_.bytes.data());
    }
    copy_bytes(slice.bytes(), stack_.bytes.data() + trip * size);
  }

  /// After at least one `push`.
  void stack(std::size_t trips, slot& whole) {
    const std::size_t axis = normalize_axis(axis_, shape_.size() + 1);
    const std::size_t slice_size = byte_size(type_, element_count(shape_));
    shape_.insert(shape_.begin() + to_int(axis), to_int(trips));
    whole.set_form(type_, shape_);
    std::byte* to = whole.reserve();
    for (std::size_t trip = 0; trip < trips; ++trip) {
      for_each_run(whole.view(), axis, trip,
                   [&](std::size_t in_whole, std::size_t in_slice, std::size_t size) {
                     copy_bytes(stack_.bytes.subspan(trip * slice_size + in_slice, size), to + in_whole);
                   });
    }
  }

 private:
  /// Visits the contiguous parts of one trip's slice, by their offsets and size in bytes.
  template <class Visit>
  void for_each_run(const tensor_view& whole, std::size_t axis, std::size_t trip, const Visit& visit) const {
    const axis_split parts = split_at(whole.shape, axis);
    const std::size_t size = byte_size(whole.type, parts.inner);
    const std::size_t place = backwards_ ? parts.extent - 1 - trip : trip;
    for (std::size_t row = 0; size > 0 && row < parts.outer; ++row)
      visit((row * parts.extent + place) * size, row * size, size);
  }

  std::int64_t axis_;
  bool backwards_;
  element_type type_ = element_type::unknown;
  extents shape_;  ///< Of a slice.
  writable_bytes stack_;
};

/// If, Loop and Scan on the executor's own slots. Results and carried values change hands without a copy, and
/// nothing is allocated once the sizes have been seen.
class control_step {
 public:
  static bool runs(const code::step& s) {
    return s.op->id == id_of<ops::if_else> || s.op->id == id_of<ops::loop> || s.op->id == id_of<ops::scan>;
  }

  control_step(const code::step& s, std::span<const slot* const> inputs, std::span<slot* const> outputs)
      : step_{&s}, inputs_{inputs.begin(), inputs.end()}, outputs_{outputs.begin(), outputs.end()} {
    if (s.op->id == id_of<ops::if_else>) return;
    const bool scans = s.op->id == id_of<ops::scan>;
    const std::size_t others =
        scans ? to_size(read_attribute<ops::scan, "num_scan_inputs">(s.attributes)) : 2;
    const std::size_t carried = inputs.size() - std::min(others, inputs.size());
    const auto entry = [&](std::string_view name, std::size_t index) {
      const ints* given = scans ? std::get_if<ints>(&s.attributes[s.op->attribute_index(name)]) : nullptr;
      return given != nullptr ? ops::detail::entry_or_zero(*given, index) : 0;
    };
    for (std::size_t i = 0; scans && carried + i < inputs.size(); ++i)
      cuts_.emplace_back(entry("scan_input_axes", i), entry("scan_input_directions", i) != 0);
    for (std::size_t i = 0; carried + i < outputs.size(); ++i)
      stacks_.emplace_back(entry("scan_output_axes", i), entry("scan_output_directions", i) != 0);
    carried_.resize(carried);
    for (slot& each : carried_) next_.push_back(&each);
  }
  control_step(const control_step&) = delete;
  control_step& operator=(const control_step&) = delete;
  ~control_step() = default;

  /// Returns false, having done nothing, where the operator's own kernel has to: for a loop without a trip,
  /// for slices that are not whole bytes, and to say what is wrong with a step.
  bool run(subgraph_host& host) {
    for (slot* output : outputs_) output->let_go();
    if (step_->op->id == id_of<ops::if_else>) return choose(host);
    return step_->op->id == id_of<ops::loop> ? loop(host) : scan(host);
  }

 private:
  static bool is_one(const slot* x, element_type type) {
    return x != nullptr && x->view().type == type && x->view().size() == 1;
  }
  static bool is_true(const slot& condition) { return condition.bytes()[0] != std::byte{}; }
  static bool has_whole_bytes(element_type type) { return bit_width(type) > 0 && bit_width(type) % 8 == 0; }

  [[nodiscard]] const slot* input(std::size_t index) const {
    return index < inputs_.size() ? inputs_[index] : nullptr;
  }

  bool choose(subgraph_host& host) {
    if (!is_one(input(0), element_type::boolean)) return false;
    const body taken = is_true(*inputs_[0]) ? read_attribute<ops::if_else, "then_branch">(step_->attributes)
                                            : read_attribute<ops::if_else, "else_branch">(step_->attributes);
    const code::function& branch = host.function(taken);
    if (!branch.parameters.empty() || branch.results.size() < outputs_.size()) return false;
    host.enter(taken);
    host.move_results(taken, 0, outputs_);
    return true;
  }

  bool loop(subgraph_host& host) {
    const body which = read_attribute<ops::loop, "body">(step_->attributes);
    const code::function& inner = host.function(which);
    const slot* limit = input(0);
    const slot* starts = input(1);
    if (limit != nullptr && !is_one(limit, element_type::int64)) return false;
    if (starts != nullptr && !(is_one(starts, element_type::boolean) && is_true(*starts))) return false;
    const std::int64_t most =
        limit != nullptr ? *limit->view().as<std::int64_t>() : std::numeric_limits<std::int64_t>::max();
    if (most <= 0 || !fits(host, inner, 2, 1)) return false;

    const auto give = [&](std::size_t index, const auto& scalar) {
      slot& parameter = host.value(inner.parameters[index]);
      parameter.set_form(element_type_of<std::remove_cvref_t<decltype(scalar)>>, {});
      parameter.point_at(reinterpret_cast<const std::byte*>(&scalar));
    };
    static constexpr bool goes_on = true;
    give(0, trip_);
    give(1, goes_on);
    iterate(host, which, 2, 1, [&] {
      const slot& condition = host.value(inner.results[0]);
      require(is_one(&condition, element_type::boolean), "the body's condition is not a single bool");
      return trip_ + 1 < most && is_true(condition);
    });
    return true;
  }

  bool scan(subgraph_host& host) {
    const body which = read_attribute<ops::scan, "body">(step_->attributes);
    if (cuts_.empty() ||
        to_int(cuts_.size()) != read_attribute<ops::scan, "num_scan_inputs">(step_->attributes) ||
        !fits(host, host.function(which), 0, 0))
      return false;
    const std::int64_t trips = cuts_[0].length(*inputs_[carried_.size()]);
    for (std::size_t i = 0; i < cuts_.size(); ++i) {
      const slot& whole = *inputs_[carried_.size() + i];
      if (trips == 0 || cuts_[i].length(whole) != trips || !has_whole_bytes(whole.view().type)) return false;
    }
    iterate(host, which, 0, 0, [&] { return trip_ + 1 < trips; });
    return true;
  }

  /// The carried values start at `first_input` among the inputs and the parameters, and at `first_result`.
  [[nodiscard]] bool fits(const subgraph_host& host, const code::function& inner, std::size_t first_input,
                          std::size_t first_result) const {
    if (inner.parameters.size() != first_input + carried_.size() + cuts_.size() ||
        outputs_.size() < carried_.size() || inner.results.size() < first_result + outputs_.size())
      return false;
    const auto is_plain = [&](code::value_id id) { return has_whole_bytes(host.value(id).declared_type()); };
    return std::all_of(inputs_.begin() + to_int(std::min(first_input, inputs_.size())), inputs_.end(),
                       [](const slot* x) { return x != nullptr; }) &&
           std::ranges::all_of(std::span{inner.results}.subspan(first_result), is_plain);
  }

  /// Makes one trip, and more while `goes_on` says so.
  void iterate(subgraph_host& host, body which, std::size_t first_input, std::size_t first_result,
               function_ref<bool()> goes_on) {
    const code::function& inner = host.function(which);
    const auto parameter = [&](std::size_t index) -> slot& {
      return host.value(inner.parameters[first_input + index]);
    };
    const std::size_t carried = carried_.size();
    for (std::size_t i = 0; i < carried; ++i) {
      const tensor_view start = inputs_[first_input + i]->view();
      parameter(i).set_form(start.type, start.shape);
      parameter(i).point_at(start.data);
    }
    trip_ = 0;
    for (bool more = true; more; ++trip_) {
      allow_cancelling();
      for (std::size_t i = 0; i < cuts_.size(); ++i)
        cuts_[i].cut(*inputs_[carried + i], to_size(trip_), parameter(carried + i));
      host.enter(which);
      more = goes_on();
      for (std::size_t i = 0; i < stacks_.size(); ++i)
        stacks_[i].push(host.value(inner.results[first_result + carried + i]), to_size(trip_));
      // A result may be another's parameter, so all are read before any is replaced.
      host.move_results(which, first_result, next_);
      for (std::size_t i = 0; i < carried; ++i) carried_[i].pass_to(more ? parameter(i) : *outputs_[i]);
    }
    for (std::size_t i = 0; i < carried; ++i) parameter(i).let_go();
    for (std::size_t i = 0; i < stacks_.size(); ++i) stacks_[i].stack(to_size(trip_), *outputs_[carried + i]);
  }

  const code::step* step_;
  std::vector<const slot*> inputs_;
  std::vector<slot*> outputs_;
  std::vector<sliced_axis> cuts_;
  std::vector<sliced_axis> stacks_;
  std::vector<slot> carried_;  ///< Between two trips.
  std::vector<slot*> next_;    ///< Their addresses.
  std::int64_t trip_ = 0;
};

}  // namespace graft::detail
