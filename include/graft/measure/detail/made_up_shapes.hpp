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
#include <utility>
#include <vector>

namespace graft::detail {

/// Sizes for the free dimensions of inputs of known rank, the likeliest and cheapest first.
class shape_proposals {
 public:
  explicit shape_proposals(std::span<const interface_port> ports) : ports_{ports} {
    for (const interface_port& port : ports) {
      for (std::size_t axis = 0; axis < port.shape->size(); ++axis) {
        if ((*port.shape)[axis].is_number()) continue;
        std::string name = name_of(port, axis);
        if (find_named(free_, name) == nullptr) free_.push_back({name, false, 0});
        find_named(free_, name)->leads |= axis == 0;
      }
    }
  }

  std::vector<std::vector<extents>> all() && {
    for (const std::int64_t leading : {2, 1}) {
      for (const std::int64_t other : {16, 256}) propose(uniform(leading, other));
    }
    // 32 and 17 are a mask over a cache and new tokens; 3 is for colours, and the last few for images.
    for (const std::int64_t size : {32, 1, 17, 3, 16, 2, 64, 224, 256, 512}) {
      for (std::size_t i = 0;
           i < std::min(free_.size(), most_proposals) && proposals_.size() < most_proposals; ++i) {
        std::vector<free_dimension> sizes = uniform(2, 16);
        sizes[i].size = size;
        propose(sizes);
      }
    }
    return std::move(proposals_);
  }

 private:
  static constexpr std::size_t most_proposals = 256;
  static constexpr double most_elements = 1 << 26;

  struct free_dimension {
    std::string name;
    bool leads;
    std::int64_t size;
  };

  static std::string name_of(const interface_port& port, std::size_t axis) {
    const dim& d = (*port.shape)[axis];
    return d.is_unknown() ? text('?', port.name, '#', axis) : to_string(d);
  }

  /// Exporters name a size "past + sequence" or "past + 1". Nothing unless every term is known.
  static std::optional<std::int64_t> sum_named(std::string_view name,
                                               const std::vector<free_dimension>& sizes) {
    if (name.find('+') == std::string_view::npos) return std::nullopt;
    std::int64_t sum = 0;
    while (!name.empty()) {
      std::string_view term = name.substr(0, name.find('+'));
      name.remove_prefix(std::min(name.size(), term.size() + 1));
      while (term.starts_with(' ')) term.remove_prefix(1);
      while (term.ends_with(' ')) term.remove_suffix(1);
      std::uint16_t number = 0;
      const auto [end, failure] = std::from_chars(term.data(), term.data() + term.size(), number);
      const free_dimension* known = find_named(sizes, term);
      if (known == nullptr && (failure != std::errc{} || end != term.data() + term.size()))
        return std::nullopt;
      sum += known != nullptr ? known->size : number;
    }
    return sum;
  }

  [[nodiscard]] std::vector<free_dimension> uniform(std::int64_t leading, std::int64_t other) const {
    std::vector<free_dimension> sizes = free_;
    for (free_dimension& d : sizes) d.size = d.leads ? leading : other;
    return sizes;
  }

  void propose(const std::vector<free_dimension>& sizes) {
    std::vector<extents> shapes;
    double free_elements = 0;
    for (const interface_port& port : ports_) {
      extents& shape = shapes.emplace_back();
      double elements = 1;
      for (const dim& d : *port.shape) {
        const std::string name = name_of(port, shape.size());
        shape.push_back(d.is_number() ? d.number()
                                      : sum_named(name, sizes).value_or(find_named(sizes, name)->size));
        elements *= static_cast<double>(shape.back());
      }
      if (!to_extents(*port.shape)) free_elements += elements;
    }
    const bool affordable = free_elements <= most_elements;
    if (affordable && std::find(proposals_.begin(), proposals_.end(), shapes) == proposals_.end())
      proposals_.push_back(std::move(shapes));
  }

  std::span<const interface_port> ports_;
  std::vector<free_dimension> free_;
  std::vector<std::vector<extents>> proposals_;
};

}  // namespace graft::detail
