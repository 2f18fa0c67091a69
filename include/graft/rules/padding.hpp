#pragma once

#include <graft/ops/convolution.hpp>
#include <graft/ops/padding.hpp>
#include <graft/ops/pooling.hpp>
#include <graft/rules/detail/common.hpp>

#include <optional>

namespace graft::catalogue {
namespace detail {

inline constexpr auto amounts = constant<"amounts">;
inline constexpr auto fill = constant<"fill">;
inline constexpr auto pads = attr_value<"pads">;
inline constexpr auto kernel = attr_value<"kernel">;
inline constexpr auto counts_pads = attr_value<"counts_pads">;

/// A window's own padding plus that of a Pad, which has to grow the spatial axes and no others.
inline std::optional<ints> with_padding(ints own, const ints& added) {
  const std::size_t rank = added.size() / 2;
  if (rank < 3) return std::nullopt;
  own.resize(2 * (rank - 2));
  for (std::size_t i = 0; i < added.size(); ++i) {
    const std::size_t position = i % rank;
    if (added[i] < 0 || (position < 2 && added[i] != 0)) return std::nullopt;
    if (position >= 2) own[i / rank * (rank - 2) + position - 2] += added[i];
  }
  return own;
}

/// Runtimes refuse a pool whose window could lie wholly in the padding.
inline std::optional<ints> with_pool_padding(const ints& own, const ints& added, const ints& window_shape) {
  std::optional<ints> all = with_padding(own, added);
  for (std::size_t i = 0; all && i < all->size(); ++i) {
    if ((*all)[i] >= window_shape.at(i % window_shape.size())) return std::nullopt;
  }
  return all;
}

/// A Pad gives an empty axis elements, but a pool's own padding does not.
inline bool pads_no_empty_axis(const value_info& image, const ints& added) {
  const std::size_t rank = added.size() / 2;
  if (image.rank() != rank) return false;
  for (std::size_t i = 0; i < rank; ++i) {
    if ((added[i] > 0 || added[rank + i] > 0) && !ops::detail::at_least((*image.shape)[i], 1)) return false;
  }
  return true;
}

inline bool averages_over_padding(const ints& own, bool counted) {
  return counted || own == ints(own.size(), 0);
}

/// A window that is larger than the padded image counts its excess along with the padding.
inline bool counts_no_more(bool counted, const value_info& image, const ints& added,
                           const ints& window_shape) {
  const std::size_t rank = added.size() / 2;
  if (counted) return true;
  if (rank != window_shape.size() + 2) return false;
  for (std::size_t i = 2; i < rank; ++i) {
    const std::int64_t needed = window_shape[i - 2] - added[i] - added[rank + i];
    if (needed > 1 && (image.rank() != rank || !ops::detail::at_least((*image.shape)[i], needed)))
      return false;
  }
  return true;
}

inline bool is_all_finite(const tensor& t) {
  return every(t, [](double e) { return is_finite(e); });
}
inline bool is_minus_infinity(const tensor& t) {
  return every(t, [](double e) { return e < 0 && !is_finite(e); });
}

inline constexpr auto zero_padded = pad(x, amounts, optional(lit<0>));
inline constexpr auto strides = attr<"strides"> = attr_value<"strides">;
inline constexpr auto window_shape = attr<"kernel_shape"> = kernel;
inline constexpr auto pool_pads = attr<"pads"> = apply<with_pool_padding>(pads, amounts, kernel);

/// A kernel may skip its own padding, whereas a zero times an infinite weight is NaN.
inline constexpr auto fold_pad_into_conv =
    rule<"fold_pad_into_conv">(
        conv(zero_padded, w, rest, attr<"pads"> = pads, attr<"auto_pad"> = word<"NOTSET">, others),
        conv(x, w, rest, attr<"pads"> = apply<with_padding>(pads, amounts), others))
        .when<is_all_finite>(w);

inline constexpr auto fold_pad_into_average_pool =
    rule<"fold_pad_into_average_pool">(
        average_pool(zero_padded, window_shape, strides, attr<"pads"> = pads,
                     attr<"count_include_pad"> = counts_pads),
        average_pool(x, window_shape, strides, pool_pads, attr<"count_include_pad"> = lit<true>))
        .when<averages_over_padding>(pads, counts_pads)
        .when<pads_no_empty_axis>(x, amounts)
        .when<counts_no_more>(counts_pads, x, amounts, kernel);

/// MaxPool ignores its own padding, whereas a zero would win over negative inputs.
inline constexpr auto fold_pad_into_max_pool =
    rule<"fold_pad_into_max_pool">(
        max_pool(pad(x, amounts, fill), window_shape, strides, attr<"pads"> = pads),
        max_pool(x, window_shape, strides, pool_pads))
        .when<is_minus_infinity>(fill)
        .when<pads_no_empty_axis>(x, amounts)
        .example(x = shaped<1, 2, 5, 4>, amounts = list<0, 0, 1, 0, 0, 0, 2, 1>,
                 fill = lit<-std::numeric_limits<double>::infinity()>, kernel = list<3, 3>);

inline constexpr auto padding_rules =
    rules(fold_pad_into_conv, fold_pad_into_average_pool, fold_pad_into_max_pool);

}  // namespace detail

using detail::padding_rules;

}  // namespace graft::catalogue
