#pragma once

#include <graft/ops/internal/fused_attention.hpp>
#include <graft/runtime/detail/bound_step.hpp>
#include <graft/runtime/detail/cpu/support/decoding_table.hpp>
#include <graft/runtime/detail/cpu/support/operands.hpp>
#include <graft/runtime/detail/cpu/support/ranges.hpp>
#include <graft/runtime/detail/decoder/paged_cache.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

// The steps that write and read a `paged_cache`. To all others, its tensors have a shape but no elements. The
// length changes on each run, so these steps do not go through shape functions for that.
namespace graft::detail {

/// In the place of Concat(past, fresh).
class cache_append {
 public:
  cache_append(const paged_cache& cache, paged_cache::part part, bool holds_keys, const slot& past,
               const slot& fresh, slot& present)
      : cache_{&cache},
        part_{part},
        holds_keys_{holds_keys},
        past_{&past},
        fresh_{&fresh},
        present_{&present} {}

  /// `tokens` is what the cache has been given room for.
  void run(thread_pool& pool, std::size_t tokens) {
    const tensor_view fresh = fresh_->view();
    shape_.assign(past_->view().shape.begin(), past_->view().shape.end());
    std::int64_t& length = shape_[shape_.size() - 2];
    const std::int64_t before = std::exchange(length, to_int(tokens));
    require(fresh_->has_form(element_type::float32, shape_), "the cache gains ", fresh.type, fresh.shape,
            ", not ", shape_);
    length += before;
    present_->set_form(element_type::float32, shape_);
    present_->point_at(nullptr);

    const auto& kernels = cpu::detail::vector_decoding();
    const std::size_t line_size = tokens * part_.size;
    cpu::detail::for_each_range(pool, fresh.size() / line_size, 4 * line_size * sizeof(float),
                                [&](std::size_t begin, std::size_t end) {
                                  for (std::size_t i = begin; i < end; ++i) {
                                    (holds_keys_ ? kernels.append_keys : kernels.append_values)(
                                        cache_->line_of(part_, i), to_size(before),
                                        fresh.as<float>() + i * line_size, tokens);
                                  }
                                });
  }

 private:
  const paged_cache* cache_;
  paged_cache::part part_;
  bool holds_keys_;
  const slot* past_;
  const slot* fresh_;
  slot* present_;
  extents shape_;
};

/// In the place of a FusedAttention. All the queries that share a head of the cache read it together.
class cache_attention final : public prepared_kernel {
  using op = ops::fused_attention;
  using job = simd::detail::cached_attention;

 public:
  /// An omitted input is null.
  cache_attention(const paged_cache& cache, std::array<paged_cache::part, 2> parts, const code::step& step,
                  std::array<const slot*, 5> inputs, slot& result)
      : cache_{&cache},
        parts_{parts},
        step_{&step},
        how_{step.attributes},
        inputs_{inputs},
        result_{&result} {}

  void run(thread_pool& pool, scratch_areas& areas) {
    const std::int64_t keys = length_of(op::key);
    const auto covers = [&](op::input mask, bool may_be_longer) {
      const std::int64_t width = width_of(mask);
      return inputs_[mask] == nullptr || width == keys ||
             (width == 1 && how_.trimmed != op::trimming::keys) || (may_be_longer && width > keys);
    };
    const bool is_usual = keys == length_of(op::value) && covers(op::hidden, false) &&
                          covers(op::bias, how_.trimmed == op::trimming::bias);
    if (!is_usual || !has_planned_shapes()) plan();
    keys_ = to_size(how_.trimmed == op::trimming::keys ? width_of(op::bias) : keys);
    output_ = reinterpret_cast<float*>(result_->reserve());
    areas.run(*this, scratch(), {.pool = &pool});
  }

  [[nodiscard]] scratch_size scratch() const override {
    return {.per_thread = job_for({}, nullptr).scratch_size() * sizeof(float)};
  }

  void run(const kernel_call& call) const override {
    const auto attend = [&](std::size_t index) {
      const block& some =
          blocks_[blocks_.size() - 1 - index];  // Later queries see more keys, so they go first.
      std::array<simd::detail::cached_query, job::most_queries> queries;
      for (std::size_t i = 0; i < some.count; ++i) queries[i] = placed(rows_[some.first + i]);
      cpu::detail::vector_decoding().attend(job_for(some, queries.data()),
                                            reinterpret_cast<float*>(call.thread_scratch()));
    };
    constexpr std::size_t worth_waking_threads = std::size_t{1} << 16U;
    if (rows_.size() * keys_ * (parts_[0].size + parts_[1].size) >= worth_waking_threads)
      return call.pool->for_each(blocks_.size(), attend);
    for (std::size_t i = 0; i < blocks_.size(); ++i) attend(i);
  }

