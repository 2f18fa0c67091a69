#pragma once

#include <graft/core/detail/seeds.hpp>
#include <graft/core/os/allocation.hpp>
#include <graft/runtime/detail/bound_step.hpp>
#include <graft/runtime/detail/linked_program.hpp>
#include <graft/runtime/detail/plan_check.hpp>
#include <graft/runtime/detail/task_queue.hpp>
#include <graft/runtime/options.hpp>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <limits>
#include <mutex>
#include <span>
#include <unordered_map>
#include <utility>
#include <vector>

namespace graft::detail {

/// Runs the functions of a loaded program, in memory of its own.
class executor {
 public:
  executor(const linked_program& linked, session_options options)
      : linked_{&linked},
        options_{std::move(options)},
        pool_{options_.pool},
        scratch_{std::min(pool_->size(), stream_count(linked)), pool_->size()} {
    const std::vector<code::value>& values = linked.listing->values;
    slots_.reserve(values.size());
    for (std::size_t id = 0; id < values.size(); ++id) {
      slots_.push_back(linked.origins[id].is_invariant() ? slot{values[id], linked.invariants[id]}
                                                         : slot{values[id]});
    }
    for (const linked_function& f : linked.functions) bind(f, frames_.emplace_back(f));
  }

  [[nodiscard]] slot& operator[](code::value_id id) { return slots_[id]; }

  /// For a step of `main` that a device has taken.
  void replace(std::size_t step, substitute other) { frames_[0].steps[step].replace_with(std::move(other)); }

  /// Requires the parameters of `main` to be set.
  void run_main(std::uint64_t run_number) {
    seed_ = mix_seeds(options_.seed, run_number);
    draws_.clear();
    subgraph_runs_.store(0, std::memory_order_relaxed);
    run_function(frames_[0]);
    scratch_.level();
  }

  /// The slot that holds the bytes of a function's result, if the function fills it afresh on each run.
  [[nodiscard]] slot* fresh_holder(std::size_t function, code::value_id result) {
    code::value_id id = result;
    while (linked_->origins[id].is_computed_in(function)) {
      const linked_step& maker = linked_->functions[function].steps[linked_->origins[id].step];
      if (maker.follows_shapes) return nullptr;
      if (!slots_[id].is_view() || !maker.has(aliasing::view)) return &slots_[id];
      id = maker.code->inputs[0];
    }
    const value_origin& origin = linked_->origins[id];
    return origin.from == value_origin::parameter && origin.function == function ? &slots_[id] : nullptr;
  }

  /// Gives a result of a function that has just run to another slot. After `release`, the function's next run
  /// leaves that memory alone.
  void give_result(std::size_t function, code::value_id id, slot& into) {
    into.take(slots_[id], owner_of(function, id));
  }

  void release(std::size_t function, code::value_id result) {
    if (slot* holder = fresh_holder(function, result)) holder->disown();
  }

  /// The results of a function that has just run, as tensors that its next run leaves alone.
  std::vector<tensor> take_results(std::size_t function) {
    return take_results(function, linked_->functions[function].code->results);
  }

  std::vector<tensor> take_results(std::size_t function, std::span<const code::value_id> wanted) {
    const code::function& f = *linked_->functions[function].code;
    std::vector<tensor> results;
    for (const code::value_id id : wanted) {
      tensor result = slots_[id].to_tensor(owner_of(function, id));
      if (result.storage().owner == nullptr)
        result = copy_tensor(result.type(), result.shape(), result.bytes());
      results.push_back(std::move(result));
    }
    for (const code::value_id id : wanted) release(function, id);
    for (const code::value_id id : f.parameters) slots_[id].disown();
    return results;
  }

 private:
  using clock = std::chrono::steady_clock;

  /// A function is never entered twice at once, so it needs only one.
  struct frame {
    explicit frame(const linked_function& f) : linked{&f}, buffers(f.code->buffers.size()), tasks{f.tasks} {}

    const linked_function* linked;
    std::vector<writable_bytes> buffers;
    std::vector<bound_step> steps;
    task_queue tasks;
  };

  class step_host final : public kernel_host, public subgraph_host {
   public:
    step_host(executor& owner, const code::step& step) : owner_{&owner}, step_{&step} {}

    thread_pool& pool() override { return *owner_->pool_; }

    std::uint64_t draw_seed(std::uint64_t key) override {
      return mix_seeds(mix_seeds(owner_->seed_, key), owner_->draws_[key]++);
    }

    std::vector<tensor> run_body(body which, std::vector<tensor> inputs) override {
      const code::function& f = function(which);
      require(inputs.size() == f.parameters.size(), "the subgraph takes ", f.parameters.size(),
              " inputs, but is given ", inputs.size());
      for (std::size_t i = 0; i < inputs.size(); ++i) {
        require(static_cast<bool>(inputs[i]), "input ", i, " of the subgraph is missing");
        value(f.parameters[i]).hold(inputs[i]);
      }
      enter(which);
      return owner_->take_results(function_of(which));
    }

