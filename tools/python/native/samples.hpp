#pragma once

#include <graft/core/os/spool_file.hpp>
#include <graft/core/tensor.hpp>

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace graft::python {

/// Sets of arrays that can be read many times, on any thread and without the GIL.
class sample_store {
 public:
  /// Shares the arrays, which the caller holds anyway.
  void keep(named_tensors arrays);
  /// Writes them to a temporary file, so that they take no memory.
  void spool(const named_tensors& arrays);

  [[nodiscard]] std::size_t size() const { return entries_.size(); }
  [[nodiscard]] named_tensors read(std::size_t index) const;

 private:
  struct form {
    std::string name;
    element_type type;
    extents shape;

    bool operator==(const form&) const = default;
  };

  struct entry {
    named_tensors kept;
    std::shared_ptr<const std::vector<form>> spooled = nullptr;  ///< Neighbours share equal ones.
    std::size_t offset = 0;
  };

  std::vector<entry> entries_;
  std::optional<os::spool_file> file_;
  std::size_t file_size_ = 0;
};

}  // namespace graft::python
