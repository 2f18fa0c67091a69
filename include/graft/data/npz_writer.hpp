#pragma once

#include <graft/core/os/spool_file.hpp>
#include <graft/core/printable.hpp>
#include <graft/core/samples.hpp>
#include <graft/data/detail/npy_format.hpp>
#include <graft/data/detail/zip.hpp>

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

namespace graft::data {

/// How the runs of one output were put together.
enum class joining {
  alone,         ///< There was one run, and its sample had no extra axis.
  stacked,       ///< Along a new leading axis.
  concatenated,  ///< Along axis 0, from which the samples were cut.
  separate,      ///< The shapes differ, so run i is the array "NAME/i".
};

namespace detail {

/// An archive's names are UTF-8 paths. This one is readable, and leads out of no folder that it is unpacked
/// in.
inline std::string entry_name(std::string_view output) {
  std::string name = printable(output);
  for (std::size_t at = name.find(".."); at != std::string::npos; at = name.find("..", at + 1)) {
    const auto is_border = [&](std::size_t i) {
      return i >= name.size() || name[i] == '/' || name[i] == '\\';
    };
    if ((at == 0 || is_border(at - 1)) && is_border(at + 2)) name.replace(at, 2, "__");
  }
  return name;
}

}  // namespace detail

/// One array of a .npz file that has been written.
struct written_array {
  std::string
      name;  ///< That of the output, but printable, and with "__" for each ".." that would be a folder.
  element_type type;
  extents shape;  ///< That of the first run, if they are separate.
  joining joined;
};

/// Writes the outputs of any number of runs as a .npz file, which appears on `commit` or not at all. They
/// wait in a temporary file, not in memory. bfloat16 is written as float32, and 4-bit integers as 8-bit ones.
class npz_writer {
 public:
  explicit npz_writer(const std::filesystem::path& path, detail::zip_codec codec = detail::available_codec)
      : zip_{path, codec} {}

  /// `source` tells how the run's inputs were laid out, which its outputs follow.
  void add(const named_tensors& outputs, const sample& source = {}) {
    if (runs_++ == 0) name_arrays(outputs);
    require(outputs.size() == arrays_.size(), "expected ", arrays_.size(), " outputs, found ",
            outputs.size());
    stretch next{.rows = source.rows};
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const tensor& value = outputs[i].value;
      require(outputs[i].name == outputs_[i] && detail::storable_type(value.type()) == arrays_[i].type,
              "the output '", outputs_[i], "' changes its name or type between runs");
      spool_.append((value.type() == arrays_[i].type ? value : value.converted(arrays_[i].type)).bytes());
      next.shapes.push_back(value.shape());
      next.offsets.push_back(next.offsets.back() + byte_size(arrays_[i].type, value.size()));
    }
    any_stacked_ = any_stacked_ || source.stacked;
    if (stretches_.empty() || stretches_.back().shapes != next.shapes || stretches_.back().rows != next.rows)
      stretches_.push_back(std::move(next));
    ++stretches_.back().runs;
  }

  std::vector<written_array> commit() {
    std::set<std::string_view> written;
    for (std::size_t i = 0; i < arrays_.size(); ++i) {
      join(i);
      if (written.insert(arrays_[i].name).second) write(i);
    }
    zip_.commit();
    return arrays_;
  }

 private:
  using byte_sink = detail::zip_writer::byte_sink;

  /// Runs in a row that have the same shapes.
  struct stretch {
    std::vector<extents> shapes = {};
    std::vector<std::size_t> offsets = {0};  ///< Of each output within a run, and of the run's end.
    std::int64_t rows;
    std::size_t runs = 0;
  };

  struct piece {
    const extents& shape;
    std::size_t offset;
    std::size_t size;
  };

  void name_arrays(const named_tensors& outputs) {
    std::map<std::string, std::string_view> bearers;
    for (const auto& [output, value] : outputs) {
      const auto& [name, first] = *bearers.emplace(detail::entry_name(output), output).first;
      require(first == output, "the outputs '", first, "' and '", output, "' would both be the array '", name,
              '\'');
      outputs_.push_back(output);
      arrays_.push_back({name, detail::storable_type(value.type()), value.shape(), joining::alone});
    }
  }

  void join(std::size_t output) {
    written_array& array = arrays_[output];
    bool equal = true;
    bool batches = true;
    std::int64_t rows = 0;
    for (const stretch& each : stretches_) {
      const extents& shape = each.shapes[output];
      equal = equal && shape == array.shape;
      batches = batches && each.rows > 0 && !shape.empty() && shape[0] == each.rows &&
                std::equal(shape.begin() + 1, shape.end(), array.shape.begin() + 1, array.shape.end());
      rows += each.rows * to_int(each.runs);
    }
    if (batches) {
      array.joined = joining::concatenated;
      array.shape[0] = rows;
    } else if (!equal) {
      array.joined = joining::separate;
    } else if (runs_ > 1 || any_stacked_) {
      array.joined = joining::stacked;
      array.shape.insert(array.shape.begin(), to_int(runs_));
    }
  }

  void for_each_piece(std::size_t output, function_ref<void(const piece&)> visit) const {
    std::size_t start = 0;
    for (const stretch& each : stretches_) {
      const std::vector<std::size_t>& offsets = each.offsets;
      for (std::size_t run = 0; run < each.runs; ++run, start += offsets.back())
        visit({each.shapes[output], start + offsets[output], offsets[output + 1] - offsets[output]});
    }
  }

  void pour(const piece& part, byte_sink sink) {
    for (std::size_t done = 0; done < part.size; done += buffer_.size()) {
      const std::span<std::byte> room = std::span{buffer_}.first(std::min(buffer_.size(), part.size - done));
      spool_.read(part.offset + done, room);
      sink(room);
    }
  }

  void write(std::size_t output) {
    const written_array& array = arrays_[output];
    const auto add_entry = [&](const std::string& name, const extents& shape,
                               function_ref<void(byte_sink)> produce) {
      const std::string preamble = detail::npy_preamble(array.type, shape);
      zip_.add(name + ".npy", [&](byte_sink sink) {
        sink(std::as_bytes(std::span{preamble}));
        produce(sink);
      });
    };
    if (array.joined != joining::separate) {
      return add_entry(array.name, array.shape, [&](byte_sink sink) {
        for_each_piece(output, [&](const piece& part) { pour(part, sink); });
      });
    }
    std::size_t run = 0;
    for_each_piece(output, [&](const piece& part) {
      add_entry(text(array.name, '/', run++), part.shape, [&](byte_sink sink) { pour(part, sink); });
    });
  }

  detail::zip_writer zip_;
  os::spool_file spool_;
  std::vector<std::byte> buffer_ = std::vector<std::byte>(std::size_t{1} << 18U);
  std::vector<std::string> outputs_;
  std::vector<written_array> arrays_;
  std::vector<stretch> stretches_;
  std::size_t runs_ = 0;
  bool any_stacked_ = false;
};

}  // namespace graft::data
