#include <graft/onnx/save.hpp>
#include <graft/quantize.hpp>
#include <graft/report/float_models.hpp>

#include <array>
#include <cmath>

#include "activation_arguments.hpp"
#include "data_arguments.hpp"
#include "extended.hpp"
#include "model_arguments.hpp"
#include "output_guard.hpp"
#include "report_arguments.hpp"
#include "reports.hpp"
#include "rule_arguments.hpp"
#include "subcommand.hpp"

namespace graft::cli {
namespace {

json describe(const quantize_report& report) {
  json tensors = json::array();
  for (const weights::tensor_report& t : report.tensors) tensors.append(to_json(t));
  json object = to_json(report.rewrites);
  constexpr std::array modes{"weights", "dynamic", "static"};
  object.set("mode", modes.at(static_cast<std::size_t>(report.mode)));
  if (report.activations) object.set("activations", to_json(*report.activations));
  object.set("bits", report.bits);
  object.set("opset_before", report.opset_before);
  object.set("opset_after", report.opset_after);
  object.set("tensors", tensors);
  object.set("held_out", report.held_out);
  object.set("fused_sqnr", report.moved_when_fused ? report.moved_when_fused->worst_sqnr() : std::nullopt);
  object.set("check", to_json(report.moved, report.check));
  return object;
}

std::vector<quant::bits_override> bits_overrides(const std::vector<std::string>& arguments) {
  std::vector<quant::bits_override> overrides;
  for (const std::string& each : arguments) {
    if (each.size() < 3 || each[each.size() - 2] != '=' || each.back() < '2' || each.back() > '8')
      throw usage_error{text("--bits-for takes GLOB=N, with N from 2 to 8, not '", each, '\'')};
    overrides.push_back({each.substr(0, each.size() - 2), each.back() - '0'});
  }
  return overrides;
}

class quantize_command final : public subcommand {
 public:
  void declare(const option_list& options) override {
    options.required("MODEL", "", model_path_, "The ONNX model");
    options.required("-o,--output", "OUT.onnx", output_path_, "Where to write the result; may be MODEL");
    options.choice("--mode", {"weights", "dynamic", "static"}, mode_,
                   "What to quantize (default: static with --data or --stats, otherwise weights)");
    options.count("--bits", 2, 8, bits_, "The range of the weights' codes (default: 8)");
    options.repeated("--bits-for", "GLOB=N", bits_for_,
                     "Give these weights, or those of these nodes, N bits");
    options.count(
        "--block", 2, 65536, block_,
        "Give so many inputs of a channel one scale, and pack codes of up to 4 bits; for --mode weights");
    options.choice("--scales", {"minmax", "mse"}, scales_,
                   "Cover each channel, or search for the least error (default: minmax for 8-bit matrices in "
                   "float layers)");
    options.repeated("--exclude", "GLOB", exclude_,
                     "Leave these weights, or these nodes and their weights, in float");
    options.option("--min-sqnr", "DB", min_sqnr_,
                   "Keep every output over this many dB, or fail; needs --data, unless it is 0 for no bound");
    options.option("--ratio", "R", ratio_,
                   "Mix blocks of 4 and 8 bits, so that the tensors are R times smaller");
    options.flag("--no-error-feedback", no_feedback_, "Give each weight its nearest code, which is quicker");
    options.flag("--no-check", no_check_, "Do not run the model to see how far its outputs moved");
    options.flag("--external-data", saving_.external_data, "Write the weights to a file of their own");
    activations_.declare(options);
    rules_.declare(options);
    report_.declare(options);
    data_.declare(options);
    loading_.declare(options);
  }

