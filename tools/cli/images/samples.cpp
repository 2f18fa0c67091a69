#include "samples.hpp"

#include <graft/core/function_ref.hpp>
#include <graft/core/os/file_claim.hpp>
#include <graft/core/os/mapped_file.hpp>
#include <graft/data/file_names.hpp>

#include <algorithm>
#include <memory>
#include <utility>

#include "../error_stage.hpp"
#include "decode.hpp"
#include "format.hpp"

namespace graft::cli {
namespace {

using data::some_of;

struct image_feed {
  std::vector<std::filesystem::path> files;
  std::string input;
  image_recipe recipe;
  std::size_t batch = 1;  ///< The last run may have fewer.
  os::file_claim claim = {};
};

image read_fitted(const std::filesystem::path& path, const image_recipe& recipe) {
  return with_stage("reading " + path.string(), [&] {
    const shared_bytes file = os::map_file(path);
    return recipe.fit(decode_image({reinterpret_cast<const char*>(file.bytes.data()), file.bytes.size()}));
  });
}

sample image_run(const image_feed& all, std::size_t first) {
  const auto files = std::span{all.files}.subspan(first, std::min(all.batch, all.files.size() - first));
  std::vector<image> batch;
  for (const std::filesystem::path& file : files) {
    batch.push_back(read_fitted(file, all.recipe));
    require(batch.back().size == batch.front().size, "one batch cannot hold ", files.front().string(), " (",
            batch.front().size, ") and ", file.string(), " (", batch.back().size, "); give --image-size");
  }
  const bool has_batch_axis = all.recipe.layout.starts_with('n');
  return {.inputs = {{all.input, all.recipe.to_tensor(batch)}},
          .continues = first > 0 && all.files[first - 1].parent_path() == files.front().parent_path(),
          .origin = files.front().string() + (files.size() > 1 ? " to " + files.back().string() : ""),
          .stacked = !has_batch_axis,
          .rows = has_batch_axis ? to_int(files.size()) : 0,
          .position = static_cast<double>(first) / static_cast<double>(all.files.size())};
}

const interface_port& only_input(const model_interface& ports, const std::vector<carry>& carries) {
  std::vector<interface_port> needed = ports.inputs;
  std::erase_if(needed, [&](const interface_port& port) {
    return port.has_default ||
           std::any_of(carries.begin(), carries.end(), [&](const carry& c) { return c.input == port.name; });
  });
  require(needed.size() == 1, "images feed one input, but the model's inputs are ", quoted_names(needed),
          "; fix the others with --set, or use a .npz with an array for each");
  return *find_named(ports.inputs, needed.front().name);
}

image_feed plan_feed(const image_folder& found, const image_arguments& arguments,
                     const model_interface& ports, const data::sample_options& options,
                     function_ref<void(const std::string&)> warn) {
  if (!found.undecodable.empty()) {
    const std::string problem =
        text("cannot decode ", some_of(found.undecodable, "image"), "; an image must be ", image_formats);
    require(!found.images.empty(), problem);
    warn(problem);
  }
  if (!found.arrays.empty()) warn("the images are used, and not " + some_of(found.arrays, "array file"));
  if (!found.unlisted.empty()) warn("cannot list " + some_of(found.unlisted, "folder"));

  const interface_port& input = only_input(ports, options.carries);
  image_feed feed{found.images, input.name, arguments.recipe_for(input)};
  feed.claim = os::claim_files(found.images);
  if (is_float(feed.recipe.type) && !arguments.sets_values())
    warn(
        "pixels go in as 0 to 1; if the model was trained on other values, give --image-mean, --image-std or "
        "--image-range");

  const std::size_t fixed = fixed_extent(input, feed.recipe.layout, 'n');
  if (fixed > 0 && options.batch > 0 && options.batch != fixed)
    throw usage_error{
        text("--batch ", options.batch, " does not suit the input '", input.name, "', which is ", input)};
  feed.batch = std::max({fixed, options.batch, std::size_t{1}});
  if (const std::size_t spare = fixed > 0 ? feed.files.size() % fixed : 0; spare > 0) {
    const std::string problem =
        text("the input '", input.name, "' takes ", fixed, " images at a time, which leaves out the last ",
             spare, " of ", feed.files.size());
    // Calibration can do without them. Anything else would answer for fewer images than it was asked about.
    require(options.calibration && spare < feed.files.size(), problem);
    warn(problem);
    feed.files.resize(feed.files.size() - spare);
  }
  return feed;
}

}  // namespace

sample_source open_images(const image_folder& found, const image_arguments& arguments,
                          const model_interface& ports, const data::sample_options& options) {
  const std::string stage = "reading " + found.path.string();
  const auto warn = [&](const std::string& problem) {
    emit(options.diagnostics, {severity::warning, stage, problem});
  };
  const auto feed = std::make_shared<const image_feed>(
      with_stage(stage, [&] { return plan_feed(found, arguments, ports, options, warn); }));
  const std::size_t count = feed->files.size();
  emit(options.diagnostics,
       {severity::note, stage,
        text(count, count == 1 ? " image, " : " images, ", feed->recipe,
             found.others.empty() ? "" : "; ignored " + some_of(found.others, "other file"))});

  return sample_source{[feed]() -> sample_source::reader {
    return [feed, next = std::size_t{0}]() mutable -> std::optional<sample> {
      if (next >= feed->files.size()) return std::nullopt;
      return image_run(*feed, std::exchange(next, next + feed->batch));
    };
  }};
}

}  // namespace graft::cli
