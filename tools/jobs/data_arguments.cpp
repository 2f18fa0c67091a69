#include "data_arguments.hpp"

#include <graft/data/file_names.hpp>
#include <graft/data/images.hpp>
#include <graft/data/samples.hpp>

#include <algorithm>
#include <cstdint>
#include <limits>

namespace graft::jobs {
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

bool has_arrays_on_top(const std::filesystem::path& path) {
  std::error_code no_folder;
  const std::vector<std::filesystem::path> entries = data::visible_entries(path, no_folder);
  return data::is_sample_file(path) || std::any_of(entries.begin(), entries.end(), data::is_sample_file);
}

}  // namespace

void data_arguments::declare(option_list& options) {
  constexpr std::size_t largest = std::numeric_limits<std::uint32_t>::max();
  options.group(option_list::common);
  options.option("--data", "D", path_,
                 "Samples: a .npz, .npy or image file, or a folder of those or of input_0.pb");
  options.group("Samples");
  options.count("--batch", 1, largest, batch_, "Cut axis 0 of the samples into runs of N");
  options.repeated("--carry", "OUT:IN", carries_, "Feed an output to the next run's input (repeats)");
  options.count("--seed", 0, largest, seed_, "Seed for made-up inputs and random operators (default: 0)");
  images_.declare(options);
}

compare_options data_arguments::open(const model_interface& ports, const context& shared,
                                     bool calibration) const {
  if (batch_ != 0 && !has_data()) throw usage_error{"--batch needs --data"};
  if (images_.any_given() && !path_) throw usage_error{"the --image options need --data"};
  compare_options options{.pool = &shared.pool, .seed = seed_};
  for (const std::string& spelled : carries_) options.carries.push_back(parse_carry(spelled, ports));
  const data::sample_options cutting{batch_, calibration, options.carries, shared.diagnostics};
  if (path_) options.samples = open_files(ports, cutting);
  if (read_) options.samples = data::samples_of(count_, read_, ports, cutting);
  if (shared.on_samples_opened) shared.on_samples_opened();
  return options;
}

bool data_arguments::gives(std::string_view input) const {
  if (!path_) return false;
  if (!array_names_) array_names_ = data::array_names(*path_);
  return array_names_->contains(std::string{input});
}

sample_source data_arguments::open_files(const model_interface& ports,
                                         const data::sample_options& options) const {
  const data::image_folder found = data::find_images(*path_);
  const bool has_images = !found.images.empty() || !found.undecodable.empty();
  if (has_images && (images_.any_given() || !has_arrays_on_top(*path_))) {
    try {
      return data::open_images(found, ports, images_.parsed(), options);
    } catch (const data::image_option_error& e) {
      throw usage_error{e.what()};
    }
  }

  if (std::error_code absent;
      std::filesystem::is_directory(*path_, absent) && found.arrays.empty() && found.unlisted.empty())
    fail("reading ", *path_, ": the folder holds no .npy, .npz or input_0.pb, and no image");
  sample_source arrays = data::open_samples(*path_, ports, options);
  if (images_.any_given())
    throw usage_error{text("the --image options are for images, and ", *path_, " holds none")};
  if (has_images) {
    emit(options.diagnostics,
         {severity::warning, "reading " + *path_,
          "it holds both arrays and images; the arrays are used, unless an --image option is given"});
  }
  return arrays;
}

}  // namespace graft::jobs
