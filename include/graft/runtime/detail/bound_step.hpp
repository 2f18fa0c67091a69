#pragma once

#include <graft/ops/invoke.hpp>
#include <graft/runtime/detail/control_step.hpp>
#include <graft/runtime/detail/linked_program.hpp>
#include <graft/runtime/detail/scratch.hpp>
#include <graft/runtime/detail/slot.hpp>
#include <graft/runtime/options.hpp>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

namespace graft::detail {

/// What a session runs in the place of a step's own kernel. It gives the outputs their forms itself.
struct substitute {
  std::string_view name;
  std::function<void(kernel_host&, thread_pool&, scratch_areas&)> run;
};

/// A step in one session: its operands, and whatever it worked out for their present shapes.
class bound_step {
 public:
  /// An omitted input has no slot. `overwritten` are the inputs on which the plan lays the first output.
  bound_step(const linked_step& linked, std::vector<const slot*> inputs, std::vector<slot*> outputs,
             std::vector<const slot*> overwritten = {})
      : linked_{&linked},
        inputs_{std::move(inputs)},
        outputs_{std::move(outputs)},
        overwritten_{std::move(overwritten)},
        input_views_(inputs_.size()),
        output_views_(outputs_.size()),
        results_(outputs_.size()),
        first_deciding_{inputs_.size()} {
    if (control_step::runs(*linked.code))
      control_ = std::make_unique<control_step>(*linked.code, inputs_, outputs_);
  }

  /// Returns false if the outputs were up to date.
  bool run(kernel_host& host, thread_pool& pool, scratch_areas& scratch, subgraph_host* bodies = nullptr) {
    std::uint64_t shape_changes = 0;
    std::uint64_t recomputations = 0;
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      if (inputs_[i] == nullptr) continue;
      input_views_[i] = inputs_[i]->view();
      shape_changes += inputs_[i]->shape_changes();
      recomputations += inputs_[i]->recomputations();
    }
    if (substitute_.run) {
      substitute_.run(host, pool, scratch);
      return true;
    }
    if (computed_for_ == shape_changes + recomputations) return false;
    computed_for_.reset();

    if (prepared_for_ != shape_changes || watched_data_changed()) [[unlikely]] {
      prepared_for_.reset();
      prepare(pool);
      prepared_for_ = shape_changes;
    }
    ran_as_control_ = method_ == method::reference && control_ && bodies != nullptr && control_->run(*bodies);
    if (!ran_as_control_) compute(host, pool, scratch);

    if (linked_->follows_shapes) {
      for (slot* output : outputs_) output->note_recomputation();
      computed_for_ = shape_changes + recomputations;
    }
    return true;
  }

  void replace_with(substitute other) { substitute_ = std::move(other); }

  [[nodiscard]] step_report report(std::chrono::nanoseconds time) {
    for (std::size_t i = 0; i < outputs_.size(); ++i) results_[i] = outputs_[i]->view();
    if (substitute_.run)
      return {linked_->code, linked_->target->name, substitute_.name, time, input_views_, results_};
    const bool tuned = method_ != method::reference;
    return {linked_->code,
            tuned             ? linked_->target->name
            : ran_as_control_ ? "executor"
                              : reference_device_name,
            tuned ? linked_->kernel->name : linked_->code->op->name,
            time,
            input_views_,
            results_};
  }

 private:
  enum class method : std::uint8_t { reference, kernel, view, nothing };

  /// An input whose elements went into the preparation, with a copy of them.
  struct watched_input {
    const slot* input;
    std::vector<std::byte> bytes;
  };

  void compute(kernel_host& host, thread_pool& pool, scratch_areas& scratch) {
    switch (method_) {
      case method::kernel:
        for (std::size_t i = 0; i < outputs_.size(); ++i) output_views_[i].data = outputs_[i]->reserve();
        return scratch.run(*prepared_, scratch_, {input_views_, output_views_, &pool});
      case method::view:
        if (outputs_[0]->is_view()) return outputs_[0]->point_at(input_views_[0].data);
        return copy_bytes(inputs_[0]->bytes(), outputs_[0]->reserve());
      case method::nothing:
        for (slot* output : outputs_) output->point_at(nullptr);
        return;
      case method::reference: return run_reference(host);
    }
  }

