#include "activation_arguments.hpp"

#include <graft/ir/print.hpp>
#include <graft/quant/statistics_file.hpp>

#include <array>
#include <sstream>
#include <utility>

namespace graft::jobs {

void activation_arguments::declare(option_list& options) {
  options.group("The static mode");
  options.choice("--calibrate", {"minmax", "percentile", "entropy", "mse"}, calibrator_,
                 "How to choose the activations' ranges (default: the better of mse and minmax)");
  options.option("--percentile", "P", percentile_, "What --calibrate percentile keeps (default: 99.999)");
  options.several("--stats", "FILE", statistics_, "Statistics from 'graft calibrate', which are merged");
  options.choice("--activations", {"uint8", "int8", "uint16", "int16"}, type_,
                 "Their type; the signed ones have no zero point (default: uint8)");
  options.count("--activation-bits", 2, 16, bits_, "The range of their codes (default: that of the type)");
  options.flag("--power-of-two", power_of_two_, "Round the scales of integer layers up to powers of two");
  options.flag("--no-equalization", no_equalization_, "Do not even out the channels between layers");
  options.flag("--no-smoothing", no_smoothing_, "Do not move the activations' outliers into the weights");
  options.flag("--no-bias-correction", no_bias_correction_, "Do not cancel each layer's mean error");
  options.flag("--simulate", simulate_, "Write FakeQuantize nodes instead of integers");
  options.choice("--print-after", {"partition", "annotate", "calibrate", "realize"}, shown_stage_,
                 "Print the graph after this stage, to standard error");
}

void activation_arguments::require_none() const {
  const std::array<std::pair<const char*, bool>, 11> given{{{"--calibrate", !calibrator_.empty()},
                                                            {"--percentile", percentile_.has_value()},
                                                            {"--stats", has_statistics()},
                                                            {"--activations", !type_.empty()},
                                                            {"--activation-bits", bits_ != 0},
                                                            {"--power-of-two", power_of_two_},
                                                            {"--no-equalization", no_equalization_},
                                                            {"--no-smoothing", no_smoothing_},
                                                            {"--no-bias-correction", no_bias_correction_},
                                                            {"--simulate", simulate_},
                                                            {"--print-after", !shown_stage_.empty()}}};
  for (const auto& [name, is_given] : given) {
    if (is_given) throw usage_error{text(name, " is for the static mode, which needs --data or --stats")};
  }
}

quant::settings activation_arguments::open(const context& shared) const {
  quant::settings chosen{.format = {.power_of_two = power_of_two_},
                         .equalize = !no_equalization_,
                         .smooth = !no_smoothing_,
                         .correct_biases = !no_bias_correction_,
                         .simulate = simulate_};
  for (const element_type type : {element_type::int8, element_type::uint16, element_type::int16}) {
    if (type_ == to_string(type)) chosen.format.type = type;
  }
  if (bits_ > bit_width(chosen.format.type))
    throw usage_error{"over 8 --activation-bits need --activations uint16 or int16"};
  if (bits_ != 0) chosen.format.bits = static_cast<int>(bits_);

  if (percentile_ && calibrator_ != "percentile")
    throw usage_error{"--percentile needs --calibrate percentile"};
  if (percentile_ && (*percentile_ <= 50 || *percentile_ > 100))
    throw usage_error{"--percentile is over 50 and at most 100"};
  const std::array<quant::calibrator, 4> calibrators{
      quant::min_max{}, percentile_ ? quant::percentile{*percentile_} : quant::percentile{}, quant::entropy{},
      quant::least_error{}};
  for (const quant::calibrator& method : calibrators) {
    if (method.name() == calibrator_) chosen.ranges = method;
  }

  chosen.gathered = gathered_;
  if (!statistics_.empty()) {
    const std::vector<std::filesystem::path> paths{statistics_.begin(), statistics_.end()};
    chosen.gathered = std::make_shared<quant::statistics>(quant::load_statistics(paths));
  }
  chosen.on_stage = [this, &shared](std::string_view stage, const model& m) {
    if (stage != shown_stage_) return;
    std::istringstream lines{to_string(m.graph())};
    for (std::string line; std::getline(lines, line);) shared.show(stage, line);
  };
  return chosen;
}

json to_json(const quant::report& report) {
  json steps = json::array();
  for (const quant::step_report& step : report.steps) {
    steps.append(json::object({{"name", step.name},
                               {"places", step.places},
                               {"sqnr_before", step.sqnr_before},
                               {"sqnr_after", step.sqnr_after},
                               {"kept", step.kept}}));
  }
  json nodes = json::array();
  for (const quant::node_report& n : report.nodes) {
    nodes.append(json::object({{"node", n.node},
                               {"operator", n.op},
                               {"integer", n.reason.empty()},
                               {"reason", n.reason.empty() ? json{} : json{n.reason}},
                               {"sqnr", n.sqnr}}));
  }
  return json::object({{"calibrator", report.calibrator.empty() ? json{} : json{report.calibrator}},
                       {"calibration_samples", report.calibration_samples},
                       {"held_out", report.held_out},
                       {"steps", steps},
                       {"left_in_float", report.left_in_float},
                       {"integer_products", report.integer_products()},
                       {"nodes", nodes}});
}

}  // namespace graft::jobs
