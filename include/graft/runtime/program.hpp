#pragma once

#include <graft/runtime/code.hpp>
#include <graft/runtime/detail/entry_points.hpp>
#include <graft/runtime/options.hpp>

#ifndef GRAFT_COMPILED
#include <graft/runtime/detail/file_reader.hpp>
#include <graft/runtime/detail/file_writer.hpp>
#include <graft/runtime/detail/link.hpp>
#endif

#include <cstddef>
#include <filesystem>
#include <span>
#include <utility>
#include <vector>

namespace graft {

/// A compiled model that has been found valid. It never changes; copies share it, on any thread.
class program {
 public:
  /// Shares the listing's constants. Fails if it is invalid, or names a device that is not there.
  template <class = void>
  explicit program(code::listing listing, const program_options& options = {})
      : state_{detail::link_program(std::move(listing), options)} {}

  /// Maps a .graft file, and uses it in place.
  template <class = void>
  static program open(const std::filesystem::path& path, const program_options& options = {}) {
    return program{detail::open_program(path, options)};
  }

  /// Uses the bytes of a .graft file in place, so they must outlive it and its sessions unless
  /// `options.copy` is set. Weights that are not aligned for their type are copied.
  template <class = void>
  static program from_bytes(std::span<const std::byte> bytes, const program_options& options = {}) {
    return program{detail::read_program({nullptr, bytes}, options)};
  }

  [[nodiscard]] const model_interface& ports() const noexcept { return state_.listing->ports; }
  [[nodiscard]] const code::listing& listing() const noexcept { return *state_.listing; }

 private:
  friend class session;
  friend class decoder_session;
  explicit program(detail::program_state state) : state_{std::move(state)} {}

  detail::program_state state_;
};

/// Writes a .graft file, whole or not at all. Of the files in use as inputs, it may replace only a program.
inline void save(const program& p, const std::filesystem::path& path) {
  detail::save_program(p.listing(), path);
}

/// The size of the file that `save` would write.
inline std::size_t file_size(const program& p) {
  std::size_t size = 0;
  detail::write_program(p.listing(), [&](std::span<const std::byte> part) { size += part.size(); });
  return size;
}

/// What `save` would write.
inline std::vector<std::byte> to_bytes(const program& p) {
  std::vector<std::byte> file;
  detail::write_program(p.listing(), [&](std::span<const std::byte> part) {
    file.insert(file.end(), part.begin(), part.end());
  });
  return file;
}

}  // namespace graft
