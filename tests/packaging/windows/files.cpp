// The Windows half of core/os.hpp, where the main job does not reach it.
#include <graft/core/os/allocation.hpp>
#include <graft/core/os/mapped_file.hpp>
#include <graft/core/os/output_file.hpp>
#include <graft/core/os/processors.hpp>
#include <graft/core/os/spool_file.hpp>

#if defined(min) || defined(max) || defined(near) || defined(interface) || defined(ERROR)
#error "Graft leaks the macros of <windows.h>"
#endif

#include <windows.h>

#include <cstdio>
#include <string>
#include <string_view>

using namespace graft;

namespace {

void write(const std::filesystem::path& path, std::string_view contents, bool commit) {
  os::output_file file{path};
  file.write(contents);
  if (commit) file.commit();
}

void check_outputs() {
  const std::filesystem::path folder = u8"résultats 结果";
  remove_all(folder);
  create_directory(folder);
  write(folder / "file", "first", true);
  write(folder / "file", "second", true);
  write(folder / "file", std::string(200'000, 'x'), false);
  const shared_bytes file = os::map_file(folder / "file");
  require(std::string_view{reinterpret_cast<const char*>(file.bytes.data()), file.bytes.size()} == "second",
          "an output is not replaced whole or not at all");
  require(std::distance(std::filesystem::directory_iterator{folder}, {}) == 1, "a partial file is left");
}

void check_claims() {
  write("input", "first", true);
  const os::file_claim claim = os::claim_files({"input"});
  try {
    write("INPUT", "second", true);
  } catch (const error&) {
    return;
  }
  fail("an output replaced an input");
}

void check_spool() {
  os::spool_file spool;
  std::string back(3, ' ');
  for (const std::string_view part : {"abcd", "ef"}) {
    spool.append(std::as_bytes(std::span{part}));
    spool.read(0, std::as_writable_bytes(std::span{back}));
  }
  spool.read(3, std::as_writable_bytes(std::span{back}));
  require(back == "def", "a spool gave back ", back);
}

void check_spilling() {
  const writable_bytes block = os::allocate_spilled(os::heap_allowance + 1);
  block.bytes.back() = std::byte{7};
  MEMORY_BASIC_INFORMATION region{};
  VirtualQuery(block.bytes.data(), &region, sizeof region);
  require(region.Type == MEM_MAPPED && block.bytes.back() == std::byte{7}, "spilled memory is not in a file");
}

}  // namespace

int main() try {
  check_outputs();
  check_claims();
  require(os::detail::processors_in_mask().has_value(), "the affinity mask is not found");
  check_spool();
  check_spilling();
  return 0;
} catch (const error& e) {
  std::printf("files: %s\n", e.what());
  return 1;
}
