#pragma once

#include <graft/core/os/allocation.hpp>
#include <graft/core/os/mapped_file.hpp>
#include <graft/core/progress.hpp>
#include <graft/ops/invoke.hpp>
#include <graft/runtime/detail/bound_step.hpp>
#include <graft/runtime/detail/linked_program.hpp>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <span>
#include <utility>
#include <variant>
#include <vector>

namespace graft::detail {

/// Chooses and loads each step's kernel. A load-time step runs when the first kernel asks for its result, and
/// that is freed when the last has absorbed it, so only a few unpacked weights exist at any time.
class weight_loader {
 public:
  /// With `leaves_files`, nothing that it loads refers to a mapped file.
  weight_loader(linked_program& linked, thread_pool& pool, bool leaves_files)
      : linked_{&linked},
        values_{linked.listing->values},
        pool_{&pool},
        leaves_files_{leaves_files},
        readers_(values_.size()),
        states_(linked.hoisted.size()) {}

  /// A listing that nobody can save or read any more gives up its weights, so that they can be freed.
  void run(bool is_listing_private) {
    linked_->invariants.assign(values_.size(), {});
    if (is_listing_private) linked_->listing->source = {};
    if (is_listing_private && leaves_files_) copy_other_tensors(*linked_->listing);
    for (std::size_t id = 0; id < values_.size(); ++id) {
      tensor& constant = linked_->listing->values[id].constant;
      if (constant)
        linked_->invariants[id] = invariant_value::of(is_listing_private ? apart(constant) : constant);
      if (is_listing_private) constant = {};
    }
    std::vector<job> jobs;
    std::multimap<code::value_id, std::size_t> jobs_by_weights;
    for (const linked_step& step : linked_->hoisted) count_readers(step.code->inputs);
    for (linked_function& f : linked_->functions) {
      count_readers(f.code->results);
      for (std::size_t i = 0; i < f.steps.size(); ++i) {
        count_readers(f.steps[i].code->inputs);
        add_job(f.steps[i], i, jobs, jobs_by_weights);
      }
    }

    // A weight is there twice while it is packed, which costs the least before the others are.
    std::ranges::stable_sort(jobs, std::greater{},
                             [&](const job& each) { return stored_size(*each.steps.front()); });
    const progress_stage stage{"loading weights"};
    pool_->for_each(jobs.size(), [&](std::size_t i) {
      stage.reach(i, jobs.size());
      linked_step& first = *jobs[i].steps.front();
      compute(first.code->inputs);
      at_step(*first.code, jobs[i].position, [&] { load_kernel(first); });
      for (linked_step* step : jobs[i].steps) {
        step->kernel = first.kernel;
        step->loaded = first.loaded;
        for (std::size_t k = 0; step->loaded && k < step->code->inputs.size(); ++k) {
          if (is_invariant(step->code->inputs[k]) && step->loaded->absorbs(k)) release(step->code->inputs[k]);
        }
      }
    });
    for (const linked_function& f : linked_->functions) compute(f.code->results);
    for (invariant_value& kept : linked_->invariants) kept.elements = aligned(to_keep(kept.elements));
  }

 private:
  struct load_state {
    std::mutex running;
    std::atomic<bool> is_done = false;
  };

  /// Steps that need the same kernel with the same weights, as in a network that applies one layer many
  /// times.
  struct job {
    std::vector<linked_step*> steps;
    std::size_t position;  ///< Of the first, in its function.
  };

  void add_job(linked_step& step, std::size_t position, std::vector<job>& jobs,
               std::multimap<code::value_id, std::size_t>& by_weights) const {
    constexpr std::size_t most_compared = 8;  // Many unlike steps may read one constant.
    const std::vector<code::value_id>& inputs = step.code->inputs;
    const auto weights = std::ranges::find_if(inputs, [&](code::value_id id) { return is_invariant(id); });
    if (weights != inputs.end() && step.code->bodies.empty()) {
      std::size_t compared = 0;
      for (auto [at, end] = by_weights.equal_range(*weights); at != end; ++at, ++compared) {
        if (are_alike(*jobs[at->second].steps.front(), step)) return jobs[at->second].steps.push_back(&step);
      }
      if (compared < most_compared) by_weights.emplace(*weights, jobs.size());
    }
    jobs.push_back({{&step}, position});
  }

