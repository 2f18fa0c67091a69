#include <graft/core/os.hpp>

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