 private:
  /// One query of one head. A mask's place counts in its rows.
  struct row {
    std::array<std::size_t, 2> lines;  ///< Of the keys and of the values.
    std::size_t position;
    std::size_t query;
    std::size_t bias;
    std::size_t hidden;
    std::size_t result;
  };

  struct block {
    std::size_t first = 0;
    std::size_t count = 0;
    std::array<std::size_t, 2> lines = {};
  };

  [[nodiscard]] std::span<const std::int64_t> shape_of(std::size_t input) const {
    return inputs_[input] != nullptr ? inputs_[input]->view().shape : std::span<const std::int64_t>{};
  }
  [[nodiscard]] std::int64_t length_of(op::input cached) const { return shape_of(cached).rbegin()[1]; }
  [[nodiscard]] std::int64_t width_of(op::input mask) const {
    return shape_of(mask).empty() ? 1 : shape_of(mask).back();
  }

  /// The axis of an input that counts keys, or one that it lacks.
  [[nodiscard]] std::size_t growing_axis(std::size_t input) const {
    return shape_of(input).size() - (input == op::query ? 0 : input <= op::value ? 2 : 1);
  }

  [[nodiscard]] bool has_planned_shapes() const {
    if (!planned_) return false;
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      const std::span<const std::int64_t> now = shape_of(i);
      if (now.size() != (*planned_)[i].size()) return false;
      for (std::size_t axis = 0; axis < now.size(); ++axis) {
        if (axis != growing_axis(i) && now[axis] != (*planned_)[i][axis]) return false;
      }
    }
    return true;
  }

  /// As for a single key, so that places in the cache and in the masks count whole lines.
  void plan() {
    planned_.reset();
    std::array<extents, 5> shapes;
    std::array<value_info, 5> known;
    std::array<const value_info*, 5> operands{};
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      if (inputs_[i] == nullptr) continue;
      operands[i] = &(known[i] = {inputs_[i]->view().type, to_symbolic(shape_of(i))});
      shapes[i] = cpu::detail::shape_of(inputs_[i]->view());
      if (growing_axis(i) < shapes[i].size()) shapes[i][growing_axis(i)] = 1;
    }
    const extents result =
        infer_outputs(*step_->op, step_->attributes, operands, 1, no_bodies)[0].fixed_shape().value();
    require(width_of(op::bias) > 0, "the mask is empty");
    result_->set_form(element_type::float32, result);

    const op::layout where{how_, shapes, result};
    rows_.clear();
    for (std::size_t head = 0; head < where.heads(); ++head) {
      for (std::int64_t i = 0; i < where.result.shape.rbegin()[1]; ++i) {
        const auto at = [&](op::input which, std::int64_t line) {
          return where.at(where.inputs[which], head, line, 0);
        };
        rows_.push_back({{at(op::key, 0) / parts_[0].size, at(op::value, 0) / parts_[1].size},
                         to_size(i),
                         at(op::query, i),
                         at(op::bias, i),
                         at(op::hidden, i),
                         where.at(where.result, head, i, 0)});
      }
    }
    std::ranges::stable_sort(rows_, {}, [](const row& r) { return std::pair{r.lines, r.position}; });
    blocks_.clear();
    for (std::size_t i = 0; i < rows_.size(); ++i) {
      if (blocks_.empty() || blocks_.back().count == job::most_queries ||
          blocks_.back().lines != rows_[i].lines)
        blocks_.push_back({i, 0, rows_[i].lines});
      ++blocks_.back().count;
    }
    planned_ = std::move(shapes);
  }

  [[nodiscard]] simd::detail::cached_query placed(const row& r) const {
    const auto mask_row = [&](op::input mask, std::size_t index, std::size_t element_size) {
      return inputs_[mask] != nullptr
                 ? inputs_[mask]->view().data + index * to_size(width_of(mask)) * element_size
                 : nullptr;
    };
    return {inputs_[op::query]->view().as<float>() + r.query,
            reinterpret_cast<const float*>(mask_row(op::bias, r.bias, sizeof(float))),
            mask_row(op::hidden, r.hidden, 1), output_ + r.result};
  }

  [[nodiscard]] job job_for(const block& some, const simd::detail::cached_query* queries) const {
    return {cache_->line_of(parts_[0], some.lines[0]),
            cache_->line_of(parts_[1], some.lines[1]),
            keys_,
            queries,
            some.count,
            width_of(op::bias) > 1 ? 1U : 0U,
            width_of(op::hidden) > 1 ? 1U : 0U,
            how_.scale,
            how_.fill,
            how_.nan_to_zero};
  }

  const paged_cache* cache_;
  std::array<paged_cache::part, 2> parts_;
  const code::step* step_;
  op::settings how_;
  std::array<const slot*, 5> inputs_;
  slot* result_;
  std::optional<std::array<extents, 5>> planned_;
  std::vector<row> rows_;
  std::vector<block> blocks_;
  std::size_t keys_ = 0;
  float* output_ = nullptr;
};

}  // namespace graft::detail
