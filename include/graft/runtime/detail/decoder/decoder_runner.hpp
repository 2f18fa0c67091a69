#pragma once

#include <graft/ops/decoder_interface.hpp>
#include <graft/runtime/detail/decoder/cache_steps.hpp>
#include <graft/runtime/detail/decoder/data_flow.hpp>
#include <graft/runtime/detail/decoder/ragged_append.hpp>
#include <graft/runtime/detail/entry_points.hpp>
#include <graft/runtime/detail/executor.hpp>
#include <graft/runtime/detail/weight_loader.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

namespace graft::detail {

/// The entries `first` to before `last` of one axis.
inline tensor part_of(const tensor& whole, std::size_t axis, std::size_t first, std::size_t last) {
  if (last - first == to_size(whole.shape()[axis])) return whole;
  const auto list = [](std::size_t number) { return tensor::list(ints{to_int(number)}); };
  return evaluate<ops::slice>({whole, list(first), list(last), list(axis)});
}

/// Runs a decoder, and keeps its cache: in pages where only attention reads it, and otherwise as tensors.
class cached_decoder final : public decoder_runner {
 public:
  cached_decoder(std::shared_ptr<const linked_program> linked, decoder_options options)
      : linked_{std::move(linked)},
        ports_{linked_->listing->ports},
        main_{linked_->listing->main},
        implied_{ports_},
        max_length_{options.max_length},
        pages_{options.half_cache},
        executor_{*linked_, {.pool = options.pool, .on_step = std::move(options.on_step)}} {
    taken_.push_back(result_named(decoder::logits).value());
    for (std::size_t i = 0; i < ports_.inputs.size(); ++i) add_input(ports_.inputs[i], main_.parameters[i]);
    const decoder_flow flow{*linked_};
    page_cache(flow);
    for (const cache_part& part : parts_) {
      if (!part.paged) taken_.push_back(part.present);
    }
    if (const std::optional<std::size_t> head = flow.start_of_head(taken_[0])) narrow_at(*head);
  }

  tensor feed(const tensor& tokens, decoder_logits wanted) override {
    require(is_integer(tokens.type()) && tokens.rank() == 2 && tokens.size() > 0,
            "tokens must be integers of shape [batch, count], and at least one, but are ",
            value_info{tokens.type(), to_symbolic(tokens.shape())});
    const std::size_t count = to_size(tokens.shape()[1]);
    require_within_limit(count <= max_length_ - length_, length_, " tokens and ", count,
                         " more are too many: the limit is ", max_length_);
    require(length_ == 0 || tokens.shape()[0] == sequences_, "the cache holds ", sequences_,
            " sequences, but tokens are given for ", tokens.shape()[0]);
    sequences_ = tokens.shape()[0];
    const std::size_t before = length_;
    try {
      // A mask grows with the square of a run's tokens, so a long prompt goes in pieces.
      const bool may_cut =
          wanted == decoder_logits::last && !has_own(decoder::mask) && !has_own(decoder::positions);
      const std::size_t pieces = may_cut ? simd::detail::piece_count(count, longest_piece) : 1;
      tensor logits;
      for (std::size_t i = 0; i < pieces; ++i)
        logits = run(part_of(tokens, 1, count * i / pieces, count * (i + 1) / pieces), wanted);
      return logits;
    } catch (const error& e) {
      rewind(before);
      throw e.in_stage(text("decoding ", count, count == 1 ? " token" : " tokens", " after ", before));
    }
  }

  void set_inputs(named_tensors inputs) override {
    for (named_tensor& next : inputs) {
      require(next.name != decoder::tokens && find_named(others_, next.name) != nullptr,
              "the decoder has no input '", next.name, "' to set; it has ", quoted_names(others_));
      next.value = next.value.converted(next.value.type());  // Or each run would align it.
    }
    std::erase_if(own_, [&](const named_tensor& old) { return find_named(inputs, old.name) != nullptr; });
    own_.insert(own_.end(), inputs.begin(), inputs.end());
  }

  [[nodiscard]] std::size_t length() const override { return length_; }

  void rewind(std::size_t length) override {
    require(length <= length_, "cannot rewind to ", length, " tokens, as the cache holds ", length_);
    for (cache_part& part : parts_) {
      if (length == 0) part.held = {};
      if (!part.held || !part.grows || length == length_) continue;
      // A sliding window holds only the latest tokens.
      const std::size_t held = to_size(part.held.shape()[part.axis]);
      require(held == length_, "cannot rewind, as '", part.port->name, "' holds ", held, " of ", length_,
              " tokens");
    }
    for (cache_part& part : parts_) {
      if (part.held && part.grows && length < length_) part.held = part_of(part.held, part.axis, 0, length);
    }
    length_ = length;
  }

 private:
  static constexpr std::size_t longest_piece = 128;

