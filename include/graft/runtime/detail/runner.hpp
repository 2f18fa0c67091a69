#pragma once

#include <graft/runtime/detail/entry_points.hpp>
#include <graft/runtime/detail/executor.hpp>
#include <graft/runtime/detail/output_shapes.hpp>
#include <graft/runtime/detail/session_state.hpp>
#include <graft/runtime/detail/weight_loader.hpp>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <utility>
#include <vector>

namespace graft::detail {

/// Stands between a caller's tensors or buffers and the executor, and checks them.
class checked_runner final : public runner {
 public:
  checked_runner(std::shared_ptr<const linked_program> linked, session_options options)
      : linked_{std::move(linked)},
        listing_{linked_->listing.get()},
        state_{listing_->ports, options.carries},
        executor_{*linked_, std::move(options)},
        views_(listing_->ports.inputs.size()) {
    for (const interface_port& port : listing_->ports.inputs) {
      const named_tensor* fallback = find_named(listing_->defaults, port.name);
      defaults_.push_back(fallback != nullptr ? fallback->value.converted(fallback->value.type()) : tensor{});
    }
    for (const code::value_id id : listing_->main.results) holders_.push_back(executor_.fresh_holder(0, id));
  }

  named_tensors run(const named_tensors& inputs, std::uint64_t run_number) override {
    const named_tensors completed = state_.entries().empty() ? named_tensors{} : with_state(inputs);
    const std::vector<const tensor*> given =
        check_inputs(listing_->ports.inputs, completed.empty() ? inputs : completed);
    forms_are_checked_ = false;
    for (std::size_t i = 0; i < given.size(); ++i)
      parameter(i).hold(given[i] != nullptr ? *given[i] : defaults_[i]);
    offer_buffers({});
    executor_.run_main(run_number);

    std::vector<tensor> results = executor_.take_results(0);
    for (session_state::entry& each : state_.entries()) each.kept.hold(results[each.output]);
    named_tensors outputs;
    for (std::size_t i = 0; i < results.size(); ++i)
      outputs.push_back({listing_->ports.outputs[i].name, std::move(results[i])});
    return outputs;
  }

  void run(std::span<const tensor_view> inputs, std::span<const mutable_view> outputs,
           std::uint64_t run_number) override {
    check_buffers(inputs, outputs);
    const named_tensors zeros = complete(inputs, views_);
    bind_inputs(views_);
    offer_buffers(outputs);
    executor_.run_main(run_number);

    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (!outputs[i] && state_.carries_output(i)) continue;
      const slot& result = executor_[listing_->main.results[i]];
      require(result.has_form(outputs[i].type, outputs[i].shape), "the output '",
              listing_->ports.outputs[i].name, "' is ", result.view().type, result.view().shape,
              ", but its buffer is ", outputs[i].type, outputs[i].shape);
      copy_bytes(result.bytes(), outputs[i].data);
    }
    keep_state();
  }

