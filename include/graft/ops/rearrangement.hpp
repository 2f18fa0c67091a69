#pragma once

#include <graft/ops/detail/copying.hpp>
#include <graft/ops/detail/type_history.hpp>
#include <graft/ops/signature.hpp>

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>

namespace graft::ops {
namespace detail {
constexpr auto blockwise(std::string_view name) {
  return standard(name)
      .inputs(port("input", "T"))
      .outputs(port("output", "T"))
      .types(any_unpacked())
      .attributes(required_attribute<std::int64_t>("blocksize"))
      .traits(trait::moves_data);
}

inline dim whole_blocks(const dim& extent, std::int64_t size) {
  require(!extent.is_number() || extent.number() % size == 0, "the extent ", extent, " is no multiple of ",
          size);
  return extent / size;
}

inline std::int64_t checked_block(std::int64_t size) {
  require(size > 0, "blocksize must be positive, but is ", size);
  return size;
}
}  // namespace detail

struct depth_to_space {
  static constexpr auto signature =
      detail::blockwise("DepthToSpace")
          .attributes(attribute<std::string>("mode", "DCR").among("DCR|CRD").since(11));

  static void infer(inference<depth_to_space> op) {
    const symbolic_shape& x = op.shape(0, 4);
    const std::int64_t block = detail::checked_block(op[attr<"blocksize">]);
    op.output().shape = symbolic_shape{x[0], detail::whole_blocks(x[1], checked_multiply(block, block)),
                                       x[2] * block, x[3] * block};
  }

  static detail::strided_view view(const extents& x, std::int64_t block, std::string_view mode) {
    const std::int64_t depth = x[1] / (block * block);
    return mode == "DCR" ? detail::permuted_view({x[0], block, block, depth, x[2], x[3]}, {0, 3, 4, 1, 5, 2})
                         : detail::permuted_view({x[0], depth, block, block, x[2], x[3]}, {0, 1, 4, 2, 5, 3});
  }

  static void compute(call<depth_to_space> op) {
    detail::write_view(op, view(op.shape(0), op[attr<"blocksize">], op[attr<"mode">]));
  }
};

struct space_to_depth {
  static constexpr auto signature =
      detail::blockwise("SpaceToDepth")
          .attributes(attribute<std::string>("mode", "DCR").among("DCR|CRD").since(28));

  static void infer(inference<space_to_depth> op) {
    const symbolic_shape& x = op.shape(0, 4);
    const std::int64_t block = detail::checked_block(op[attr<"blocksize">]);
    op.output().shape = symbolic_shape{x[0], x[1] * checked_multiply(block, block),
                                       detail::whole_blocks(x[2], block), detail::whole_blocks(x[3], block)};
  }

  static detail::strided_view view(const extents& x, std::int64_t block, std::string_view mode) {
    return detail::permuted_view({x[0], x[1], x[2] / block, block, x[3] / block, block},
                                 mode == "DCR" ? ints{0, 3, 5, 1, 2, 4} : ints{0, 1, 3, 5, 2, 4});
  }

  static void compute(call<space_to_depth> op) {
    detail::write_view(op, view(op.shape(0), op[attr<"blocksize">], op[attr<"mode">]));
  }
};

struct trilu {
  static constexpr auto signature = standard("Trilu")
                                        .since(14)
                                        .inputs(port("input", "T"), port("k", types::int64).optional())
                                        .outputs(port("output", "T"))
                                        .types(detail::any_unpacked())
                                        .attributes(attribute<bool>("upper", true))
                                        .traits(trait::injective);

  static void infer(const node_inference& op) {
    require(op.shape(0).size() >= 2, "expected matrices, found shape ", op.shape(0));
    if (op.has_input(1)) detail::lone_value(op, 1);
    op.output().shape = op.shape(0);
  }

  static void compute(call<trilu> op) {
    const tensor& x = op.input(0);
    const std::int64_t rows = x.shape()[x.rank() - 2];
    const std::int64_t columns = x.shape().back();
    const std::int64_t k = std::clamp(op.has_input(1) ? op.read<std::int64_t>(1)[0] : 0, -rows, columns);
    const bool upper = op[attr<"upper">];
    const std::int64_t size = to_int(detail::element_size(x));
    std::byte* out = op.write_as(0, x.type()).data();
    std::copy(x.bytes().begin(), x.bytes().end(), out);
    for (std::int64_t r = 0; r < to_int(x.size()) / columns; ++r, out += columns * size) {
      std::byte* edge = out + std::clamp<std::int64_t>(r % rows + k + (upper ? 0 : 1), 0, columns) * size;
      std::fill(upper ? out : edge, upper ? edge : out + columns * size, std::byte{0});
    }
  }
};

struct reverse_sequence {
  static constexpr auto signature =
      standard("ReverseSequence")
          .since(10)
          .inputs(port("input", "T"), port("sequence_lens", types::int64))
          .outputs(port("Y", "T"))
          .types(detail::any_unpacked(28))
          .attributes(attribute<std::int64_t>("batch_axis", 1), attribute<std::int64_t>("time_axis", 0))
          .traits(trait::moves_data);

  static void infer(inference<reverse_sequence> op) {
    const std::int64_t batch_axis = op[attr<"batch_axis">];
    require((batch_axis == 0 || batch_axis == 1) && op[attr<"time_axis">] == 1 - batch_axis,
            "of batch_axis and time_axis, one must be 0 and the other 1");
    const symbolic_shape& x = op.shape(0);
    require(x.size() >= 2 && !differ(x[to_size(batch_axis)], op.shape(1, 1)[0]), "lengths of shape ",
            op.shape(1), " do not fit ", x);
    op.output().shape = x;
  }

  static void compute(call<reverse_sequence> op) {
    const tensor& x = op.input(0);
    const bool time_first = op[attr<"time_axis">] == 0;
    const std::int64_t steps = x.shape()[time_first ? 0 : 1];
    const std::span<const std::int64_t> lengths = op.read<std::int64_t>(1);
    ints positions(lengths.size() * to_size(steps));
    for (std::size_t b = 0; b < lengths.size(); ++b) {
      require(lengths[b] >= 0 && lengths[b] <= steps, "the length ", lengths[b], " is out of range for ",
              steps, " steps");
      const auto place = [&](std::int64_t t) {
        return time_first ? t * to_int(lengths.size()) + to_int(b) : to_int(b) * steps + t;
      };
      for (std::int64_t t = 0; t < steps; ++t)
        positions[to_size(place(t))] = place(t < lengths[b] ? lengths[b] - 1 - t : t);
    }
    detail::take_slices(x, {1, positions.size(), x.size() / positions.size()}, positions,
                        op.write_as(0, x.type()));
  }
};

using rearrangement_family = family<depth_to_space, space_to_depth, trilu, reverse_sequence>;

}  // namespace graft::ops