  [[gnu::noinline]] void run_reference(kernel_host& host) {
    std::vector<tensor> operands(inputs_.size());
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      if (inputs_[i] != nullptr) operands[i] = inputs_[i]->to_tensor();
    }
    const code::step& s = *linked_->code;
    const std::vector<tensor> results = invoke(*s.op, s.attributes, operands, outputs_.size(), host);
    for (std::size_t i = 0; i < outputs_.size(); ++i) outputs_[i]->store(results[i]);
  }

  [[nodiscard]] bool watched_data_changed() const {
    for (const watched_input& watched : watched_) {
      const std::span<const std::byte> now = watched.input->bytes();
      if (!now.empty() && std::memcmp(now.data(), watched.bytes.data(), now.size()) != 0) return true;
    }
    return false;
  }

  [[gnu::noinline]] void prepare(thread_pool& pool) {
    prepared_.reset();
    method_ = linked_->kernel != nullptr && shape_outputs() ? method::kernel : method::reference;
    outputs_[0]->set_displaced(!overwritten_.empty() && !may_overwrite());
    if (method_ == method::reference) return;

    bool all_empty = true;
    for (std::size_t i = 0; i < outputs_.size(); ++i) {
      output_views_[i] = {outputs_[i]->view().type, outputs_[i]->view().shape};
      all_empty = all_empty && output_views_[i].size() == 0;
    }
    if (all_empty) {
      method_ = method::nothing;
    } else if (linked_->has(aliasing::view)) {
      require(outputs_.size() == 1 && input_views_[0].bytes().size() == output_views_[0].bytes().size(),
              "a view must have the size of its input");
      method_ = method::view;
    } else {
      prepared_ = linked_->loaded->prepare({input_views_, output_views_, &pool});
      scratch_ = prepared_->scratch();
    }
  }

  [[nodiscard]] bool may_overwrite() const {
    const tensor_view output = outputs_[0]->view();
    return method_ == method::kernel && linked_->has(aliasing::in_place) &&
           std::all_of(overwritten_.begin(), overwritten_.end(),
                       [&](const slot* input) { return input->has_form(output.type, output.shape); });
  }

  /// Runs the shape function, and shows it the elements of as few inputs as will do, last input first.
  /// Returns false if the shapes depend on the data proper, as with NonZero.
  bool shape_outputs() {
    for (;; --first_deciding_) {
      const std::vector<value_info> inferred = infer();
      std::vector<extents> shapes;
      for (std::size_t i = 0; i < outputs_.size(); ++i) {
        std::optional<extents> shape = inferred[i].fixed_shape();
        if (shape && bit_width(inferred[i].type) != 0) shapes.push_back(*std::move(shape));
      }
      if (shapes.size() == outputs_.size()) {
        for (std::size_t i = 0; i < outputs_.size(); ++i) outputs_[i]->set_form(inferred[i].type, shapes[i]);
        return true;
      }
      if (first_deciding_ == 0) return false;
    }
  }

  std::vector<value_info> infer() {
    watched_.clear();
    std::vector<value_info> known(inputs_.size());
    std::vector<const value_info*> operands(inputs_.size());
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      if (inputs_[i] == nullptr) continue;
      operands[i] = &(known[i] = {input_views_[i].type, to_symbolic(input_views_[i].shape)});
      const bool decides = i >= first_deciding_ && input_views_[i].size() <= value_info::longest_followed;
      if (const invariant_value* fixed = inputs_[i]->invariant()) {
        known[i].constant = fixed->elements;
      } else if (decides || i >= linked_->kernel->first_parameter) {
        known[i].constant = inputs_[i]->to_tensor();
        watched_.push_back({inputs_[i], {inputs_[i]->bytes().begin(), inputs_[i]->bytes().end()}});
      }
    }
    return infer_outputs(*linked_->code->op, linked_->code->attributes, operands, outputs_.size(),
                         graft::detail::no_bodies);
  }

  const linked_step* linked_;
  std::vector<const slot*> inputs_;
  std::vector<slot*> outputs_;
  std::vector<const slot*> overwritten_;
  std::vector<tensor_view> input_views_;
  std::vector<mutable_view> output_views_;
  std::vector<tensor_view> results_;
  std::vector<watched_input> watched_;
  std::size_t first_deciding_;  ///< The shape function needs the short inputs from this one on.
  method method_ = method::reference;
  std::optional<std::uint64_t> prepared_for_;
  std::optional<std::uint64_t> computed_for_;
  std::unique_ptr<prepared_kernel> prepared_;
  scratch_size scratch_;
  std::unique_ptr<control_step> control_;
  bool ran_as_control_ = false;
  substitute substitute_;
};

}  // namespace graft::detail