  struct cache_part {
    const interface_port* port;
    code::value_id past;
    code::value_id present;
    std::size_t axis;
    bool grows;  ///< Otherwise it holds an encoder's states, which the first run computes.
    extents shape = {};
    std::optional<paged_cache::part> paged = std::nullopt;
    tensor held = {};
  };

  [[nodiscard]] bool has_own(std::string_view name) const { return find_named(own_, name) != nullptr; }

  [[nodiscard]] std::optional<code::value_id> result_named(std::string_view name) const {
    const interface_port* port = find_named(ports_.outputs, name);
    return port != nullptr ? std::optional{main_.results[to_size(port - ports_.outputs.data())]}
                           : std::nullopt;
  }

  void add_input(const interface_port& port, code::value_id parameter) {
    if (!decoder::is_past(port.name) || !implied_.contains(port.name)) {
      others_.push_back(port);
      return other_parameters_.push_back(parameter);
    }
    const std::optional<code::value_id> present = result_named(decoder::present_of(port.name));
    if (!present)
      fail("the decoder has no output '", decoder::present_of(port.name), "' to go into '", port.name, '\'');
    cache_part& part =
        parts_.emplace_back(cache_part{&port, parameter, *present, decoder::implied_inputs::length_axis(port),
                                       !decoder::is_of_encoder(port.name)});
    for (const dim& d : port.shape.value()) part.shape.push_back(d.is_number() ? d.number() : 0);
  }

  /// An attention needs both its keys and its values in pages, or neither.
  void page_cache(const decoder_flow& flow) {
    std::map<std::size_t, appended_part> found;
    for (std::size_t i = 0; i < parts_.size(); ++i) {
      const cache_part& part = parts_[i];
      const bool suits = part.grows && part.axis + 2 == part.shape.size() &&
                         std::count(part.shape.begin() + 1, part.shape.end(), 0) == 1;
      if (std::optional<appended_part> steps = suits ? flow.appending(part.past, part.present) : std::nullopt)
        found.emplace(i, *std::move(steps));
    }
    std::map<std::size_t, std::array<std::optional<std::size_t>, 2>> read_by;
    for (bool is_settled = false; !is_settled;) {
      read_by.clear();
      for (const auto& [i, steps] : found) {
        for (const std::size_t reader : steps.readers) read_by[reader][steps.holds_keys ? 0 : 1] = i;
      }
      const auto is_half_paged = [&](std::size_t reader) {
        return !read_by[reader][0] || !read_by[reader][1];
      };
      is_settled = std::erase_if(found, [&](const auto& each) {
                     return std::ranges::any_of(each.second.readers, is_half_paged);
                   }) == 0;
    }
    for (const auto& [i, steps] : found) append_in_pages(parts_[i], steps);
    for (const auto& [reader, read] : read_by)
      attend_in_pages(reader, {parts_[read[0].value()].paged.value(), parts_[read[1].value()].paged.value()});
  }

  void append_in_pages(cache_part& part, const appended_part& steps) {
    part.paged = pages_.add_part(element_count(std::span{part.shape}.subspan(1, part.axis - 1)),
                                 to_size(part.shape.back()));
    if (steps.placing) return place_in_pages(part, steps);
    cache_append step{pages_,
                      *part.paged,
                      steps.holds_keys,
                      executor_[part.past],
                      executor_[main_.steps[steps.append].inputs[1]],
                      executor_[part.present]};
    executor_.replace(steps.append,
                      {"cache_append", [this, step](kernel_host&, thread_pool& pool, scratch_areas&) mutable {
                         step.run(pool, tokens_in_run_);
                       }});
  }

  void place_in_pages(const cache_part& part, const appended_part& steps) {
    const auto both = std::make_shared<ragged_append>(pages_, part.paged.value(), steps.holds_keys);
    const code::step& concat = main_.steps[steps.append];
    const auto join = [this, both, operands = slots_of(concat.inputs),
                       joined = &executor_[concat.outputs[0]]](auto&... /*resources*/) {
      both->join(operands, *joined, tokens_in_run_);
    };
    const auto place = [both, rows = &executor_[main_.steps[steps.placing.value()].inputs[1]],
                        present = &executor_[part.present]](auto&... /*resources*/) {
      both->place(rows->view(), *present);
    };
    executor_.replace(steps.append, {"cache_append", join});
    executor_.replace(steps.placing.value(), {"cache_append", place});
  }

  void attend_in_pages(std::size_t index, std::array<paged_cache::part, 2> parts) {
    const code::step& s = main_.steps[index];
    std::array<const slot*, 5> inputs{};
    std::ranges::copy(slots_of(s.inputs), inputs.begin());
    cache_attention step{pages_, parts, s, inputs, executor_[s.outputs[0]]};
    executor_.replace(
        index, {"cache_attention", [step](kernel_host&, thread_pool& pool, scratch_areas& areas) mutable {
                  step.run(pool, areas);
                }});
  }

  std::vector<const slot*> slots_of(std::span<const code::value_id> ids) {
    std::vector<const slot*> found;
    for (const code::value_id id : ids) found.push_back(id != code::no_value ? &executor_[id] : nullptr);
    return found;
  }