  /// Of its constants, in whole megabytes, so that small steps keep their order.
  [[nodiscard]] std::size_t stored_size(const linked_step& step) const {
    std::size_t size = 0;
    for (const code::value_id id : step.code->inputs)
      size += is_invariant(id) ? linked_->invariants[id].elements.bytes().size() : 0;
    return size >> 20U;
  }

  /// Whether their devices would be asked the same.
  [[nodiscard]] bool are_alike(const linked_step& a, const linked_step& b) const {
    const auto look_alike = [&](code::value_id x, code::value_id y) {
      if (x == code::no_value || y == code::no_value || is_invariant(x) || is_invariant(y)) return x == y;
      return declared(x).type == declared(y).type && declared(x).rank == declared(y).rank;
    };
    return a.target == b.target && a.code->op == b.code->op && a.code->attributes == b.code->attributes &&
           std::ranges::equal(a.code->inputs, b.code->inputs, look_alike) &&
           std::ranges::equal(a.code->outputs, b.code->outputs, look_alike);
  }

  /// Reading a bias where it lies would map the large weights around it again, up to 2 MB of them.
  static tensor apart(const tensor& value) {
    constexpr std::size_t small = std::size_t{64} << 10U;
    if (value.bytes().empty() || value.bytes().size() > small) return value;
    return copy_tensor(value.type(), value.shape(), value.bytes());
  }

  [[nodiscard]] tensor to_keep(const tensor& value) const {
    return leaves_files_ && os::is_releasable(value.storage()) ? moved(value) : value;
  }

  /// Those that are no values: attributes, and the defaults of inputs.
  void copy_other_tensors(code::listing& listing) const {
    const auto copy_attributes = [&](code::function& f) {
      for (code::step& s : f.steps) {
        for (attribute_value& attribute : s.attributes) {
          if (auto* held = std::get_if<tensor>(&attribute)) *held = to_keep(*held);
        }
      }
    };
    copy_attributes(listing.main);
    std::ranges::for_each(listing.bodies, copy_attributes);
    for (named_tensor& each : listing.defaults) each.value = to_keep(each.value);
  }

  /// An ONNX file does not align its weights.
  static tensor aligned(const tensor& value) {
    const std::size_t width = std::max<std::size_t>(bit_width(value.type()) / 8, 1);
    return reinterpret_cast<std::uintptr_t>(value.bytes().data()) % width == 0 ? value : moved(value);
  }

  /// A copy, which gives up the original's pages as it goes.
  static tensor moved(const tensor& value) {
    constexpr std::size_t piece = std::size_t{4} << 20U;
    const std::size_t size = value.bytes().size();
    const writable_bytes copy = os::allocate_huge_pages(size);
    for (std::size_t done = 0; done < size; done += piece) {
      const shared_bytes part = value.storage().slice(done, std::min(piece, size - done));
      std::memcpy(&copy.bytes[done], part.bytes.data(), part.bytes.size());
      os::release_pages(part);
    }
    return {value.type(), value.shape(), {copy.owner, copy.bytes}};
  }

  [[nodiscard]] bool is_invariant(code::value_id id) const {
    return id != code::no_value && linked_->origins[id].is_invariant();
  }

  void count_readers(std::span<const code::value_id> ids) {
    for (const code::value_id id : ids) {
      if (is_invariant(id)) ++readers_[id];
    }
  }

  /// One reader has no more need of the value. Short ones stay, for shape functions to read. Any other
  /// reader, such as the lookup in a tied embedding, fetches again the pages that it needs.
  void release(code::value_id id) {
    constexpr std::size_t short_size = value_info::longest_followed * sizeof(std::int64_t);
    tensor& elements = linked_->invariants[id].elements;
    const bool is_long = elements.bytes().size() > short_size;
    if (is_long) os::release_pages(elements.storage());
    if (--readers_[id] == 0 && is_long) elements = {};
  }