    [[nodiscard]] const code::function& function(body which) const override {
      return *owner_->linked_->functions[function_of(which)].code;
    }

    [[nodiscard]] slot& value(code::value_id id) const override { return owner_->slots_[id]; }

    void enter(body which) override {
      const session_options& options = owner_->options_;
      require_within_limit(
          owner_->subgraph_runs_.fetch_add(1, std::memory_order_relaxed) < options.max_subgraph_runs,
          "subgraphs ran more than ", options.max_subgraph_runs, " times; a loop may be endless");
      const clock::time_point start = options.on_step ? clock::now() : clock::time_point{};
      owner_->run_function(owner_->frames_[function_of(which)]);
      if (options.on_step) time_in_bodies += clock::now() - start;
    }

    void move_results(body which, std::size_t first, std::span<slot* const> into) override {
      const std::size_t index = function_of(which);
      const auto results = std::span{function(which).results}.subspan(first, into.size());
      for (std::size_t i = 0; i < results.size(); ++i) owner_->give_result(index, results[i], *into[i]);
      for (const code::value_id id : results) owner_->release(index, id);
    }

    std::vector<value_info> body_outputs(body which) override {
      const code::listing& listing = *owner_->linked_->listing;
      std::vector<value_info> known;
      for (const code::value_id id : function(which).results)
        known.push_back({listing.values[id].type, listing.values[id].shape});
      return known;
    }

    clock::duration time_in_bodies{};

   private:
    [[nodiscard]] std::size_t function_of(body which) const {
      require(which.index < step_->bodies.size(), "the subgraph is missing");
      return step_->bodies[which.index] + std::size_t{1};
    }

    executor* owner_;
    const code::step* step_;
  };

  static std::size_t stream_count(const linked_program& linked) {
    std::size_t streams = 1;
    for (const linked_function& f : linked.functions) streams += f.streams - 1;
    return streams;
  }

  void bind(const linked_function& f, frame& bound) {
    for (std::size_t b = 0; b < bound.buffers.size(); ++b) {
      if (const auto& size = f.code->buffers[b].size) bound.buffers[b] = os::allocate_huge_pages(*size);
    }
    bound.steps.reserve(f.steps.size());
    for (const linked_step& step : f.steps) {
      std::vector<const slot*> inputs;
      std::vector<const slot*> overwritten;
      std::vector<slot*> outputs;
      for (const code::value_id id : step.code->inputs) {
        inputs.push_back(id != code::no_value ? &slots_[id] : nullptr);
        if (id != code::no_value && linked_->origins[id].root == step.overwritten)
          overwritten.push_back(&slots_[id]);
      }
      for (const code::value_id id : step.code->outputs) {
        outputs.push_back(&slots_[id]);
        const code::value& v = linked_->listing->values[id];
        if (v.home != code::storage::planned || step.follows_shapes) continue;  // Those outlast the run.
        const bool grows = !f.code->buffers[v.buffer].size;
        slots_[id].plan({&bound.buffers[v.buffer], v.offset,
                         grows ? std::numeric_limits<std::size_t>::max() : planned_size(v)});
      }
      bound.steps.emplace_back(step, std::move(inputs), std::move(outputs), std::move(overwritten));
    }
  }

  /// What keeps a result's elements alive, if they share their memory with no other value.
  [[nodiscard]] std::shared_ptr<const void> owner_of(std::size_t function, code::value_id id) {
    if (const invariant_value* fixed = slots_[id].invariant()) return fixed->elements.storage().owner;
    const slot* holder = fresh_holder(function, id);
    return holder != nullptr && holder->bytes().data() == slots_[id].bytes().data() ? holder->sole_owner()
                                                                                    : nullptr;
  }

  void run_function(frame& f) {
    if (f.linked->streams > 1 && pool_->size() > 1)
      return f.tasks.run(*pool_, [&](std::size_t step) { run_step(f, step); });
    for (std::size_t step = 0; step < f.steps.size(); ++step) run_step(f, step);
  }

  void run_step(frame& f, std::size_t index) {
    const code::step& s = f.linked->code->steps[index];
    step_host host{*this, s};
    const clock::time_point start = options_.on_step ? clock::now() : clock::time_point{};
    bool ran = false;
    at_step(s, index, [&] { ran = f.steps[index].run(host, *pool_, scratch_, &host); });
    if (!ran || !options_.on_step) return;
    const step_report report = f.steps[index].report(clock::now() - start - host.time_in_bodies);
    const std::lock_guard lock{observing_};
    options_.on_step(report);
  }

  const linked_program* linked_;
  session_options options_;
  thread_pool* pool_;
  scratch_areas scratch_;
  std::vector<slot> slots_;   ///< By value.
  std::deque<frame> frames_;  ///< By function.
  std::uint64_t seed_ = 0;
  std::unordered_map<std::uint64_t, std::uint64_t> draws_;
  std::atomic<std::size_t> subgraph_runs_ = 0;
  std::mutex observing_;
};

}  // namespace graft::detail
