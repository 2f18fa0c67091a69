#pragma once

#include <graft/core/thread_pool.hpp>
#include <graft/ops/call.hpp>
#include <graft/ops/detail/gguf_blocks.hpp>
#include <graft/ops/detail/shape_arithmetic.hpp>
#include <graft/ops/detail/shape_checks.hpp>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>

// Codes of a few bits, in bytes or words.
namespace graft::ops {
namespace detail {

inline constexpr type_set storage_words{element_type::uint8, element_type::uint32};

constexpr auto packing(std::string_view name) {
  return standard(name).since(29).attributes(
      attribute<std::int64_t>("axis", -1), optional_attribute<std::int64_t>("bits"),
      optional_attribute<std::int64_t>("group_size"), optional_attribute<std::int64_t>("radix"));
}

/// A group of codes is the digits of one number, and the numbers of a row follow each other bit by bit.
struct code_groups {
  std::uint64_t radix = 0;
  std::size_t size = 1;
  std::uint64_t count = 1;  ///< Of the numbers that a group can be.

  template <class Op>
  static code_groups of(std::span<const attribute_value> slots) {
    const std::optional<std::int64_t> bits = read_attribute<Op, "bits">(slots);
    const std::optional<std::int64_t> base = read_attribute<Op, "radix">(slots);
    const std::optional<std::int64_t> digits = read_attribute<Op, "group_size">(slots);
    require(bits ? !base && !digits : base && digits, "give either bits, or both radix and group_size");
    require(bits.value_or(1) >= 1 && bits.value_or(1) <= 8, "bits must be 1 to 8, but is ", bits.value_or(1));
    const std::int64_t chosen = base.value_or(std::int64_t{1} << bits.value_or(0));
    require(chosen >= 2 && chosen <= 256, "radix must be 2 to 256, but is ", chosen);
    require(digits.value_or(1) >= 1, "group_size must be positive, but is ", digits.value_or(1));
    code_groups groups{static_cast<std::uint64_t>(chosen), to_size(digits.value_or(1))};
    for (std::size_t digit = 0; digit < groups.size; ++digit, groups.count *= groups.radix) {
      require(groups.count <= std::numeric_limits<std::uint64_t>::max() / 2 / groups.radix, groups.size,
              " codes of radix ", chosen, " do not fit 63 bits");
    }
    return groups;
  }

  [[nodiscard]] std::size_t bits() const { return 64 - to_size(std::countl_zero(count - 1)); }

  [[nodiscard]] dim words(const dim& codes, element_type word) const {
    return divide_up(extent_product(divide_up(codes, to_int(size)), bits()), to_int(bit_width(word)));
  }
};

/// Where a row along an axis has its elements.
struct axis_row {
  std::size_t first;
  std::size_t step;

  axis_row(const axis_split& along, std::size_t row)
      : first{row / along.inner * along.extent * along.inner + row % along.inner}, step{along.inner} {}
  std::size_t operator[](std::size_t index) const { return first + index * step; }
};

}  // namespace detail

struct pack {
  static constexpr auto signature =
      detail::packing("Pack")
          .inputs(port("X", element_type::uint8))
          .outputs(port("Y", detail::storage_words))
          .attributes(attribute<element_type>("output_type", element_type::uint8));

  static void infer(inference<pack> op) {
    const element_type word = op.output().type = op[attr<"output_type">];
    require(detail::storage_words.contains(word), "output_type must be uint8 or uint32, but is ", word);
    symbolic_shape& y = op.output().shape.emplace(op.shape(0));
    dim& extent = y[normalize_axis(op[attr<"axis">], y.size())];
    extent = detail::code_groups::of<pack>(op.attributes()).words(extent, word);
  }

  static void compute(call<pack> op) {
    const auto groups = detail::code_groups::of<pack>(op.attributes());
    const std::size_t axis = normalize_axis(op[attr<"axis">], op.input(0).rank());
    const axis_split from = split_at(op.shape(0), axis);
    const axis_split to = split_at(op.output_shape(), axis);
    const std::size_t width = bit_width(op.output_type());
    const std::span<const std::uint8_t> x = op.read<std::uint8_t>(0);
    const std::span<std::uint32_t> y = op.write<std::uint32_t>();
    std::fill(y.begin(), y.end(), 0U);
    for (std::size_t row = 0; row < from.outer * from.inner; ++row) {
      const detail::axis_row codes{from, row};
      const detail::axis_row words{to, row};
      for (std::size_t first = 0, place = 0; first < from.extent; first += groups.size) {
        std::uint64_t number = 0;
        for (std::size_t i = std::min(first + groups.size, from.extent); i-- > first;) {
          require(x[codes[i]] < groups.radix, "the code ", +x[codes[i]], " is not below ", groups.radix);
          number = number * groups.radix + x[codes[i]];
        }
        for (std::size_t bit = 0; bit < groups.bits(); ++bit, ++place)
          y[words[place / width]] |= static_cast<std::uint32_t>(number >> bit & 1U) << (place % width);
      }
    }
  }
};

struct unpack {
  static constexpr auto signature = detail::packing("Unpack")
                                        .inputs(port("X", detail::storage_words), port("count", types::int64))
                                        .outputs(port("Y", element_type::uint8))
                                        .traits(trait::never_folded);

