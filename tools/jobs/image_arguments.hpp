#pragma once

#include <graft/data/image_options.hpp>

#include <optional>
#include <string>

#include "options.hpp"

namespace graft::jobs {

/// The `--image-...` options.
class image_arguments {
 public:
  void declare(option_list& options);

  [[nodiscard]] bool any_given() const { return *this != image_arguments{}; }
  [[nodiscard]] data::image_options parsed() const;

  friend bool operator==(const image_arguments&, const image_arguments&) = default;

 private:
  std::optional<std::string> size_;
  std::optional<std::string> resize_;
  std::string filter_;
  std::string channels_;
  std::string layout_;
  std::string range_;
  std::optional<std::string> mean_;
  std::optional<std::string> deviation_;
};

}  // namespace graft::jobs
