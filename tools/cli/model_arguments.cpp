#include "model_arguments.hpp"

#include <graft/core/os/mapped_file.hpp>
#include <graft/data/npy.hpp>
#include <graft/ir/interface.hpp>
#include <graft/onnx/load.hpp>

#include <algorithm>
#include <optional>
#include <string_view>

#include "../jobs/error_stage.hpp"
#include "../jobs/extended.hpp"
#include "../jobs/numbers.hpp"
#include "output_guard.hpp"

namespace graft::cli {
namespace {

/// Names may hold colons, as TensorFlow's do, so the last one counts.
input_shape parse_shape(const std::string& spelled) {
  const std::size_t colon = spelled.rfind(':');
  if (colon != std::string::npos && colon > 0) {
    const std::string sizes = spelled.substr(colon + 1);
    const std::optional<ints> shape = sizes.empty() ? ints{} : parse_list<std::int64_t>(sizes, "xX,");
    if (shape && sizes.find('-') == std::string::npos) return {spelled.substr(0, colon), *shape};
  }
  throw usage_error{text("--input-shape takes NAME:1x3x224x224, not '", spelled, '\'')};
}

template <class Number>
tensor scalar_or_list(const std::vector<Number>& numbers) {
  return numbers.size() == 1 ? tensor::scalar(numbers[0]) : tensor::list(numbers);
}

named_tensor parse_setting(const std::string& spelled) {
  const std::size_t equals = spelled.find('=');
  if (equals != std::string::npos && equals > 0) {
    const std::string name = spelled.substr(0, equals);
    const std::string value = spelled.substr(equals + 1);
    if (value == "true" || value == "True") return {name, tensor::scalar(true)};
    if (value == "false" || value == "False") return {name, tensor::scalar(false)};
    if (const auto whole = parse_list<std::int64_t>(value, ",")) return {name, scalar_or_list(*whole)};
    if (const auto real = parse_list<double>(value, ",")) return {name, scalar_or_list(*real)};
    if (value.ends_with(".npy")) {
      protect_input(value);
      return {name, with_stage("reading " + value, [&] { return data::read_npy(os::map_file(value)); })};
    }
  }
  throw usage_error{
      text("--set takes NAME=VALUE, where VALUE is true, false, numbers with commas or a .npy file, not '",
           spelled, '\'')};
}

std::vector<interface_port> inputs_of(const std::string& path) {
  return interface_of(graft::load(path, {.keep_overridable_initializers = true})).inputs;
}

template <class Items>
void require_distinct(const Items& items, std::string_view option) {
  for (const auto& item : items) {
    if (find_named(items, item.name) != &item)
      throw usage_error{text(option, " names '", item.name, "' twice")};
  }
}

}  // namespace

void model_arguments::declare(option_list& options) {
  options.group("Reading the model");
  options.repeated("--input-shape", "NAME:1x3x224x224", shapes_, "Fix the shape of an input (repeats)");
  options.repeated("--set", "NAME=VALUE", settings_, "Turn an input into a constant (repeats)");
  options.flag("--keep-overridable", keep_overridable_,
               "Keep as inputs the initializers that are also listed as inputs");
  options.flag("--trust-axis-names", trust_axis_names_,
               "Take the axes of inputs that share a name to be equal");
}

model model_arguments::load(const std::string& path, const context& shared) const {
  return load_beside(path, path, shared);
}

std::pair<model, model> model_arguments::load_both(const std::string& first, const std::string& second,
                                                   const context& shared) const {
  return {load_beside(first, second, shared), load_beside(second, first, shared)};
}

void model_arguments::require_unused(const std::string& path) const {
  if (shapes_.empty() && settings_.empty() && !keep_overridable_ && !trust_axis_names_) return;
  throw usage_error{
      text("--input-shape, --set, --keep-overridable and --trust-axis-names are only for ONNX, and ", path,
           " is compiled already")};
}

model model_arguments::load_beside(const std::string& path, const std::string& other,
                                   const context& shared) const {
  load_options options{.operators = own().operators,
                       .keep_overridable_initializers = keep_overridable_,
                       .diagnostics = shared.diagnostics,
                       .trust_axis_names = trust_axis_names_};
  if (samples_ != nullptr)
    options.keep_overridable = [this](std::string_view input) { return samples_->gives(input); };
  for (const std::string& spelled : shapes_) options.input_shapes.push_back(parse_shape(spelled));
  for (const std::string& spelled : settings_) options.constants.push_back(parse_setting(spelled));
  require_distinct(options.input_shapes, "--input-shape");
  require_distinct(options.constants, "--set");

  if (other != path && !(shapes_.empty() && settings_.empty())) {
    const std::vector<interface_port> own = inputs_of(path);
    const std::vector<interface_port> others = inputs_of(other);
    const auto only_the_others = [&](const auto& option) {
      return find_named(own, option.name) == nullptr && find_named(others, option.name) != nullptr;
    };
    std::erase_if(options.input_shapes, only_the_others);
    std::erase_if(options.constants, only_the_others);
  }
  model loaded = graft::load(path, options);
  check_planned_outputs();
  return loaded;
}

}  // namespace graft::cli
