#include "data_arguments.hpp"

#include <graft/data/samples.hpp>

#include <cstdint>
#include <limits>

namespace graft::cli {
namespace {

/// Names may hold colons, so the model's interface tells which one separates the two.
carry parse_carry(const std::string& spelled, const model_interface& ports) {
  std::optional<carry> likeliest;
  for (std::size_t colon = spelled.find(':', 1); colon < spelled.size() - 1 && !spelled.empty();
       colon = spelled.find(':', colon + 1)) {
    carry split{spelled.substr(0, colon), spelled.substr(colon + 1)};
    const bool has_output = find_named(ports.outputs, split.output) != nullptr;
    if (has_output && find_named(ports.inputs, split.input) != nullptr) return split;
    if (has_output || !likeliest) likeliest = std::move(split);
  }
  if (!likeliest) throw usage_error{text("--carry takes OUT:IN, not '", spelled, '\'')};
  return *likeliest;
}

}  // namespace

void data_arguments::declare(const option_list& options) {
  constexpr std::size_t largest = std::numeric_limits<std::uint32_t>::max();
  options.option("--data", "D", path_, "Samples: a .npz or .npy file, or a folder of those or of input_0.pb");
  options.count("--batch", 1, largest, batch_, "Cut axis 0 of the samples into runs of N");
  options.repeated("--carry", "OUT:IN", carries_, "Feed an output to the next run's input (repeats)");
  options.count("--seed", 0, largest, seed_, "Seed for made-up inputs and random operators (default: 0)");
}

compare_options data_arguments::open(const model_interface& ports, const context& shared,
                                     bool calibration) const {
  if (batch_ != 0 && !path_) throw usage_error{"--batch needs --data"};
  compare_options options{.pool = &shared.pool, .seed = seed_};
  for (const std::string& spelled : carries_) options.carries.push_back(parse_carry(spelled, ports));
  if (path_)
    options.samples = data::open_samples(
        *path_, ports, {.batch = batch_, .calibration = calibration, .carries = options.carries});
  return options;
}

}  // namespace graft::cli
