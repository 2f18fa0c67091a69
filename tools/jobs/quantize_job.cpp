#include "quantize_job.hpp"

#include <graft/quantize.hpp>
#include <graft/report/float_models.hpp>
#include <graft/report/page.hpp>

#include <array>

#include "reports.hpp"

namespace graft::jobs {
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

quantize_report quantize_naming(model& m, const std::string& name, const quantize_options& options) {
  try {
    return quantize(m, options, own().rewrites);
  } catch (const error& e) {
    throw e.stage() == "quantizing" ? e.in_stage("quantizing " + name) : e;
  }
}

}  // namespace

void quantize_job::declare(option_list& options) {
  options.choice("--mode", {"weights", "dynamic", "static"}, mode_,
                 "What to quantize (default: static with --data or --stats, otherwise weights)");
  options.count("--bits", 2, 8, bits_, "The range of the weights' codes (default: 8)");
  options.count(
      "--block", 2, 65536, block_,
      "Give so many inputs of a channel one scale, and pack codes of up to 4 bits; for --mode weights");
  options.repeated("--exclude", "GLOB", exclude_,
                   "Leave these weights, or these nodes and their weights, in float");
  options.option("--min-sqnr", "DB", min_sqnr_,
                 "Keep every output over this many dB, or fail; needs --data, unless it is 0 for no bound");
  options.group("Weights");
  options.repeated("--bits-for", "GLOB=N", bits_for_, "Give these weights, or those of these nodes, N bits");
  options.option("--ratio", "R", ratio_,
                 "Mix blocks of 4 and 8 bits, so that the tensors are R times smaller");
  options.choice("--scales", {"minmax", "mse"}, scales_,
                 "Cover each channel, or search for the least error (default: minmax for 8-bit matrices in "
                 "float layers)");
  options.flag("--no-error-feedback", no_feedback_, "Give each weight its nearest code, which is quicker");
  activations.declare(options);
  data.declare(options);
  options.group("Samples");
  options.flag("--no-check", no_check_, "Do not run the model to see how far its outputs moved");
  rules_.declare(options);
}

outcome quantize_job::run(model& m, const std::string& name, bool wants_page, const context& shared) const {
  quantize_options options = options_for(m, shared);
  const auto floats = wants_page ? std::make_shared<page::float_models>(m, options.activations) : nullptr;
  const quantize_report report = quantize_naming(m, name, options);
  outcome result{.text = to_string(report),
                 .object = describe(report),
                 .doubt = no_check_ ? "" : doubt_in(report.check)};
  if (!wants_page) return result;
  result.page = [=, how = options.checking](const std::string& output, std::size_t bytes, thread_pool& pool) {
    return page::of_quantizing({name, floats->original()}, {output, m}, bytes, report, floats->unrounded(),
                               on_pool(how, pool));
  };
  return result;
}

bool quantize_job::is_static() const {
  return mode_.empty() ? (data.has_data() && !has_blocks()) || activations.has_statistics()
                       : mode_ == "static";
}

void quantize_job::check_usage() const {
  if (is_static() && !data.has_data() && !activations.has_statistics())
    throw usage_error{"--mode static needs --data or --stats"};
  if (!is_static()) activations.require_none();
  if (has_blocks() && (is_static() || mode_ == "dynamic"))
    throw usage_error{text(block_ != 0 ? "--block" : "--ratio", " needs --mode weights")};
  if (has_blocks() && scales_ == "minmax")
    throw usage_error{"the scales of a --block are always searched for"};
  if (ratio_ && bits_ > 4 && bits_ < 8) throw usage_error{"--ratio needs --bits of 4 or fewer"};
  if (ratio_ && *ratio_ <= 0) throw usage_error{"--ratio must be positive"};
  if (min_sqnr_.value_or(0) == 0) return;
  if (!data.has_data()) throw usage_error{"--min-sqnr needs --data"};
  if (no_check_) throw usage_error{"--min-sqnr cannot go with --no-check"};
}

quantize_options quantize_job::options_for(const model& m, const context& shared) const {
  quantize_options options{.mode = is_static()          ? quantize_mode::static_activations
                                   : mode_ == "dynamic" ? quantize_mode::dynamic_activations
                                                        : quantize_mode::weights,
                           .encoding = {.bits = static_cast<int>(bits_), .block = block_},
                           .activations = activations.open(shared),
                           .exclude = exclude_,
                           .bits_for = bits_overrides(bits_for_),
                           .rules = rules_.open(shared),
                           .error_feedback = !no_feedback_,
                           .check = !no_check_,
                           .min_sqnr = min_sqnr_,
                           .ratio = ratio_,
                           .checking = data.open(interface_of(m), shared, true),
                           .pool = &shared.pool,
                           .diagnostics = shared.diagnostics};
  if (!scales_.empty())
    options.encoding.scales =
        scales_ == "mse" ? weights::scale_choice::least_error : weights::scale_choice::min_max;
  return options;
}

}  // namespace graft::jobs