  static void infer(inference<unpack> op) {
    const auto groups = detail::code_groups::of<unpack>(op.attributes());
    const dim count = detail::lone_value(op, 1);
    symbolic_shape& y = op.output().shape.emplace(op.shape(0));
    dim& extent = y[normalize_axis(op[attr<"axis">], y.size())];
    detail::checked_extent(count);
    if (op.input(0).type != element_type::unknown) {
      const dim needed = groups.words(count, op.input(0).type);
      require(!differ(extent, needed), count, " codes take ", needed, " words, but the input has ", extent);
    }
    extent = count;
  }

  static void compute(call<unpack> op) {
    const auto groups = detail::code_groups::of<unpack>(op.attributes());
    const std::size_t axis = normalize_axis(op[attr<"axis">], op.input(0).rank());
    const axis_split from = split_at(op.shape(0), axis);
    const axis_split to = split_at(op.output_shape(), axis);
    const std::size_t width = bit_width(op.input(0).type());
    const std::span<const std::uint32_t> x = op.read<std::uint32_t>(0);
    const std::span<std::uint8_t> y = op.write<std::uint8_t>();
    for (std::size_t row = 0; row < to.outer * to.inner; ++row) {
      const detail::axis_row words{from, row};
      const detail::axis_row codes{to, row};
      for (std::size_t first = 0, place = 0; first < to.extent; first += groups.size) {
        std::uint64_t number = 0;
        for (std::size_t bit = 0; bit < groups.bits(); ++bit, ++place)
          number |= std::uint64_t{x[words[place / width]] >> (place % width) & 1U} << bit;
        require(number < groups.count, number, " is no group of ", groups.size, " codes of radix ",
                groups.radix);
        for (std::size_t i = first; i < std::min(first + groups.size, to.extent); ++i, number /= groups.radix)
          y[codes[i]] = static_cast<std::uint8_t>(number % groups.radix);
      }
    }
  }
};

struct dequantize_packed {
  static constexpr auto signature =
      standard("DequantizePacked")
          .since(29)
          .inputs(port("x", element_type::uint8))
          .outputs(port("y", types::floats))
          .attributes(required_attribute<std::string>("format"),
                      attribute<element_type>("output_dtype", element_type::float32),
                      required_attribute<ints>("shape"))
          .traits(trait::never_folded | trait::unranked);

  static void infer(inference<dequantize_packed> op) {
    const detail::gguf::format& format = detail::gguf::format_named(op[attr<"format">]);
    const extents shape = op[attr<"shape">];
    const element_type type = op[attr<"output_dtype">];
    require(is_float(type), "the output_dtype ", type, " is not a float type");
    const std::size_t blocks = element_count(shape) / format.elements;
    require(!shape.empty() && to_size(shape.back()) % format.elements == 0, "the rows of shape ", shape,
            " are not whole blocks of ", format.elements);
    detail::expect_shape(op, 0, {checked_multiply(to_int(blocks), to_int(format.bytes))});
    op.output() = {type, to_symbolic(shape)};
  }

  static void compute(call<dequantize_packed> op) {
    const detail::gguf::format& format = detail::gguf::format_named(op[attr<"format">]);
    require(format.element != nullptr, "Graft lacks the codebook of the format '", format.name, '\'');
    const std::span<const std::uint8_t> x = op.read<std::uint8_t>(0);
    const std::span<float> y = op.write<float>();
    constexpr std::size_t share = std::size_t{1} << 16U;  // Whole blocks, in any format.
    op.host().pool().for_each((y.size() + share - 1) / share, [&](std::size_t part) {
      for (std::size_t at = part * share; at < std::min(y.size(), (part + 1) * share);
           at += format.elements) {
        const detail::gguf::block block{&x[at / format.elements * format.bytes]};
        for (std::size_t i = 0; i < format.elements; ++i) y[at + i] = format.element(block, i);
      }
    });
  }
};

using packing_family = family<pack, unpack, dequantize_packed>;

}  // namespace graft::ops
