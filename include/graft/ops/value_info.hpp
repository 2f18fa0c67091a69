#pragma once

#include <graft/core/symbolic_shape.hpp>
#include <graft/core/tensor.hpp>

#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace graft {

/// What is known of a value without running the model.
struct value_info {
  /// Shape arithmetic is short; longer tensors are data and are not followed.
  static constexpr std::size_t longest_followed = 64;

  element_type type = element_type::unknown;
  std::optional<symbolic_shape> shape = std::nullopt;
  /// The elements of a short integer or boolean tensor, row-major, as far as shape arithmetic tells them.
  std::optional<std::vector<dim>> contents = std::nullopt;
  tensor constant = {};

  [[gnu::noinline]] static value_info of(tensor value) {
    return {value.type(), to_symbolic(value.shape()), std::nullopt, std::move(value)};
  }

  [[nodiscard]] std::optional<std::size_t> rank() const {
    return shape ? std::optional{shape->size()} : std::nullopt;
  }

  /// The shape, if all of it is numbers.
  [[nodiscard]] std::optional<extents> fixed_shape() const {
    return shape ? to_extents(*shape) : std::nullopt;
  }

  /// The elements of a short integer or boolean tensor of fixed shape, with unknown dims where nothing is
  /// known.
  [[nodiscard, gnu::noinline]] std::optional<std::vector<dim>> followed() const {
    if (contents || !((types::integers - element_type::uint64) | types::boolean).contains(type))
      return contents;
    const dim count = shape ? product(*shape) : dim{};
    if (!count.is_number() || to_size(count.number()) > longest_followed) return std::nullopt;
    return constant ? to_symbolic(constant.values<std::int64_t>())
                    : std::vector<dim>(to_size(count.number()));
  }

  /// All the elements of an integer tensor, if they are known.
  [[nodiscard, gnu::noinline]] std::optional<ints> integers() const {
    if (constant) return constant.to_vector<std::int64_t>();
    return contents ? to_extents(*contents) : std::nullopt;
  }

  friend std::string to_string(const value_info& info) {
    return info.shape ? text(info.type, *info.shape) : text(info.type, "[...]");
  }
};

}  // namespace graft
