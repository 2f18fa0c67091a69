#pragma once

#include <graft/ir/interface.hpp>

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

namespace graft::detail {

/// Sizes for the free axes of inputs of known rank. Names are a guess at which axes have to be equal.
class shape_proposals {
 public:
  using shapes = std::vector<extents>;

  /// `ports` must outlive it.
  explicit shape_proposals(std::span<const interface_port> ports) : ports_{ports} {
    for (std::size_t input = 0; input < ports.size(); ++input) {
      const symbolic_shape& declared = *ports[input].shape;
      for (std::size_t axis = 0; axis < declared.size(); ++axis) {
        if (declared[axis].is_number()) continue;
        const std::string name =
            declared[axis].is_unknown() ? text('?', input, '#', axis) : to_string(declared[axis]);
        const auto [place, is_new] = places_.try_emplace(name, groups_.size());
        if (is_new) groups_.push_back({name});
        groups_[place->second].axes.push_back({input, axis});
        groups_[place->second].leads |= axis == 0;
      }
    }
  }

  /// To try until the model takes one, the likeliest and cheapest first.
  [[nodiscard]] std::vector<shapes> first_guesses() const {
    constexpr std::size_t most = 256;
    std::vector<shapes> found;
    for (const std::int64_t leading : {2, 1}) {
      for (const std::int64_t other : {16, 256}) add(found, shapes_of(uniform(leading, other)));
    }
    // 32 and 17 are a mask over a cache and new tokens; 3 is for colours, and the last few for images.
    for (const std::int64_t size : {32, 1, 17, 3, 16, 2, 64, 224, 256, 512}) {
      for (std::size_t i = 0; i < std::min(groups_.size(), most) && found.size() < most; ++i) {
        ints sizes = uniform(2, 16);
        sizes[i] = size;
        add(found, shapes_of(sizes));
      }
    }
    return found;
  }

  /// `base` with one thing changed: first all the axes of a name, then one of them alone. The names take
  /// turns, so that the first `most` are a fair sample of a model with many inputs.
  [[nodiscard]] std::vector<shapes> variations(const shapes& base, std::size_t most) const {
    std::vector<shapes> found{base};
    const auto is_full = [&] { return found.size() > most; };
    for (std::size_t i = 0; i < groups_.size() && !is_full(); ++i) {
      for (const std::int64_t size : other_sizes(groups_[i].axes[0].in(base)))
        add(found, with_group(base, i, size));
    }
    for (std::size_t turn = 0, tried = 1; tried > 0 && !is_full(); ++turn) {
      tried = 0;
      for (const auto& [name, leads, axes] : groups_) {
        if (axes.size() < 2 || turn >= axes.size() || is_full()) continue;
        const free_axis alone = axes[turn % 2 == 0 ? turn / 2 : axes.size() - 1 - turn / 2];
        for (const std::int64_t size : other_sizes(alone.in(base))) {
          shapes varied = base;
          varied[alone.input][alone.axis] = size;
          add(found, std::move(varied));
        }
        ++tried;
      }
    }
    found.erase(found.begin());
    return found;
  }

 private:
  struct free_axis {
    std::size_t input;
    std::size_t axis;

    [[nodiscard]] std::int64_t in(const shapes& all) const { return all[input][axis]; }
  };

  /// The axes of one name.
  struct group {
    std::string name;
    bool leads = false;
    std::vector<free_axis> axes = {};
  };

  /// An odd size shows what rounds, and a doubled one suits a model that wants a multiple.
  static ints other_sizes(std::int64_t size) { return {size == 3 ? 5 : 3, 1, 0, 2 * size}; }

  /// Exporters name a size "past + sequence" or "past + 1". Nothing unless every term is known.
  [[nodiscard]] std::optional<std::int64_t> sum_named(std::string_view name, const ints& sizes) const {
    if (name.find('+') == std::string_view::npos) return std::nullopt;
    std::int64_t sum = 0;
    while (!name.empty()) {
      std::string_view term = name.substr(0, name.find('+'));
      name.remove_prefix(std::min(name.size(), term.size() + 1));
      while (term.starts_with(' ')) term.remove_prefix(1);
      while (term.ends_with(' ')) term.remove_suffix(1);
      std::uint16_t number = 0;
      const auto [end, failure] = std::from_chars(term.data(), term.data() + term.size(), number);
      const auto known = places_.find(std::string{term});
      if (known == places_.end() && (failure != std::errc{} || end != term.data() + term.size()))
        return std::nullopt;
      sum += known != places_.end() ? sizes[known->second] : number;
    }
    return sum;
  }

  [[nodiscard]] ints uniform(std::int64_t leading, std::int64_t other) const {
    ints sizes;
    for (const group& each : groups_) sizes.push_back(each.leads ? leading : other);
    return sizes;
  }

  static void set(shapes& all, const group& which, std::int64_t size) {
    for (const auto [input, axis] : which.axes) all[input][axis] = size;
  }

  /// `sizes` has one for each group.
  [[nodiscard]] shapes shapes_of(const ints& sizes) const {
    shapes all;
    for (const interface_port& port : ports_) {
      extents& shape = all.emplace_back();
      for (const dim& d : *port.shape) shape.push_back(d.is_number() ? d.number() : 0);
    }
    for (std::size_t i = 0; i < groups_.size(); ++i)
      set(all, groups_[i], sum_named(groups_[i].name, sizes).value_or(sizes[i]));
    return all;
  }

  /// The sums that the group is part of change with it.
  [[nodiscard]] shapes with_group(shapes all, std::size_t changed, std::int64_t size) const {
    ints sizes;
    for (const group& each : groups_) sizes.push_back(each.axes[0].in(all));
    sizes[changed] = size;
    for (const group& each : groups_) {
      if (const std::optional<std::int64_t> sum = sum_named(each.name, sizes)) set(all, each, *sum);
    }
    set(all, groups_[changed], size);
    return all;
  }

  void add(std::vector<shapes>& found, shapes proposal) const {
    constexpr double most_elements = 1 << 26;
    double free_elements = 0;
    for (std::size_t i = 0; i < ports_.size(); ++i) {
      double elements = 1;
      for (const std::int64_t extent : proposal[i]) elements *= static_cast<double>(extent);
      if (!to_extents(*ports_[i].shape)) free_elements += elements;
    }
    if (free_elements <= most_elements && std::find(found.begin(), found.end(), proposal) == found.end())
      found.push_back(std::move(proposal));
  }

  std::span<const interface_port> ports_;
  std::vector<group> groups_;
  std::unordered_map<std::string, std::size_t> places_;  ///< Of the groups, by name.
};

}  // namespace graft::detail
