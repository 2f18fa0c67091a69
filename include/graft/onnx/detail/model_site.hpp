#pragma once

#include <graft/core/os/output_file.hpp>
#include <graft/onnx/detail/data_users.hpp>

#include <algorithm>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

namespace graft::onnx::detail {

/// The place where a model is about to be saved, and the names of the data files there: "m.onnx.data", then
/// "m.onnx.1.data" and so on.
///
/// Readers look for data beside the path that they were given. So if that path is a link to another folder,
/// the data goes beside the real file, and gets a link of its own.
class model_site {
 public:
  explicit model_site(const std::filesystem::path& path) : model_{os::link_target(path)} {
    std::error_code ignored;
    model_ = std::filesystem::weakly_canonical(std::filesystem::absolute(model_, ignored), ignored);
    folders_ = {model_.parent_path()};
    const std::filesystem::path given = std::filesystem::absolute(path, ignored).parent_path();
    if (!os::detail::is_same_file(given, folders_[0])) folders_.push_back(given);
    if (std::filesystem::is_regular_file(model_, ignored)) survey_earlier_model();
  }

  [[nodiscard]] std::filesystem::path path_of(std::string_view name) const { return folders_[0] / name; }
  [[nodiscard]] std::string usual_name() const { return model_.filename().string() + ".data"; }

  [[nodiscard]] std::string free_name() const {
    std::string name = usual_name();
    for (int number = 1; is_taken(name); ++number)
      name = text(model_.filename().string(), '.', number, ".data");
    return name;
  }

  /// Whether `remove_earlier_data` will make the usual name free.
  [[nodiscard]] bool frees_usual_name() const {
    return std::find(earlier_data_.begin(), earlier_data_.end(), usual_name()) != earlier_data_.end();
  }

  /// What the earlier model and its data both allowed. Nothing if there was no model.
  [[nodiscard]] std::optional<std::filesystem::perms> data_permissions() const { return permissions_; }

  /// Makes the data of this name reachable by every path to the model, also after a crash.
  void publish(const std::string& name) const {
    if (folders_.size() > 1) {
      std::error_code failure;
      std::filesystem::path target = std::filesystem::proximate(path_of(name), folders_[1], failure);
      if (!failure) std::filesystem::create_symlink(target, folders_[1] / name, failure);
      require(!failure, "cannot write '", (folders_[1] / name).string(), "': ", failure.message());
    }
    if (!permissions_) return;  // There is no earlier model to lose.
    for (const std::filesystem::path& folder : folders_) os::detail::sync_folder(folder);
  }

  /// Removes a data file and its link. One that cannot be removed only takes room.
  void remove(const std::string& name) const {
    std::error_code ignored;
    if (folders_.size() > 1 && os::detail::is_same_file(folders_[1] / name, path_of(name)))
      std::filesystem::remove(folders_[1] / name, ignored);
    std::filesystem::remove(path_of(name), ignored);
  }

  /// Call it once the earlier model is gone.
  void remove_earlier_data() const {
    for (const std::string& name : earlier_data_) remove(name);
  }

 private:
  [[nodiscard]] bool is_taken(const std::string& name) const {
    return std::any_of(folders_.begin(), folders_.end(), [&](const std::filesystem::path& folder) {
      std::error_code ignored;
      return exists(std::filesystem::symlink_status(folder / name, ignored));
    });
  }

  [[nodiscard]] bool is_own_name(std::string_view name) const {
    const std::string stem = model_.filename().string() + '.';
    if (!name.starts_with(stem) || !name.ends_with(".data")) return false;
    return name.find_first_not_of(".0123456789", stem.size()) == name.size() - 4;
  }

  [[nodiscard]] bool is_shared(const std::filesystem::path& data) const {
    return os::find_claimed(data, model_, os::file_kind::model) ||
           std::any_of(folders_.begin(), folders_.end(),
                       [&](const auto& folder) { return has_other_user(data, folder, model_); });
  }

  void survey_earlier_model() {
    std::error_code ignored;
    permissions_ = std::filesystem::status(model_, ignored).permissions();
    for (const std::string& name : data_locations(model_).value_or(std::set<std::string>{})) {
      if (spells_a_way_out(name) || !std::filesystem::is_regular_file(path_of(name), ignored)) continue;
      *permissions_ &= std::filesystem::status(path_of(name), ignored).permissions();
      if (is_own_name(name) && !is_shared(path_of(name))) earlier_data_.push_back(name);
    }
  }

  std::filesystem::path model_;                 ///< With every link followed.
  std::vector<std::filesystem::path> folders_;  ///< The model's, and that of a link to it if that is another.
  std::vector<std::string> earlier_data_;       ///< Named after the earlier model, and used by it alone.
  std::optional<std::filesystem::perms> permissions_;
};

}  // namespace graft::onnx::detail
