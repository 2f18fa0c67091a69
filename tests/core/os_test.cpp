#include <graft/core/os/allocation.hpp>
#include <graft/core/os/mapped_file.hpp>
#include <graft/core/os/output_file.hpp>

#include "support/errors.hpp"
#include "support/scratch_folder.hpp"

using namespace graft;

TEST_CASE("an abandoned output leaves the earlier file whole and nothing else") {
  const test::scratch_folder folder;
  test::write_file(folder / "model", "earlier");
  {
    os::output_file file{folder / "model"};
    file.write(std::string(200'000, 'x'));
  }
  CHECK(test::read_file(folder / "model") == "earlier");
  CHECK(folder.file_count() == 1);
}

#ifdef __linux__
TEST_CASE("an output has no name before it is committed, so a kill leaves nothing") {
  const test::scratch_folder folder;
  if (!os::detail::file::create_nameless(folder.path(), {})) {
    MESSAGE("skipped: this file system has no nameless files");
    return;
  }
  os::output_file file{folder / "model"};
  file.write(std::string(200'000, 'x'));
  file.finish();
  CHECK(folder.file_count() == 0);
  file.commit();
  CHECK(test::read_file(folder / "model") == std::string(200'000, 'x'));
  CHECK(folder.file_count() == 1);
}
#endif

TEST_CASE("a replaced file keeps its permissions, and a hidden file in the way is left alone") {
  const test::scratch_folder folder;
  const auto owner_only = std::filesystem::perms::owner_read | std::filesystem::perms::owner_write;
  test::write_file(folder / ".graft-0.partial", "another process's");
  test::write_file(folder / "model", "earlier");
  permissions(folder / "model", owner_only);
  test::write_file(folder / "model", "later");
  CHECK(status(folder / "model").permissions() == owner_only);
  CHECK(test::read_file(folder / ".graft-0.partial") == "another process's");
  CHECK(folder.file_count() == 2);
}

TEST_CASE("an output can be cancelled until it is finished, and not after") {
  const test::scratch_folder folder;
  os::output_file finished{folder / "finished"};
  finished.write("whole");
  finished.finish();

  const progress_scope cancelling{[](const progress& /*now*/) { return false; }};
  CHECK_THROWS_AS(test::write_file(folder / "small", "x"), cancelled);
  CHECK_THROWS_AS(os::output_file{folder / "large"}.write(std::string(200'000, 'x')), cancelled);
  finished.commit();
  CHECK(test::read_file(folder / "finished") == "whole");
  CHECK(folder.file_count() == 1);
}

TEST_CASE("a mapping keeps its contents when the file is replaced") {
  const test::scratch_folder folder;
  test::write_file(folder / "model", "earlier");
  const shared_bytes mapped = os::map_file(folder / "model");
  test::write_file(folder / "model", "later");
  CHECK(mapped.bytes[0] == std::byte{'e'});
  CHECK(test::read_file(folder / "model") == "later");
}

TEST_CASE("failures name the path and the cause") {
  const test::scratch_folder folder;
  CHECK_FAILS(os::map_file(folder / "absent"), "absent': No such file");
  CHECK_FAILS(os::map_file(folder.path()), "Is a directory");
  CHECK_FAILS(test::write_file(folder / "absent/model", "x"), "absent/model': No such file");
  CHECK_FAILS(test::write_file("/dev/full", "x"), "No space left");
}

TEST_CASE("spilled memory holds what is written to it") {
  const writable_bytes block = os::allocate_spilled(os::heap_allowance + 1);
  block.bytes.back() = std::byte{7};
  CHECK(block.bytes.size() == os::heap_allowance + 1);
  CHECK(block.bytes.back() == std::byte{7});
}
