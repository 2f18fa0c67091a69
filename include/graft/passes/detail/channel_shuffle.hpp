#pragma once

#include <graft/ops/convolution.hpp>
#include <graft/ops/indexing.hpp>
#include <graft/ops/invoke.hpp>
#include <graft/ops/movement.hpp>
#include <graft/ops/reshaping.hpp>
#include <graft/rules/transpose.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

// A channel shuffle is a Gather. Its order is put off, through Slices and Concats, until the weights of a
// convolution can take it. What is left picks runs of channels in their own order, as a Slice would.
namespace graft::catalogue::detail::layout {

inline constexpr auto picked = constant<"picked">.of<types::int64>().of_rank<1>();
inline constexpr auto along_channels = attr<"axis"> = lit<1>;
inline constexpr auto picked_channels =
    shared(gather(x32.shaped<any, any, any, any>(), picked, along_channels));

inline tensor shuffled_order(std::int64_t groups, std::int64_t size) {
  ints order;
  for (std::int64_t i = 0; i < groups * size; ++i) order.push_back(i % groups * size + i / groups);
  return tensor::list(order);
}

inline constexpr auto recognize_channel_shuffle =
    rule<"recognize_channel_shuffle">(
        result = reshape(transpose(value<"grouped">.shaped<"n", "groups", "size", "h", "w">() =
                                       reshape(x32.shaped<"n", any, "h", "w">(), y, other_attributes<"how">),
                                   attr<"perm"> = list<0, 2, 1, 3, 4>),
                         z, others),
        gather(x, apply<shuffled_order>(extent<"groups">, extent<"size">), along_channels))
        .when<same_shape>(x, result)
        .example(x = shaped<2, 6, 1, 3>, y = list<2, 2, 3, 1, 3>, z = list<2, 6, 1, 3>);

inline bool is_shuffled(const ints& channels) {
  return !is_in_order(channels) && std::ranges::min(channels) >= 0;
}

inline tensor in_order(ints channels) {
  std::ranges::sort(channels);
  return tensor::list(channels);
}

/// Where each of the sorted channels was.
inline tensor sorting_order(const ints& channels) {
  ints order = ops::detail::first_integers(channels.size());
  std::ranges::stable_sort(order, {}, [&](std::int64_t i) { return channels[to_size(i)]; });
  return tensor::list(order);
}

/// Undoes the sorting, and keeps `more` channels after those.
inline tensor unsorting_order(const ints& channels, std::int64_t more) {
  ints order = sorting_order(sorting_order(channels).to_vector<std::int64_t>()).to_vector<std::int64_t>();
  for (; more > 0; --more) order.push_back(to_int(order.size()));
  return tensor::list(order);
}

inline bool picks_all(const ints& channels, std::int64_t count) {
  return to_int(channels.size()) == count && channels == ops::detail::first_integers(channels.size());
}

inline constexpr auto sorted_channels = gather(x, apply<in_order>(picked), along_channels);
inline constexpr auto filter_count = attr_value<"filter_count">;

inline bool has_one_filter_each(const tensor& filters, std::int64_t groups) {
  return filters.rank() == 4 && filters.shape()[0] == groups && filters.shape()[1] == 1;
}

inline ir::value* reordered(rewriter& builder, const tensor& given, const tensor& order) {
  return builder.constant(given ? evaluate<ops::gather>({given, order})
                                : tensor::of({to_int(order.size())}, floats(order.size())));
}

template <fixed_string Name>
constexpr auto putting_off(term auto before, term auto after, auto... pins) {
  return rule<Name>(before, after)
      .template when<is_shuffled>(picked)
      .example(x = shaped<2, 4, 3, 3>, picked = list<3, 0, 2>, pins...);
}

inline constexpr auto channel_shuffle_rules = rules(
    recognize_channel_shuffle,
    rule<"merge_channel_gathers">(gather(picked_channels, c.of_rank<1>(), along_channels),
                                  gather(x, gather(picked, c), along_channels))
        .example(x = shaped<2, 4, 3, 3>, picked = list<3, 0, 2>, c = list<2, 1>),
    rule<"remove_idle_channel_gather">(gather(x32.shaped<any, "c", any, any>(), picked, along_channels), x)
        .when<picks_all>(picked, extent<"c">)
        .example(x = shaped<1, 3, 2, 2>, picked = list<0, 1, 2>),
    putting_off<"slice_shuffled_channels">(slice(picked_channels, a, b, list<1>, optional(c)),
                                           gather(x, slice(picked, a, b, list<0>, c), along_channels),
                                           a = list<1>, b = list<3>),
    putting_off<"shuffle_after_concat">(
        concat(picked_channels, y.shaped<any, "c", any, any>(), along_channels),
        gather(concat(sorted_channels, y, along_channels), apply<unsorting_order>(picked, extent<"c">),
               along_channels),
        y = shaped<2, 2, 3, 3>),
    putting_off<"shuffle_after_depthwise_conv">(
        conv(picked_channels, w, optional(b), attr<"group"> = filter_count, others),
        gather(conv(sorted_channels, gather(w, apply<sorting_order>(picked)),
                    apply<reordered>(b, apply<sorting_order>(picked)), attr<"group"> = filter_count, others),
               apply<unsorting_order>(picked, lit<0>), along_channels),
        w = shaped<3, 1, 2, 2>, filter_count = lit<3>)
        .when<has_one_filter_each>(w, filter_count),
    putting_off<"shuffle_weights">(
        conv(picked_channels, w, optional(z), attr<"group"> = lit<1>, others),
        conv(sorted_channels, gather(w, apply<sorting_order>(picked), along_channels), z, others),
        w = shaped<2, 3, 1, 1>)
        .approximate());

}  // namespace graft::catalogue::detail::layout
