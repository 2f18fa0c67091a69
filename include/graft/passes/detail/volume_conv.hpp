#pragma once

#include <graft/ops/arithmetic.hpp>
#include <graft/ops/convolution.hpp>
#include <graft/ops/invoke.hpp>
#include <graft/ops/movement.hpp>
#include <graft/ops/padding.hpp>
#include <graft/ops/reshaping.hpp>
#include <graft/rules/detail/common.hpp>

#include <cstdint>
#include <limits>
#include <vector>

namespace graft::catalogue::detail::layout {

/// A convolution over three axes is one over two. Each plane of the output is an image, whose input has the
/// channels of all the planes under the filter.
inline ir::value* plane_by_plane(rewriter& builder, ir::value* volumes, const tensor& filters,
                                 ir::value* bias, const ints& strides, const ints& dilations,
                                 const ints& pads) {
  const extents& shape = filters.shape();
  if (shape.size() != 5 || filters.size() == 0 || pads.size() != 6) return nullptr;
  const auto list = [&](const ints& numbers) { return builder.constant(tensor::list(numbers)); };
  const auto transposed = [&](ir::value* v, const ints& order) {
    return builder.add<ops::transpose>({v}, attr<"perm"> = order);
  };
  const auto sizes = [&](ir::value* v, std::int64_t start, std::int64_t end) {
    return builder.add<ops::shape_of>({v}, attr<"start"> = start, attr<"end"> = end);
  };
  const auto reshaped = [&](ir::value* v, ir::value* front, ir::value* back) {
    return builder.add<ops::reshape>({v, builder.add<ops::concat>({front, back}, attr<"axis"> = 0)},
                                     attr<"allowzero"> = true);
  };

  ir::value* planes = transposed(volumes, {0, 2, 3, 4, 1});
  if (pads[0] + pads[3] > 0)
    planes = builder.add<ops::pad>({planes, list({pads[0], pads[3]}), nullptr, list({1})});
  std::vector<ir::value*> under;
  for (std::int64_t tap = 0; tap < shape[2]; ++tap) {
    const std::int64_t after = (shape[2] - 1 - tap) * dilations[0];
    under.push_back(
        builder.add<ops::slice>({planes, list({tap * dilations[0]}),
                                 list({after > 0 ? -after : std::numeric_limits<std::int64_t>::max()}),
                                 list({1}), list({strides[0]})}));
  }
  ir::value* stacked = builder.add<ops::concat>(under, attr<"axis"> = 4);
  ir::value* images = reshaped(stacked, builder.add<ops::mul>({sizes(stacked, 0, 1), sizes(stacked, 1, 2)}),
                               sizes(stacked, 2, 5));
  const tensor flat = evaluate<ops::transpose>({filters}, attr<"perm"> = ints{0, 2, 1, 3, 4})
                          .reshaped({shape[0], shape[2] * shape[1], shape[3], shape[4]});
  ir::value* sums = builder.add<ops::conv>({transposed(images, {0, 3, 1, 2}), builder.constant(flat), bias},
                                           attr<"strides"> = ints{strides[1], strides[2]},
                                           attr<"dilations"> = ints{dilations[1], dilations[2]},
                                           attr<"pads"> = ints{pads[1], pads[2], pads[4], pads[5]});
  // The layout pass cancels the Transposes around the convolution.
  sums = transposed(sums, {0, 2, 3, 1});
  return transposed(reshaped(sums, sizes(stacked, 0, 2), sizes(sums, 1, 4)), {0, 4, 1, 2, 3});
}

inline constexpr auto volume_conv_by_planes =
    rule<"volume_conv_by_planes">(
        conv(x32.of_rank<5>(), w, optional(z), attr<"strides"> = attr_value<"strides">,
             attr<"dilations"> = attr_value<"dilations">, attr<"pads"> = attr_value<"pads">),
        apply<plane_by_plane>(x, w, z, attr_value<"strides">, attr_value<"dilations">, attr_value<"pads">))
        .approximate()
        .example(x = shaped<2, 3, 5, 4, 4>, w = shaped<2, 3, 2, 3, 1>);

}  // namespace graft::catalogue::detail::layout