  /// Runs the load-time steps that these values still need.
  void compute(std::span<const code::value_id> wanted) {
    std::set<std::size_t> needed;
    std::vector<code::value_id> pending{wanted.begin(), wanted.end()};
    while (!pending.empty()) {
      const code::value_id id = pending.back();
      pending.pop_back();
      if (id == code::no_value || linked_->origins[id].from != value_origin::hoisted) continue;
      const std::size_t step = linked_->origins[id].step;
      if (states_[step].is_done || !needed.insert(step).second) continue;
      const std::vector<code::value_id>& inputs = linked_->hoisted[step].code->inputs;
      pending.insert(pending.end(), inputs.begin(), inputs.end());
    }
    for (const std::size_t step : needed) {
      const std::lock_guard lock{states_[step].running};
      if (states_[step].is_done) continue;
      const linked_step& hoisted = linked_->hoisted[step];
      at_step(*hoisted.code, step, [&] { run_once({hoisted.code, hoisted.target}); });
      states_[step].is_done = true;
    }
  }

  void run_once(linked_step step) {
    load_kernel(step);
    if (step.has(aliasing::view)) step.kernel = nullptr;  // The reference kernel shares the elements too.

    std::deque<invariant_value> operands;
    std::deque<slot> slots;
    std::vector<const slot*> inputs;
    std::vector<slot*> outputs;
    for (const code::value_id id : step.code->inputs) {
      inputs.push_back(nullptr);
      if (id == code::no_value) continue;
      operands.push_back(invariant_value::of(aligned(linked_->invariants[id].elements)));
      inputs.back() = &slots.emplace_back(values_[id], operands.back());
    }
    outputs.reserve(step.code->outputs.size());
    for (const code::value_id id : step.code->outputs) outputs.push_back(&slots.emplace_back(values_[id]));

    lone_host host{*pool_};
    scratch_areas scratch{1, pool_->size()};
    bound_step{step, std::move(inputs), outputs}.run(host, *pool_, scratch);
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const code::value_id id = step.code->outputs[i];
      if (readers_[id] != 0)
        linked_->invariants[id] = invariant_value::of(outputs[i]->to_tensor(outputs[i]->sole_owner()));
    }
    for (const code::value_id id : step.code->inputs) {
      if (id != code::no_value) release(id);
    }
  }

  /// Leaves the step to `reference` if its device declines it, or if a type is known only at run time.
  void load_kernel(linked_step& step) const {
    step.kernel = nullptr;
    step.loaded = nullptr;
    if (step.target == nullptr || !step.code->bodies.empty()) return;
    std::vector<operand> inputs;
    std::vector<operand> outputs;
    for (const code::value_id id : step.code->inputs) {
      inputs.push_back(id == code::no_value ? operand{} : is_invariant(id) ? known(id) : declared(id));
      if (id != code::no_value && !inputs.back()) return;
    }
    outputs.reserve(step.code->outputs.size());
    for (const code::value_id id : step.code->outputs) outputs.push_back(declared(id));

    const node_request request{step.code->op, step.code->attributes, inputs, outputs, pool_};
    step.kernel = step.target->find(request);
    if (step.kernel != nullptr && step.kernel->load != nullptr) step.loaded = step.kernel->load(request);
  }

  [[nodiscard]] operand declared(code::value_id id) const {
    const code::value& v = values_[id];
    return {v.type, v.shape ? std::optional{v.shape->size()} : std::nullopt};
  }

  [[nodiscard]] operand known(code::value_id id) const {
    const invariant_value& v = linked_->invariants[id];
    return {v.type, v.shape.size(), true, to_keep(v.elements)};  // A kernel may hold on to it.
  }

  linked_program* linked_;
  std::span<const code::value> values_;
  thread_pool* pool_;
  bool leaves_files_;
  std::vector<std::atomic<std::size_t>> readers_;  ///< By value: how many may still need its elements.
  std::vector<load_state> states_;                 ///< By load-time step.
};

/// Loads the program for a session, unless that has been done.
inline void load_weights(const std::shared_ptr<linked_program>& linked, thread_pool& pool,
                         bool copy_weights) {
  const bool is_only_copy =
      linked.use_count() == 2;  // The session's program has one share, and this another.
  const std::lock_guard lock{linked->loading};
  if (linked->is_loaded) return;
  weight_loader{*linked, pool, copy_weights}.run(is_only_copy);
  linked->is_loaded = true;
}

}  // namespace graft::detail
