#pragma once

#include <graft/runtime/detail/bound_step.hpp>
#include <graft/runtime/detail/cpu/support/decoding_table.hpp>
#include <graft/runtime/detail/decoder/paged_cache.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace graft::detail {

/// In the place of Gather(Flatten(Concat(past, fresh, filler)), rows), which is how GroupQueryAttention gives
/// each sequence a length of its own. Only the rows that are new to a `paged_cache` are written.
class ragged_append {
 public:
  ragged_append(const paged_cache& cache, paged_cache::part part, bool holds_keys)
      : cache_{&cache}, part_{part}, holds_keys_{holds_keys} {}

  /// The Concat. It copies what is new, whose memory may serve another step before the Gather.
  void join(std::span<const slot* const> operands, slot& joined, std::size_t tokens) {
    shape_.assign(operands[0]->view().shape.begin(), operands[0]->view().shape.end());
    before_ = to_size(length());
    tokens_ = tokens;
    for (std::size_t i = 0; i < added_.size(); ++i) {
      const tensor_view more = operands[i + 1]->view();
      length() = to_int(i == 0 ? tokens : 1);
      require(operands[i + 1]->has_form(element_type::float32, shape_), "the cache gains ", more.type,
              more.shape, ", not ", shape_);
      added_[i].assign(more.as<float>(), more.as<float>() + more.size());
    }
    declare(joined, before_ + tokens_ + 1);
  }

  /// The Gather.
  void place(const tensor_view& rows, slot& present) {
    const std::size_t total = before_ + tokens_;
    declare(present, total);
    require(std::ranges::equal(rows.shape, std::span{shape_}.first(shape_.size() - 1)), "the cache becomes ",
            rows.shape, " rows, but holds ", total, " tokens");
    for (std::size_t line = 0; line < rows.size() / total; ++line)
      place_line(line, {rows.as<std::int64_t>() + line * total, total});
  }

 private:
  std::int64_t& length() { return shape_[shape_.size() - 2]; }

  void declare(slot& cached, std::size_t tokens) {
    length() = to_int(tokens);
    cached.set_form(element_type::float32, shape_);
    cached.point_at(nullptr);
  }

  void place_line(std::size_t line, std::span<const std::int64_t> rows) const {
    const auto& kernels = cpu::detail::vector_decoding();
    const std::size_t first_row = line * (rows.size() + 1);
    for (std::size_t to = 0; to < rows.size(); ++to) {
      const std::size_t from = static_cast<std::size_t>(rows[to]) - first_row;
      if (from == to && from < before_) continue;
      require(from >= before_ && from <= rows.size(), "the model moves tokens that are in its cache");
      const float* row = from == rows.size() ? &added_[1][line * part_.size]
                                             : &added_[0][(line * tokens_ + from - before_) * part_.size];
      (holds_keys_ ? kernels.append_keys : kernels.append_values)(cache_->line_of(part_, line), to, row, 1);
    }
  }

  const paged_cache* cache_;
  paged_cache::part part_;
  bool holds_keys_;
  extents shape_;
  std::size_t before_ = 0;
  std::size_t tokens_ = 0;
  std::array<std::vector<float>, 2> added_;  ///< The fresh rows, and the filler.
};

}  // namespace graft::detail