  outcome run(const context& shared) override {
    check_usage();
    std::vector<std::string> files = activations_.statistics_paths();
    files.push_back(data_.path());
    check_output(output_path_, ".onnx", files);
    files.insert(files.end(), {model_path_, output_path_, output_path_ + ".data"});
    report_.check_path(std::move(files));
    model m = loading_.load(model_path_, shared);
    const std::size_t bytes_before = m.source_bytes;
    quantize_options options = options_for(m, shared);
    std::optional<page::float_models> floats;
    if (report_.is_wanted()) floats.emplace(m, options.activations);
    const quantize_report report = quantize_naming_file(m, options);
    saving_.diagnostics = shared.diagnostics;
    const std::size_t bytes_after = save(m, output_path_, saving_);

    const double ratio =
        std::round(100.0 * static_cast<double>(bytes_before) / static_cast<double>(bytes_after)) / 100;
    outcome result{text(report, "Wrote ", output_path_, ": ", readable_size(bytes_before), " -> ",
                        readable_size(bytes_after), " (", ratio, " to 1)\n"),
                   describe(report)};
    if (!no_check_) result.doubt = doubt_in(report.check);
    result.object.set("output", output_path_);
    result.object.set("bytes_before", bytes_before);
    result.object.set("bytes_after", bytes_after);
    if (floats) {
      report_.write(page::of_quantizing({model_path_, floats->original()}, {output_path_, m}, bytes_after,
                                        report, floats->unrounded(), options.checking),
                    result);
    }
    return result;
  }

 private:
  [[nodiscard]] bool has_blocks() const { return block_ != 0 || ratio_; }

  [[nodiscard]] bool is_static() const {
    return mode_.empty() ? (data_.has_data() && !has_blocks()) || activations_.has_statistics()
                         : mode_ == "static";
  }

  void check_usage() const {
    if (is_static() && !data_.has_data() && !activations_.has_statistics())
      throw usage_error{"--mode static needs --data or --stats"};
    if (!is_static()) activations_.require_none();
    if (has_blocks() && (is_static() || mode_ == "dynamic"))
      throw usage_error{text(block_ != 0 ? "--block" : "--ratio", " needs --mode weights")};
    if (has_blocks() && scales_ == "minmax")
      throw usage_error{"the scales of a --block are always searched for"};
    if (ratio_ && bits_ > 4 && bits_ < 8) throw usage_error{"--ratio needs --bits of 4 or fewer"};
    if (ratio_ && *ratio_ <= 0) throw usage_error{"--ratio must be positive"};
    if (min_sqnr_.value_or(0) == 0) return;
    if (!data_.has_data()) throw usage_error{"--min-sqnr needs --data"};
    if (no_check_) throw usage_error{"--min-sqnr cannot go with --no-check"};
  }

  [[nodiscard]] quantize_options options_for(const model& m, const context& shared) const {
    quantize_options options{.mode = is_static()          ? quantize_mode::static_activations
                                     : mode_ == "dynamic" ? quantize_mode::dynamic_activations
                                                          : quantize_mode::weights,
                             .encoding = {.bits = static_cast<int>(bits_), .block = block_},
                             .activations = activations_.open(),
                             .exclude = exclude_,
                             .bits_for = bits_overrides(bits_for_),
                             .rules = rules_.open(shared),
                             .error_feedback = !no_feedback_,
                             .check = !no_check_,
                             .min_sqnr = min_sqnr_,
                             .ratio = ratio_,
                             .checking = data_.open(interface_of(m), shared, true),
                             .pool = &shared.pool,
                             .diagnostics = shared.diagnostics};
    if (!scales_.empty())
      options.encoding.scales =
          scales_ == "mse" ? weights::scale_choice::least_error : weights::scale_choice::min_max;
    return options;
  }

  quantize_report quantize_naming_file(model& m, const quantize_options& options) const {
    try {
      return quantize(m, options, own().rewrites);
    } catch (const error& e) {
      throw e.stage() == "quantizing" ? e.in_stage("quantizing " + model_path_) : e;
    }
  }

  std::string model_path_;
  std::string output_path_;
  std::string mode_;
  std::size_t bits_ = 8;
  std::size_t block_ = 0;
  std::string scales_;
  std::vector<std::string> exclude_;
  std::vector<std::string> bits_for_;
  std::optional<double> min_sqnr_;
  std::optional<double> ratio_;
  bool no_feedback_ = false;
  bool no_check_ = false;
  save_options saving_;
  activation_arguments activations_;
  rule_arguments rules_;
  report_arguments report_;
  data_arguments data_;
  model_arguments loading_;
};

}  // namespace

std::unique_ptr<subcommand> make_quantize() { return std::make_unique<quantize_command>(); }

}  // namespace graft::cli
