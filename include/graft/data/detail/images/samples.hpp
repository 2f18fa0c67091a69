#pragma once

#include <graft/core/function_ref.hpp>
#include <graft/core/os/file_claim.hpp>
#include <graft/core/os/mapped_file.hpp>
#include <graft/core/samples.hpp>
#include <graft/data/detail/images/choice.hpp>
#include <graft/data/detail/images/decode.hpp>
#include <graft/data/detail/images/format.hpp>
#include <graft/data/file_names.hpp>
#include <graft/data/images.hpp>
#include <graft/data/sample_options.hpp>

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace graft::data::detail {

struct image_feed {
  std::vector<std::filesystem::path> files;
  std::string input;
  image_recipe recipe;
  std::size_t batch = 1;  ///< The last run may have fewer.
  image_decoder decode = nullptr;
  os::file_claim claim = {};
};

inline image read_fitted(const std::filesystem::path& path, const image_feed& feed) {
  try {
    const shared_bytes file = os::map_file(path);
    return feed.recipe.fit(
        decode_image({reinterpret_cast<const char*>(file.bytes.data()), file.bytes.size()}, feed.decode));
  } catch (const error& e) {
    throw e.in_stage("reading " + path.string()).of_kind(fault::samples);
  }
}

inline sample image_run(const image_feed& all, std::size_t first) {
  const auto files = std::span{all.files}.subspan(first, std::min(all.batch, all.files.size() - first));
  std::vector<image> batch;
  for (const std::filesystem::path& file : files) {
    batch.push_back(read_fitted(file, all));
    require(batch.back().size == batch.front().size, "one batch cannot hold ", files.front().string(), " (",
            batch.front().size, ") and ", file.string(), " (", batch.back().size, "); give ",
            all.recipe.spell("image_options::size"));
  }
  const bool has_batch_axis = all.recipe.layout.starts_with('n');
  return {.inputs = {{all.input, all.recipe.to_tensor(batch)}},
          .continues = first > 0 && all.files[first - 1].parent_path() == files.front().parent_path(),
          .origin = files.front().string() + (files.size() > 1 ? " to " + files.back().string() : ""),
          .stacked = !has_batch_axis,
          .rows = has_batch_axis ? to_int(files.size()) : 0,
          .position = static_cast<double>(first) / static_cast<double>(all.files.size())};
}

inline const interface_port& only_input(const model_interface& ports, const std::vector<carry>& carries,
                                        option_speller spell) {
  std::vector<interface_port> needed = ports.inputs;
  std::erase_if(needed, [&](const interface_port& port) {
    return port.has_default ||
           std::any_of(carries.begin(), carries.end(), [&](const carry& c) { return c.input == port.name; });
  });
  require(needed.size() == 1, "images feed one input, but the model's inputs are ", quoted_names(needed),
          "; fix the others with ", spell("load_options::constants"),
          ", or use a .npz with an array for each");
  return *find_named(ports.inputs, needed.front().name);
}

inline image_feed plan_feed(const image_folder& found, const model_interface& ports,
                            const image_options& images, const sample_options& options,
                            function_ref<void(const std::string&)> warn) {
  require(!found.images.empty() || !found.undecodable.empty(), "there is no image");
  if (!found.undecodable.empty()) {
    const std::string problem =
        text("cannot decode ", some_of(found.undecodable, "image"), "; an image must be ", image_formats);
    require(!found.images.empty(), problem);
    warn(problem);
  }
  if (!found.arrays.empty()) warn("the images are used, and not " + some_of(found.arrays, "array file"));
  if (!found.unlisted.empty()) warn("cannot list " + some_of(found.unlisted, "folder"));

  const interface_port& input = only_input(ports, options.carries, images.spell);
  image_feed feed{found.images, input.name, recipe_chooser{images, input}.choose()};
  feed.claim = os::claim_files(found.images);
  if (is_float(feed.recipe.type) && !images.sets_values())
    warn(text("pixels go in as 0 to 1; if the model was trained on other values, give ",
              images.spell("image_options::mean"), ", ", images.spell("image_options::stddev"), " or ",
              images.spell("image_options::range")));

  const std::size_t fixed = fixed_extent(input, feed.recipe.layout, 'n');
  if (fixed > 0 && options.batch > 0 && options.batch != fixed)
    throw image_option_error{images.spell("sample_options::batch"),
                             ' ',
                             options.batch,
                             " does not suit the input '",
                             input.name,
                             "', which is ",
                             input};
  feed.batch = std::max({fixed, options.batch, std::size_t{1}});
  if (const std::size_t left_over = fixed > 0 ? feed.files.size() % fixed : 0; left_over > 0) {
    const std::string problem =
        text("the input '", input.name, "' takes ", fixed, " images at a time, which leaves out the last ",
             left_over, " of ", feed.files.size());
    // Calibration can do without them. Anything else would answer for fewer images than it was asked about.
    require(options.calibration && left_over < feed.files.size(), problem);
    warn(problem);
    feed.files.resize(feed.files.size() - left_over);
  }
  return feed;
}

template <class>
sample_source open_image_files(const image_folder& found, const model_interface& ports,
                               const image_options& images, const sample_options& options,
                               image_decoder decode) {
  const std::string stage = "reading " + found.path.string();
  const auto warn = [&](const std::string& problem) {
    emit(options.diagnostics, {severity::warning, stage, problem});
  };
  const auto feed = std::make_shared<image_feed>();
  try {
    *feed = plan_feed(found, ports, images, options, warn);
  } catch (const image_option_error&) {
    throw;
  } catch (const error& e) {
    throw e.in_stage(stage);
  }
  feed->decode = decode;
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

}  // namespace graft::data::detail
