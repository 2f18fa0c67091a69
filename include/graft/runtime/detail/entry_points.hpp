#pragma once

#include <graft/core/function_ref.hpp>
#include <graft/runtime/code.hpp>
#include <graft/runtime/options.hpp>
#include <graft/runtime/view.hpp>

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <vector>

// The heavy code behind `program` and `session`, declared, so that users of graft::compiled never parse it.
namespace graft::detail {

class linked_program;

/// A valid listing, and what its sessions share.
struct program_state {
  std::shared_ptr<const code::listing> listing;
  std::shared_ptr<linked_program> linked;
};

class runner {
 public:
  virtual ~runner() = default;
  virtual named_tensors run(const named_tensors& inputs, std::uint64_t run_number) = 0;
  virtual void run(std::span<const tensor_view> inputs, std::span<const mutable_view> outputs,
                   std::uint64_t run_number) = 0;
  [[nodiscard]] virtual std::vector<interface_port> output_shapes(
      std::span<const tensor_view> inputs) const = 0;
  virtual void reset_state() = 0;
};

class decoder_runner {
 public:
  virtual ~decoder_runner() = default;
  virtual tensor feed(const tensor& tokens, decoder_logits wanted) = 0;
  virtual void set_inputs(named_tensors inputs) = 0;
  [[nodiscard]] virtual std::size_t length() const = 0;
  virtual void rewind(std::size_t length) = 0;
};

template <class = void>
program_state link_program(code::listing listing, const program_options& options);
template <class = void>
program_state read_program(shared_bytes file, const program_options& options);
template <class = void>
program_state open_program(const std::filesystem::path& path, const program_options& options);
template <class = void>
void write_program(const code::listing& listing, function_ref<void(std::span<const std::byte>)> write);
template <class = void>
void save_program(const code::listing& listing, const std::filesystem::path& path);
template <class = void>
std::unique_ptr<runner> make_runner(std::shared_ptr<linked_program> linked, session_options options);
template <class = void>
std::unique_ptr<decoder_runner> make_decoder_runner(std::shared_ptr<linked_program> linked,
                                                    decoder_options options);

}  // namespace graft::detail
