#pragma once

#include <graft/core/spelling.hpp>
#include <graft/data/detail/file_runs.hpp>
#include <graft/data/detail/stored_arrays.hpp>
#include <graft/ops/decoder_interface.hpp>

#include <algorithm>
#include <cstddef>
#include <set>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

namespace graft::data::detail {

/// The arrays that are given to a model together.
struct array_set {
  std::vector<std::pair<std::string, stored_array>> by_input;

  [[nodiscard]] named_tensors read() const {
    named_tensors arrays;
    for (const auto& [input, array] : by_input) arrays.push_back({input, array.read()});
    return arrays;
  }
};

struct matched_arrays {
  std::vector<array_set> sets;  ///< Several only from `numpy.savez(file, *samples)`.
  strings unused;
};

/// Decides which array of a file is for which input.
class array_matcher {
 public:
  array_matcher(model_interface ports, sample_options options)
      : ports_{std::move(ports)},
        options_{std::move(options)},
        implied_{ports_},
        frozen_{ports_.frozen.begin(), ports_.frozen.end()} {
    for (const interface_port& port : ports_.inputs) {
      input_names_.insert(port.name);
      if (is_required(port)) required_.push_back(port);
    }
  }

  [[nodiscard]] matched_arrays match(const stored_arrays& file) const {
    for (const stored_array& array : file.arrays) refuse_frozen(array.name);
    const bool spells_all = has_implied_by_position(file.arrays);
    matched_arrays found{{file.format == array_format::single ? for_only_input(file.arrays[0])
                                                              : by_name_or_position(file, spells_all)},
                         {}};
    if (file.format == array_format::npz && !spells_all) add_further_samples(file.arrays, found.sets);
    std::set<std::string_view> used;
    for (const array_set& set : found.sets) {
      for (const auto& [input, array] : set.by_input) used.insert(array.name);
    }
    for (const stored_array& array : file.arrays) {
      if (!used.contains(array.name)) found.unused.push_back(array.name);
    }
    return found;
  }

  [[nodiscard]] file_runs runs_of(const array_set& set) const {
    return {set.read(), ports_.inputs, options_};
  }

 private:
  /// What numpy.savez calls an argument without a keyword.
  static std::string positional_name(std::size_t position) { return text("arr_", position); }

  void refuse_frozen(const std::string& name) const {
    require(!frozen_.contains(name), "the input '", name,
            "' was frozen at its default, so the array for it cannot be used; read the ONNX model with "
            "--keep-overridable, or leave the array out");
  }

  [[nodiscard]] bool names_an_input(const stored_array& array) const {
    return input_names_.contains(array.name);
  }

  [[nodiscard]] bool is_required(const interface_port& port) const {
    return !port.has_default && !is_carried(port, options_) && !implied_.contains(port.name);
  }

  /// Whether `arr_1` and so on are a decoder's mask and past, and not more samples of tokens.
  [[nodiscard]] bool has_implied_by_position(const std::vector<stored_array>& arrays) const {
    std::size_t position = 0;
    for (const interface_port& port : ports_.inputs) {
      if (port.has_default || is_carried(port, options_)) continue;
      if (decoder::is_past(port.name)) {
        const stored_array* array = find_named(arrays, positional_name(position));
        return array != nullptr && is_float(array->read().type());
      }
      ++position;
    }
    return false;
  }

  [[nodiscard]] array_set for_only_input(const stored_array& array) const {
    require(required_.size() == 1, "the file holds one array, but the model's inputs are ",
            quoted_names(required_), "; use a .npz with an array for each");
    return {{{required_[0].name, array}}};
  }

  [[nodiscard]] array_set by_name_or_position(const stored_arrays& file, bool spells_all) const {
    const bool is_npz = file.format == array_format::npz;
    name_index by_name{file.arrays};
    array_set set;
    std::size_t position = 0;
    for (std::size_t i = 0; i < ports_.inputs.size(); ++i) {
      const interface_port& port = ports_.inputs[i];
      const bool is_needed = is_required(port);
      const stored_array* found = by_name.find(port.name, i);
      if (found == nullptr && !is_npz) found = unnamed_in_folder(file.arrays, by_name, i);
      const bool has_position =
          is_needed || (spells_all && implied_.contains(port.name) && !is_carried(port, options_));
      if (found == nullptr && is_npz && has_position) found = unnamed_in_npz(file.arrays, by_name, position);
      if (has_position) ++position;
      if (found != nullptr) {
        set.by_input.emplace_back(port.name, *found);
      } else if (is_needed) {
        fail(is_npz ? "no array is named after" : "no tensor is for", " the input '", port.name, "' (", port,
             "); found ", quoted_names(file.arrays),
             did_you_mean(port.name, file.arrays, &stored_array::name));
      }
    }
    return set;
  }

  /// `position` counts the inputs that go by it.
  [[nodiscard]] const stored_array* unnamed_in_npz(const std::vector<stored_array>& arrays,
                                                   name_index<stored_array>& by_name,
                                                   std::size_t position) const {
    if (required_.size() == 1 && arrays.size() == 1 && !names_an_input(arrays[0])) return arrays.data();
    return by_name.find(positional_name(position), position);
  }

  /// Other names are passed over only if there is a tensor for each input.
  [[nodiscard]] const stored_array* unnamed_in_folder(const std::vector<stored_array>& arrays,
                                                      name_index<stored_array>& by_name,
                                                      std::size_t position) const {
    if (const stored_array* nameless = by_name.find(pb_name(position), position)) return nameless;
    const bool in_order = arrays.size() == ports_.inputs.size() && !names_an_input(arrays[position]) &&
                          !is_pb_input(arrays[position].name);
    return in_order ? &arrays[position] : nullptr;
  }

  /// After `arr_0` for the only input come either more samples or something else, such as labels. If any of
  /// them is a sample, all are, and one that does not fit is an error when it is reached.
  void add_further_samples(const std::vector<stored_array>& arrays, std::vector<array_set>& sets) const {
    const array_set first = sets[0];
    const auto slot = std::find_if(first.by_input.begin(), first.by_input.end(),
                                   [](const auto& each) { return each.second.name == positional_name(0); });
    if (required_.size() != 1 || slot == first.by_input.end() || slot->first != required_[0].name) return;

    std::unordered_map<std::string_view, const stored_array*> by_name;
    for (const stored_array& array : arrays) {
      if (!names_an_input(array)) by_name.emplace(array.name, &array);
    }
    std::vector<const stored_array*> further;
    while (by_name.contains(positional_name(further.size() + 1)))
      further.push_back(by_name[positional_name(further.size() + 1)]);
    if (further.empty()) return;
    const std::size_t rank = slot->second.read().rank();
    if (std::none_of(further.begin(), further.end(),
                     [&](const auto* array) { return is_sample(*array, rank); }))
      return;
    for (const stored_array* array : further)
      sets.emplace_back(first).by_input[to_size(slot - first.by_input.begin())].second = *array;
  }

  [[nodiscard]] bool is_sample(const stored_array& array, std::size_t rank) const {
    try {
      const tensor value = array.read();
      return value.rank() == rank && file_runs{{{required_[0].name, value}}, required_, options_}.count() > 0;
    } catch (const error&) {
      return false;
    }
  }

  model_interface ports_;
  sample_options options_;
  decoder::implied_inputs implied_;
  std::set<std::string> frozen_;
  std::set<std::string> input_names_;
  std::vector<interface_port> required_;
};

}  // namespace graft::data::detail
