#pragma once

#include <graft/ir/evaluator.hpp>
#include <graft/measure/compare_options.hpp>
#include <graft/quant/detail/gradient_tape.hpp>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <utility>
#include <vector>

namespace graft::quant::detail {

/// Whether to go back through each run, at about twice the cost.
enum class gradients : std::uint8_t {
  skipped,
  exact,      ///< A node whose result reaches something that cannot be differentiated gets none.
  estimated,  ///< The operands of such a thing count as outputs, so that every node gets one.
};

/// Runs a model, and shows what the readers of some tensors get, give, and do to the outputs.
class watched_model {
 public:
  /// The gradient is that of `gradient_tape`, and may be empty.
  using visitor = std::function<void(std::size_t site, const node_run& reader, const tensor& gradient)>;

  watched_model(const model& m, std::span<const std::vector<const ir::node*>> readers_of,
                const compare_options& options, gradients wanted, visitor visit)
      : sites_read_{sites_by_reader(m.graph(), readers_of)},
        pool_{options.pool != nullptr ? options.pool : &thread_pool::serial()},
        seed_{options.seed},
        tape_{m, readers(), wanted != gradients::skipped ? most_taped_bytes : 0,
              [this, visit = std::move(visit)](const node_run& reader, const tensor& gradient) {
                for (const std::size_t site : sites_read_[reader.node->id()]) visit(site, reader, gradient);
              },
              wanted == gradients::estimated},
        running_{m, taping()} {}
  watched_model(const watched_model&) = delete;
  watched_model& operator=(const watched_model&) = delete;
  ~watched_model() = default;

  named_tensors run(const named_tensors& inputs, std::size_t run_number) {
    named_tensors outputs = running_.run(inputs, run_number);
    tape_.rewind(graft::detail::mix_seeds(seed_, run_number), *pool_);
    return outputs;
  }

 private:
  static constexpr std::size_t most_taped_bytes = std::size_t{2} << 30U;

  static std::vector<std::vector<std::size_t>> sites_by_reader(
      const ir::graph& main, std::span<const std::vector<const ir::node*>> readers_of) {
    std::vector<std::vector<std::size_t>> found(main.node_id_limit());
    for (std::size_t i = 0; i < readers_of.size(); ++i) {
      for (const ir::node* reader : readers_of[i]) {
        std::vector<std::size_t>& known = found[reader->id()];
        if (known.empty() || known.back() != i) known.push_back(i);
      }
    }
    return found;
  }

  [[nodiscard]] std::vector<bool> readers() const {
    std::vector<bool> reads(sites_read_.size());
    for (std::size_t id = 0; id < reads.size(); ++id) reads[id] = !sites_read_[id].empty();
    return reads;
  }

  evaluator_options taping() {
    evaluator_options how{.pool = pool_, .seed = seed_};
    how.on_operands = [this](const ir::node& n, std::span<tensor> operands) {
      tape_.note_operands(n, operands);
    };
    how.on_value = [this](const ir::value& v, const tensor& result) { tape_.note_result(v, result); };
    return how;
  }

  std::vector<std::vector<std::size_t>> sites_read_;  ///< By node id.
  thread_pool* pool_;
  std::uint64_t seed_;
  gradient_tape tape_;
  evaluator running_;
};

}  // namespace graft::quant::detail
