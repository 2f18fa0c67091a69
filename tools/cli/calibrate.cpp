#include <graft/quant/statistics_file.hpp>
#include <graft/quantize.hpp>

#include "data_arguments.hpp"
#include "extended.hpp"
#include "model_arguments.hpp"
#include "numbers.hpp"
#include "output_guard.hpp"
#include "rule_arguments.hpp"
#include "subcommand.hpp"

namespace graft::cli {
namespace {

quant::shard parse_shard(std::string_view spelled) {
  const auto numbers = parse_list<std::size_t>(spelled, "/");
  if (!numbers || numbers->size() != 2 || numbers->front() >= numbers->back())
    throw usage_error{text("--shard takes I/N with I from 0 to N - 1, not '", spelled, '\'')};
  return {.index = numbers->front(), .count = numbers->back()};
}

class calibrate_command final : public subcommand {
 public:
  void declare(const option_list& options) override {
    options.required("MODEL", "", model_path_, "The ONNX model");
    options.required("-o,--output", "OUT.stats", output_path_, "Where to write the statistics");
    options.option("--shard", "I/N", shard_, "Take every Nth sample, from number I; the first is 0");
    options.repeated("--exclude", "GLOB", exclude_, "As it will be given to quantize");
    rules_.declare(options);
    data_.declare(options);
    loading_.declare(options);
  }

  outcome run(const context& shared) override {
    check_output(output_path_, ".stats", {model_path_, data_.path()});
    if (!data_.has_data()) throw usage_error{"--data is required"};
    const quant::shard part = shard_ ? parse_shard(*shard_) : quant::shard{};
    const quant::statistics seen = gather_naming_file(loading_.load(model_path_, shared), part, shared);
    if (seen.samples == 0)
      emit(shared.diagnostics, {severity::warning, "calibrating", "this shard has no samples"});
    const std::size_t bytes = quant::save(seen, output_path_);
    return {text("Wrote ", output_path_, ": ", seen.tensors.size(), " tensors on ", seen.samples,
                 " samples, ", readable_size(bytes), '\n'),
            json::object({{"output", output_path_},
                          {"samples", seen.samples},
                          {"tensors", seen.tensors.size()},
                          {"bytes", bytes}})};
  }

 private:
  [[nodiscard]] quant::statistics gather_naming_file(const model& m, quant::shard part,
                                                     const context& shared) const {
    const quantize_options options{.exclude = exclude_,
                                   .rules = rules_.open(shared),
                                   .checking = data_.open(interface_of(m), shared, true),
                                   .pool = &shared.pool,
                                   .diagnostics = shared.diagnostics};
    try {
      return gather_statistics(m, options, part, own().rewrites);
    } catch (const error& e) {
      throw e.stage() == "calibrating" ? e.in_stage("calibrating " + model_path_) : e;
    }
  }

  std::string model_path_;
  std::string output_path_;
  std::optional<std::string> shard_;
  std::vector<std::string> exclude_;
  rule_arguments rules_;
  data_arguments data_;
  model_arguments loading_;
};

}  // namespace

std::unique_ptr<subcommand> make_calibrate() { return std::make_unique<calibrate_command>(); }

}  // namespace graft::cli