  [[nodiscard]] std::vector<interface_port> output_shapes(
      std::span<const tensor_view> inputs) const override {
    std::vector<interface_port> outputs = listing_->ports.outputs;
    require(inputs.size() == views_.size(), "the program has ", views_.size(), " inputs, but is given ",
            inputs.size());
    std::vector<tensor_view> all(inputs.size());
    const named_tensors zeros = complete(inputs, all);
    check_inputs(listing_->ports.inputs, named(all));
    for (std::size_t i = 0; i < all.size(); ++i) all[i] = all[i] ? all[i] : view_of(defaults_[i]);
    std::vector<value_info> results = shape_forecast{*linked_}.results_for(all);
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (results[i].type != element_type::unknown) outputs[i].type = results[i].type;
      outputs[i].shape = std::move(results[i].shape);
    }
    return outputs;
  }

  void reset_state() override { state_.reset(); }

 private:
  static tensor_view view_of(const tensor& t) { return {t.type(), t.shape(), t.bytes().data()}; }

  /// Tensors that borrow the views' elements.
  [[nodiscard]] named_tensors named(std::span<const tensor_view> inputs) const {
    named_tensors given;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (!inputs[i]) continue;
      const extents shape{inputs[i].shape.begin(), inputs[i].shape.end()};
      given.push_back(
          {listing_->ports.inputs[i].name, {inputs[i].type, shape, {nullptr, inputs[i].bytes()}}});
    }
    return given;
  }

  [[nodiscard]] named_tensors with_state(named_tensors inputs) {
    for (const session_state::entry& each : state_.entries()) {
      const std::string& name = listing_->ports.inputs[each.input].name;
      if (each.kept.view() && find_named(inputs, name) == nullptr)
        inputs.push_back({name, each.kept.to_tensor(each.kept.sole_owner())});
    }
    return state_.with_zeros(std::move(inputs));
  }

  /// Sets `all` to the inputs and the state. Returns what holds the zeros, if a stream starts.
  [[nodiscard]] named_tensors complete(std::span<const tensor_view> inputs,
                                       std::span<tensor_view> all) const {
    bool starts = false;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const session_state::entry* carried = state_.of_input(i);
      all[i] = inputs[i] || carried == nullptr ? inputs[i] : carried->kept.view();
      starts = starts || (carried != nullptr && !all[i]);
    }
    if (!starts) return {};
    named_tensors zeros = state_.with_zeros(named(all));
    for (std::size_t i = 0; i < all.size(); ++i) {
      if (!all[i] && state_.of_input(i) != nullptr)
        all[i] = view_of(find_named(zeros, listing_->ports.inputs[i].name)->value);
    }
    return zeros;
  }

  /// The memory of the state before goes back to its slot, so two blocks take turns.
  void keep_state() {
    // One entry may be another's state before, as in a delay line, so nothing goes until all are read.
    const std::vector<code::value_id>& results = listing_->main.results;
    for (session_state::entry& each : state_.entries())
      executor_.give_result(0, results[each.output], each.next);
    for (session_state::entry& each : state_.entries()) {
      executor_.release(0, results[each.output]);
      each.next.pass_to(each.kept);
    }
  }

  slot& parameter(std::size_t index) { return executor_[listing_->main.parameters[index]]; }

  void bind_inputs(std::span<const tensor_view> inputs) {
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const bool as_before = inputs[i] ? parameter(i).has_form(inputs[i].type, inputs[i].shape)
                                       : static_cast<bool>(defaults_[i]);
      forms_are_checked_ = forms_are_checked_ && as_before;
    }
    if (!forms_are_checked_) check_inputs(listing_->ports.inputs, named(inputs));
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const tensor_view given = inputs[i] ? inputs[i] : view_of(defaults_[i]);
      parameter(i).set_form(given.type, given.shape);
      parameter(i).point_at(given.data);
    }
    forms_are_checked_ = true;
  }

  void check_buffers(std::span<const tensor_view> inputs, std::span<const mutable_view> outputs) const {
    const model_interface& ports = listing_->ports;
    require(inputs.size() == ports.inputs.size() && outputs.size() == ports.outputs.size(),
            "the program has ", ports.inputs.size(), " inputs and ", ports.outputs.size(),
            " outputs, but is given ", inputs.size(), " and ", outputs.size());
    for (std::size_t i = 0; i < inputs.size(); ++i) check_address(ports.inputs[i], inputs[i]);
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      check_address(ports.outputs[i], outputs[i]);
      const std::span<const std::byte> written = outputs[i].bytes();
      for (const tensor_view& input : inputs) check_apart(ports.outputs[i], written, input);
      for (std::size_t k = 0; k < i; ++k) check_apart(ports.outputs[i], written, outputs[k]);
    }
  }

  template <class Byte>
  static void check_address(const interface_port& port, const basic_view<Byte>& buffer) {
    const std::size_t width = bit_width(buffer.type) / 8;
    require(buffer.data != nullptr || buffer.bytes().empty(), "the buffer of '", port.name, "' is null");
    require(width <= 1 || reinterpret_cast<std::uintptr_t>(buffer.data) % width == 0, "the buffer of '",
            port.name, "' is not aligned for ", buffer.type);
  }

  template <class Byte>
  static void check_apart(const interface_port& port, std::span<const std::byte> written,
                          const basic_view<Byte>& other) {
    const std::less<const std::byte*> below;
    // Comparing addresses first spares most pairs the work of sizing `other`.
    const bool overlap = !written.empty() && below(other.data, written.data() + written.size()) &&
                         !other.bytes().empty() && below(written.data(), other.data + other.bytes().size());
    require(!overlap, "the buffer of '", port.name, "' overlaps another");
  }

  /// Lets the last steps write straight into the caller's buffers, or with none given, ends that.
  void offer_buffers(std::span<const mutable_view> outputs) {
    for (std::size_t i = 0; i < holders_.size(); ++i) {
      if (holders_[i] == nullptr) continue;
      const bool fits =
          i < outputs.size() && outputs[i].type == listing_->values[listing_->main.results[i]].type;
      holders_[i]->offer(fits ? outputs[i].bytes() : std::span<std::byte>{});
    }
  }

  std::shared_ptr<const linked_program> linked_;
  const code::listing* listing_;
  session_state state_;
  executor executor_;
  std::vector<tensor_view> views_;  ///< By input: what the caller gave, or the state.
  std::vector<tensor> defaults_;    ///< By input.
  std::vector<slot*> holders_;      ///< By output.
  bool forms_are_checked_ = false;
};

template <class>
std::unique_ptr<runner> make_runner(std::shared_ptr<linked_program> linked, session_options options) {
  if (options.pool == nullptr) options.pool = &thread_pool::serial();
  load_weights(linked, *options.pool, options.copy_weights);
  return std::make_unique<checked_runner>(std::move(linked), std::move(options));
}

}  // namespace graft::detail
