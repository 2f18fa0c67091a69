#pragma once

#include <graft/core/samples.hpp>
#include <graft/data/detail/convert.hpp>
#include <graft/data/sample_options.hpp>
#include <graft/ir/interface.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

namespace graft::data::detail {

inline bool is_carried(const interface_port& port, const sample_options& options) {
  return std::any_of(options.carries.begin(), options.carries.end(),
                     [&](const carry& c) { return c.input == port.name; });
}

inline tensor convert_for(const interface_port& port, const tensor& array) {
  if (port.type == element_type::unknown) return array;
  try {
    require(is_convertible(array.type(), port.type), "it must be ", port.type, ", not ", array.type());
    return convert_checked(array, port.type);
  } catch (const error& e) {
    throw error{text("the input '", port.name, "': ", e.cause())}.of_kind(fault::samples);
  }
}

/// Divides the arrays of one file into runs. Each array bears the name of one of `ports`.
class file_runs {
 public:
  file_runs() = default;

  file_runs(const named_tensors& arrays, std::span<const interface_port> ports,
            const sample_options& options) {
    name_index by_name{ports};
    for (const named_tensor& array : arrays) {
      const interface_port& port = *by_name.find(array.name, columns_.size());
      tensor value = without_scalar_axis(array.value, port);
      const bool extra_axis = port.shape && value.rank() == port.shape->size() + 1 && is_divisible(value);
      columns_.push_back({&port, std::move(value), extra_axis});
      stacked_ = stacked_ || extra_axis;
    }
    add_missing_batch_axes();
    if (!stacked_) choose_cut(options);
    measure_length();
    for (const column& each : columns_) check_fit(each);
  }

  [[nodiscard]] std::size_t count() const { return to_size(ceil_divide(length_, step_)); }

  [[nodiscard]] sample at(std::size_t run) const {
    const std::int64_t first = to_int(run) * step_;
    const std::int64_t rows = std::min(step_, length_ - first);
    sample found{.inputs = {}, .stacked = stacked_};
    for (const column& each : columns_) {
      if (each.divided && !stacked_) found.rows = rows;
      const tensor part = each.divided ? slice(each, first, rows) : each.array;
      found.inputs.push_back({each.port->name, convert_for(*each.port, part)});
    }
    return found;
  }

 private:
  struct column {
    const interface_port* port;
    tensor array;
    bool divided;

    [[nodiscard]] std::int64_t length() const { return array.shape()[0]; }
    [[nodiscard]] dim leading_dim() const {
      return port->shape && !port->shape->empty() ? port->shape->front() : dim{};
    }
    [[nodiscard]] bool lacks_an_axis() const {
      return port->shape && array.rank() + 1 == port->shape->size();
    }
  };

  static bool is_divisible(const tensor& array) { return array.rank() > 0 && bit_width(array.type()) >= 8; }

  /// People save a scalar as shape [1], and so several of them as [n, 1].
  static tensor without_scalar_axis(const tensor& array, const interface_port& port) {
    extents shape = array.shape();
    if (!port.shape || !port.shape->empty() || shape.empty() || shape.size() > 2 || shape.back() != 1)
      return array;
    shape.pop_back();
    return array.reshaped(std::move(shape));
  }

  /// An array that lacks only its input's first axis is one sample. Beside arrays of several samples it might
  /// as well lack another axis, so there the input must fix its first at 1.
  void add_missing_batch_axes() {
    const bool several = std::any_of(columns_.begin(), columns_.end(), [](const column& each) {
      if (each.array.rank() == 0 || each.lacks_an_axis() || each.length() <= 1) return false;
      return each.divided || !same(each.leading_dim(), each.length());
    });
    for (column& each : columns_) {
      if (!each.lacks_an_axis() || (several && !same(each.leading_dim(), 1))) continue;
      extents shape = each.array.shape();
      shape.insert(shape.begin(), 1);
      if (each.port->admits(shape)) each.array = each.array.reshaped(std::move(shape));
    }
  }

  void choose_cut(const sample_options& options) {
    std::vector<column*> candidates;
    for (column& each : columns_) {
      const bool same_rank = !each.port->shape || each.port->shape->size() == each.array.rank();
      if (!same_rank || !is_divisible(each.array) || is_carried(*each.port, options)) continue;
      if (each.length() == 0 && each.port->admits(each.array.shape()))
        continue;  // An empty input, as of no boxes.
      if (!same(each.leading_dim(), each.length())) candidates.push_back(&each);
    }
    std::int64_t step = to_int(std::min(options.batch, std::size_t{1} << 62U));
    bool one_name = options.calibration;
    dim batch;
    for (const column* each : candidates) {
      const dim leading = each->leading_dim();
      if (step == 0 && leading.is_number() && leading.number() < each->length()) step = leading.number();
      if (batch.is_unknown()) batch = leading;
      const bool has_unnamed_rows = leading.is_unknown() && each->port->shape && each->array.rank() > 1;
      // Each axis is a size of its own, so they are compared as they are spelled.
      const bool is_batch = !leading.is_unknown() && to_string(leading) == to_string(batch);
      one_name = one_name && (has_unnamed_rows || is_batch) && !leading.is_number() &&
                 each->length() == candidates[0]->length();
    }
    if (step == 0 && one_name) step = 1;
    if (step <= 0 || candidates.empty()) return;
    step_ = step;
    for (column* each : candidates) each->divided = true;
  }

  void measure_length() {
    const column* first = nullptr;
    bool has_elements = false;
    for (const column& each : columns_) {
      if (!each.divided) continue;
      if (first == nullptr) first = &each;
      length_ = first->length();
      require(each.length() == length_, "the arrays differ in their number of samples: '", first->port->name,
              "' is ", first->array, " for ", *first->port, ", and '", each.port->name, "' is ", each.array,
              " for ", *each.port);
      has_elements = has_elements || each.array.size() > 0;
    }
    // The file bounds the number of samples, unless they take no bytes.
    require_within_limit(has_elements || first == nullptr || to_size(length_) <= limits::empty_samples,
                         "the arrays hold ", length_, " empty samples, and the limit is ",
                         limits::empty_samples);
  }

  [[nodiscard]] extents shape_of(const column& each, std::int64_t rows) const {
    extents shape = each.array.shape();
    if (each.divided && stacked_) shape.erase(shape.begin());
    if (each.divided && !stacked_) shape[0] = rows;
    return shape;
  }

  void check_fit(const column& each) const {
    const interface_port& port = *each.port;
    const bool typed = port.type == element_type::unknown || is_convertible(each.array.type(), port.type);
    require(typed && port.admits(shape_of(each, std::min(step_, length_))), "the input '", port.name,
            "' must be ", port, ", but the array is ", each.array,
            each.divided && !stacked_ ? text(", cut into batches of ", step_) : "");
    require(length_ % step_ == 0 || port.admits(shape_of(each, length_ % step_)), "the input '", port.name,
            "' must be ", port, ", but the array is ", each.array, ", which does not divide into batches of ",
            step_);
  }

  [[nodiscard]] tensor slice(const column& each, std::int64_t first, std::int64_t rows) const {
    const std::size_t row_bytes = each.array.bytes().size() / to_size(length_);
    return {each.array.type(), shape_of(each, rows),
            each.array.storage().slice(to_size(first) * row_bytes, to_size(rows) * row_bytes)};
  }

  std::vector<column> columns_;
  bool stacked_ = false;
  std::int64_t length_ = 1;  ///< Of axis 0 of the divided arrays.
  std::int64_t step_ = 1;
};

}  // namespace graft::data::detail