  /// From this step on, only the last token is computed if no other's logits are wanted.
  void narrow_at(std::size_t index) {
    const linked_step& linked = linked_->functions[0].steps[index];
    std::vector<const slot*> inputs = slots_of(linked.code->inputs);
    const slot* all = std::exchange(inputs[0], &head_input_);
    head_.emplace(linked, std::move(inputs), std::vector{&executor_[linked.code->outputs[0]]});
    executor_.replace(
        index, {linked.kernel->name, [this, all](kernel_host& host, thread_pool& pool, scratch_areas& areas) {
                  take_rows(all->view());
                  head_.value().run(host, pool, areas);
                }});
  }

  void take_rows(const tensor_view& all) {
    if (wanted_ == decoder_logits::all || all.shape[1] <= 1 || all.size() == 0) {
      head_input_.set_form(all.type, all.shape);
      return head_input_.point_at(all.data);
    }
    head_input_.set_form(all.type, std::array<std::int64_t, 3>{all.shape[0], 1, all.shape[2]});
    const std::size_t sequence = all.bytes().size() / to_size(all.shape[0]);
    const std::size_t row = sequence / to_size(all.shape[1]);
    std::byte* to = head_input_.reserve();
    for (std::size_t i = 0; i < to_size(all.shape[0]); ++i)
      copy_bytes(all.bytes().subspan((i + 1) * sequence - row, row), to + i * row);
  }

  void bind_others(const tensor& tokens) {
    named_tensors inputs = own_;
    inputs.push_back(
        {std::string{decoder::tokens}, tokens.converted(find_named(others_, decoder::tokens)->type)});
    implied_.add_after(to_int(length_), inputs);
    const std::vector<const tensor*> given = check_inputs(others_, inputs);
    for (std::size_t i = 0; i < given.size(); ++i) {
      executor_[other_parameters_[i]].hold(
          given[i] != nullptr ? *given[i] : find_named(linked_->listing->defaults, others_[i].name)->value);
    }
  }

  void bind_cache() {
    pages_.reserve(to_size(sequences_), length_ + tokens_in_run_);
    for (cache_part& part : parts_) {
      slot& past = executor_[part.past];
      if (part.held) {
        past.hold(part.held);
        continue;
      }
      part.shape[0] = sequences_;
      part.shape[part.axis] = to_int(length_);
      require(part.port->admits(part.shape), "'", part.port->name, "' cannot hold ", sequences_,
              " sequences");
      past.set_form(part.port->type, part.shape);
      past.point_at(nullptr);
    }
  }

  tensor run(const tensor& tokens, decoder_logits wanted) {
    tokens_in_run_ = to_size(tokens.shape()[1]);
    wanted_ = wanted;
    bind_others(tokens);
    bind_cache();
    executor_.run_main(length_);
    const std::vector<tensor> results = executor_.take_results(0, taken_);
    auto next = results.begin();
    for (cache_part& part : parts_) {
      const tensor* present = part.paged ? nullptr : &*++next;
      if (present != nullptr && (part.grows || length_ == 0)) part.held = *present;
    }
    length_ += tokens_in_run_;
    const tensor& logits = results[0];
    if (wanted == decoder_logits::all || logits.rank() != 3 || logits.size() == 0) return logits;
    return part_of(logits, 1, to_size(logits.shape()[1]) - 1, to_size(logits.shape()[1]));
  }

  std::shared_ptr<const linked_program> linked_;
  const model_interface& ports_;
  const code::function& main_;
  decoder::implied_inputs implied_;
  std::size_t max_length_;
  paged_cache pages_;
  executor executor_;
  std::vector<cache_part> parts_;
  std::vector<interface_port> others_;  ///< The inputs that are no part of the cache.
  std::vector<code::value_id> other_parameters_;
  named_tensors own_;                  ///< What the caller has set of those.
  std::vector<code::value_id> taken_;  ///< The logits, and then each part that is held as a tensor.
  slot head_input_;
  std::optional<bound_step> head_;
  std::int64_t sequences_ = 0;
  std::size_t length_ = 0;
  std::size_t tokens_in_run_ = 0;
  decoder_logits wanted_ = decoder_logits::last;
};

template <class>
std::unique_ptr<decoder_runner> make_decoder_runner(std::shared_ptr<linked_program> linked,
                                                    decoder_options options) {
  const model_interface& ports = linked->listing->ports;
  require(decoder::is_decoder(ports.inputs, ports.outputs),
          "the model is no decoder, which has the inputs 'input_ids' and 'past_key_values.*', and the "
          "outputs 'logits' and 'present.*'");
  if (options.pool == nullptr) options.pool = &thread_pool::serial();
  load_weights(linked, *options.pool, options.copy_weights);
  return std::make_unique<cached_decoder>(std::move(linked), std::move(options));
}

}  // namespace graft::detail
